//! Creating, replacing or removing one file, durably, and only if it is still the one that was previewed.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use cap_std::fs::{Dir, File, MetadataExt, OpenOptions, OpenOptionsExt};
use parking_lot::Mutex;

use super::files::{DRAFT, Dirs};
use super::identity::{self, OwnChanges};
use super::{Reply, SendError, Unredacted};
use crate::crypto;
use crate::error::Fault;
use crate::plan::FilePath;

pub enum Operation {
    Create(String),
    Replace(String),
    Remove,
}

/// The file that an effect must find at its path in order to proceed.
pub struct Expected {
    /// The identity in the approved plan, or none if there was no such file.
    pub previewed: Option<String>,
    pub own_changes: Arc<Mutex<OwnChanges>>,
}

enum Performed {
    /// With the result of syncing the directory.
    Done(io::Result<()>),
    OtherFile,
}

pub async fn send(
    dirs: &Dirs,
    file: &FilePath,
    operation: Operation,
    expected: Expected,
) -> Result<Unredacted<Reply>, SendError> {
    let done = match dirs.work(file, move |dir, path| perform(&dir, path, &operation, &expected)).await? {
        Ok(Performed::Done(Ok(()))) => Ok(()),
        Ok(Performed::Done(Err(error))) => {
            return Err(SendError::Unanswered(format!("`{file}` was changed, but may not be on disk: {error}")));
        }
        Ok(Performed::OtherFile) => {
            let why = format!("the file `{file}` has changed since the preview, so it was left alone; plan again");
            return Err(Fault::Denied(why).into());
        }
        Err(error) => Err(format!("`{file}`: {error}")),
    };
    Ok(Unredacted { content: Reply::File(done), credentials: Vec::new() })
}

fn perform(root: &Dir, path: &Path, operation: &Operation, expected: &Expected) -> io::Result<Performed> {
    let dir = root.open_dir(Path::new(".").join(path.parent().unwrap_or(path)))?;
    let (name, parent) = (path.file_name().unwrap_or_default(), dir.dir_metadata()?);
    let link = (parent.dev(), parent.ino(), name.to_owned());
    // The slow write comes first, to keep the time between the check and the change short.
    let draft = match operation {
        Operation::Create(contents) | Operation::Replace(contents) => Some(Draft::write(&dir, contents)?),
        Operation::Remove => None,
    };
    let mut own_changes = expected.own_changes.lock();
    let before = identity::find(&dir, name.as_ref())?;
    if !own_changes.expects(&link, expected.previewed.as_deref(), before.as_ref()) {
        return Ok(Performed::OtherFile);
    }
    match (&draft, operation) {
        (None, _) => dir.remove_file(name)?,
        // Unlike a rename, a link fails if the name is taken.
        (Some((draft, _)), Operation::Create(_)) => dir.hard_link(&draft.name, &dir, name)?,
        (Some((draft, _)), _) => dir.rename(&draft.name, &dir, name)?,
    }
    // Removing the temporary name updates the change time, so the identity is read after that. If it cannot be read, a
    // later effect on this name fails its identity check.
    let written = draft.map(|(_draft, file)| file);
    own_changes.record(link, before.as_ref(), written.and_then(|file| file.metadata().ok()).as_ref());
    Ok(Performed::Done(dir.open(".").and_then(|dir| dir.sync_all())))
}

/// The temporary name of an owner-only file, so that no reader sees it half written. It is removed on drop.
struct Draft<'a> {
    dir: &'a Dir,
    name: String,
}

impl<'a> Draft<'a> {
    fn write(dir: &'a Dir, contents: &str) -> io::Result<(Self, File)> {
        let name = format!("{DRAFT}{}", crypto::random::<8>());
        let mut file = dir.open_with(&name, OpenOptions::new().write(true).create_new(true).mode(0o600))?;
        let draft = Self { dir, name };
        file.write_all(contents.as_bytes())?;
        file.sync_all().map(|()| (draft, file))
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        // After a rename it is gone already.
        _ = self.dir.remove_file(&self.name);
    }
}

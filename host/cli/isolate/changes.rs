//! Changes to the machine that are either all kept or all undone.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::Context;
use tempfile::NamedTempFile;

use crate::error::{Error, Result};

type Undo = Box<dyn FnOnce() -> Result<()>>;

#[derive(Default)]
pub struct Changes {
    /// What was done, in words, and how to undo it.
    made: Vec<(String, Undo)>,
    /// The files that were replaced.
    backups: Vec<PathBuf>,
}

impl Changes {
    pub fn note(&mut self, what: String, undo: impl FnOnce() -> Result<()> + 'static) {
        self.made.push((what, Box::new(undo)));
    }

    /// Makes `path` a file of root's with these bytes and this mode, unless it is one. `check` sees the new file first.
    pub fn install(&mut self, path: &str, bytes: &[u8], mode: u32, check: impl Fn(&Path) -> Result<()>) -> Result<()> {
        let (path, cannot) = (PathBuf::from(path), format!("cannot write {path}"));
        let old = path.symlink_metadata().ok();
        let is_right = |old: &fs::Metadata| old.is_file() && old.uid() == 0 && old.mode() & 0o7777 == mode;
        if old.as_ref().is_some_and(is_right) && fs::read(&path).is_ok_and(|old| old == bytes) {
            return Ok(());
        }
        let draft = draft(&path, bytes, mode).context(cannot.clone())?;
        check(draft.path())?;
        let backup = old.map(|_| draft.path().with_added_extension("old"));
        if let Some(backup) = &backup {
            fs::hard_link(&path, backup).context(cannot.clone())?;
            self.backups.push(backup.clone());
        }
        draft.persist(&path).map_err(|failure| failure.error).context(cannot.clone())?;
        let verb = if backup.is_some() { "replaced" } else { "wrote" };
        self.note(format!("{verb} {}", path.display()), move || {
            Ok(backup.map_or_else(|| fs::remove_file(&path), |backup| fs::rename(backup, &path)).context(cannot)?)
        });
        Ok(())
    }

    /// Keeps the changes, and says what they were.
    pub fn keep(self) -> Vec<String> {
        self.backups.iter().for_each(|backup| _ = fs::remove_file(backup));
        self.made.into_iter().map(|(what, _)| what).collect()
    }

    /// Undoes the changes because of `cause`, and adds to it whether that worked.
    pub fn undo(self, cause: Error) -> Error {
        let undone = self.made.into_iter().rev().map(|(what, undo)| undo().map_err(|why| format!("{what} ({why})")));
        let left: Vec<_> = undone.filter_map(Result::err).collect();
        if !left.is_empty() {
            return Error { message: format!("{cause}; Pawl could not undo that it {}", left.join(", and ")), ..cause };
        }
        self.backups.iter().for_each(|backup| _ = fs::remove_file(backup));
        Error { message: format!("{cause}; nothing was changed"), ..cause }
    }
}

/// A new file beside `path`. Its name has a dot, so sudo does not read it.
fn draft(path: &Path, bytes: &[u8], mode: u32) -> io::Result<NamedTempFile<()>> {
    let mut file = tempfile::Builder::new().prefix(".pawl-").tempfile_in(path.parent().unwrap_or(path))?;
    file.write_all(bytes)?;
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    file.as_file().sync_all()?;
    // Closed, since a program that is open for writing cannot be run.
    Ok(NamedTempFile::from_parts((), file.into_temp_path()))
}

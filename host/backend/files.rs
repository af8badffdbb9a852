//! Access to an instance's directories. Neither a path nor a symbolic link can reach outside them.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, FileType};
use rustix::fs::Access;

use super::{Allowance, identity};
use crate::clock::Timestamp;
use crate::config::{CACHE_DIR, InstanceConfig, MANIFESTS_DIR, SERVERS_DIR, Size};
use crate::error::Fault;
use crate::files::resolve;
use crate::plan::FilePath;

/// Starts the name of a file that is still being written. Plugins do not see these.
pub const DRAFT: &str = ".pawl-draft-";

/// What a name refers to. A symbolic link is not followed.
pub enum Kind {
    File,
    Directory,
    Symlink,
    Other,
}

pub struct Entry {
    pub name: String,
    pub kind: Kind,
}

pub struct Metadata {
    pub kind: Kind,
    pub size: u64,
    pub modified: Timestamp,
    /// Changes when the file is rewritten or created again.
    pub identity: String,
}

#[derive(Default)]
pub struct Dirs(BTreeMap<String, Root>);

struct Root {
    path: PathBuf,
    readable: bool,
}

impl Dirs {
    pub fn new(config: &InstanceConfig, home: &Path) -> Result<Self, String> {
        let root = |name: &String, path: &PathBuf| {
            let path = resolve(home, path);
            let real = path.canonicalize().map_err(|error| {
                format!("cannot open {}: {error}; create it, or correct `dirs.{name}`", path.display())
            })?;
            // With such a directory, a plugin could rewrite the store, the configuration or cached machine code.
            if home.starts_with(&real)
                || [CACHE_DIR, MANIFESTS_DIR, SERVERS_DIR].iter().any(|dir| real.starts_with(home.join(dir)))
            {
                return Err(format!("`dirs.{name}` reaches Pawl's own files; name a directory that does not"));
            }
            Ok(Root { path, readable: config.readable.iter().any(|readable| readable.get_ref() == name) })
        };
        config.dirs.iter().map(|(name, path)| Ok((name.clone(), root(name, path)?))).collect::<Result<_, _>>().map(Self)
    }

    pub fn names(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    /// Each directory's name and path.
    pub fn places(&self) -> Vec<(&str, String)> {
        self.0.iter().map(|(name, root)| (name.as_str(), root.path.display().to_string())).collect()
    }

    pub fn diagnose(&self) -> Vec<(String, Result<String, Fault>)> {
        let diagnose =
            |path: &Path| match rustix::fs::access(path, Access::READ_OK | Access::WRITE_OK | Access::EXEC_OK) {
                Ok(()) => Ok(format!("{} is writable", path.display())),
                Err(error) => Err(Fault::Denied(format!("{} is not writable: {error}", path.display()))),
            };
        self.0.iter().map(|(name, root)| (format!("dirs.{name}"), diagnose(&root.path))).collect()
    }

    pub fn check(&self, file: &FilePath) -> Result<(), Fault> {
        if file.path.is_empty() {
            return Err(Fault::Denied(format!("`{file}` names no file")));
        }
        self.root(file).map(drop)
    }

    fn root(&self, file: &FilePath) -> Result<&Root, Fault> {
        let unsound = |name: &str| matches!(name, "" | "." | "..") || name.contains('\0') || name.starts_with(DRAFT);
        if !file.path.is_empty() && file.path.split('/').any(unsound) {
            return Err(Fault::Denied(format!("`{}` is not a plain relative path", file.path)));
        }
        self.0.get(&file.dir).ok_or_else(|| Fault::Denied(format!("`{}` is not one of the `dirs`", file.dir)))
    }

    /// Opened anew each time, so that a directory that was replaced is never mistaken for the old one.
    fn open(&self, file: &FilePath) -> Result<(Dir, PathBuf), Fault> {
        let dir = Dir::open_ambient_dir(&self.root(file)?.path, cap_std::ambient_authority());
        let path = if file.path.is_empty() { "." } else { &file.path };
        Ok((dir.map_err(|error| fault(file, &error))?, path.into()))
    }

    /// Runs slow work off the thread that serves other calls.
    pub(super) async fn work<T: Send + 'static>(
        &self,
        file: &FilePath,
        work: impl FnOnce(Dir, &Path) -> io::Result<T> + Send + 'static,
    ) -> Result<io::Result<T>, Fault> {
        let (dir, path) = self.open(file)?;
        Ok(tokio::task::spawn_blocking(move || work(dir, &path)).await.unwrap_or_else(|panic| Err(panic.into())))
    }

    pub fn stat(&self, file: &FilePath) -> Result<Option<Metadata>, Fault> {
        let (dir, path) = self.open(file)?;
        let found = identity::find(&dir, &path).map_err(|error| fault(file, &error))?;
        Ok(found.map(|found| Metadata {
            kind: kind(found.file_type()),
            size: found.len(),
            modified: found.modified().map_or(Timestamp(0), |time| time.into_std().into()),
            identity: identity::for_plugin(&found),
        }))
    }

    /// The file's identity, for a plan to record. A file that cannot be inspected gets one that matches no file.
    pub fn identity(&self, file: &FilePath) -> Option<String> {
        match self.open(file).map(|(dir, path)| identity::find(&dir, &path)) {
            Ok(Ok(found)) => found.as_ref().map(identity::for_plan),
            _ => Some("unreachable".into()),
        }
    }

    pub async fn entries(&self, directory: &FilePath, limit: Size, memory: Allowance) -> Result<Vec<Entry>, Fault> {
        let listed = self.work(directory, move |dir, path| {
            let (mut entries, mut bytes) = (Vec::new(), 0);
            for entry in dir.read_dir(path)? {
                let entry = entry?;
                let Some(name) = entry.file_name().into_string().ok().filter(|name| !name.starts_with(DRAFT)) else {
                    continue;
                };
                bytes += name.len() + size_of::<Entry>();
                within(limit, &memory, bytes)?;
                entries.push(Entry { name, kind: kind(entry.file_type()?) });
            }
            entries.sort_unstable_by(|a, b| a.name.cmp(&b.name));
            Ok(entries)
        });
        listed.await?.map_err(|error| fault(directory, &error))
    }

    pub async fn read(&self, file: &FilePath, limit: Size, memory: Allowance) -> Result<Vec<u8>, Fault> {
        if !self.root(file)?.readable {
            return Err(Fault::Denied(format!(
                "`{file}` may not be read; to allow it, add `readable = [{:?}]` to the instance",
                file.dir
            )));
        }
        let contents = self.work(file, move |dir, path| {
            // Opening a named pipe would block this thread indefinitely.
            let found = dir.metadata(path)?;
            if !found.is_file() {
                return Err(io::Error::other("it is not a regular file"));
            }
            let size = found.len().try_into().unwrap_or(usize::MAX);
            within(limit, &memory, size)?;
            let mut contents = Vec::with_capacity(size);
            within(limit, &memory, dir.open(path)?.take(limit.0 as u64 + 1).read_to_end(&mut contents)?)?;
            Ok(contents)
        });
        contents.await?.map_err(|error| fault(file, &error))
    }
}

/// Checks a buffer of this size against the instance's limit, and charges the call for it.
fn within(limit: Size, memory: &Allowance, bytes: usize) -> io::Result<()> {
    if bytes > limit.0 {
        return Err(io::Error::other(format!("it is larger than the plugin's `limits.reply` of {limit}")));
    }
    memory.buffer(bytes).map_err(io::Error::other)
}

fn kind(kind: FileType) -> Kind {
    match () {
        () if kind.is_file() => Kind::File,
        () if kind.is_dir() => Kind::Directory,
        () if kind.is_symlink() => Kind::Symlink,
        () => Kind::Other,
    }
}

fn fault(file: &FilePath, error: &io::Error) -> Fault {
    if let Some(fault) = error.get_ref().and_then(|inner| inner.downcast_ref::<Fault>()) {
        return fault.clone();
    }
    match error.kind() {
        io::ErrorKind::PermissionDenied => Fault::Denied(format!("`{file}`: {error}")),
        _ => Fault::Failed(format!("`{file}`: {error}")),
    }
}

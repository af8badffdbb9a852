//! The files of a SQLite store. A process that has them open would go on using them after they were removed or
//! replaced, where no other process can see its commits, so it checks for that before each transaction.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use parking_lot::Mutex;
use rusqlite::OpenFlags;
use serde::{Deserialize, Serialize};

use super::disk::Disk;
use crate::clock::Clock;
use crate::error::{Error, ErrorKind, Result};

/// The `user_version` of a backup that has not been opened yet.
pub const BACKUP_VERSION: i64 = 1;

pub struct SqliteFile {
    pub path: PathBuf,
    pub clock: Clock,
    pub disk: Disk,
    /// The database, its `-wal` and its `-shm`, as they were when the store was opened.
    opened: OnceLock<[(PathBuf, FileId); 3]>,
    /// When the database was last written, as of the last check.
    modified: Mutex<Option<SystemTime>>,
    replaced: AtomicBool,
}

/// Distinguishes a file from a copy of it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FileId {
    inode: u64,
    /// Inode numbers are reused. Not every system has this.
    created: Option<SystemTime>,
}

impl FileId {
    fn of(metadata: &Metadata) -> Self {
        Self { inode: metadata.ino(), created: metadata.created().ok() }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.inode == other.inode && self.created.zip(other.created).is_none_or(|(ours, theirs)| ours == theirs)
    }
}

impl SqliteFile {
    pub fn new(path: PathBuf, clock: Clock) -> Self {
        let (opened, modified, replaced) = Default::default();
        Self { disk: Disk::of(&path), path, clock, opened, modified, replaced }
    }

    /// SQLite keeps these beside the file that a link leads to.
    fn side_file(&self, suffix: &str) -> PathBuf {
        let mut name = self.path.canonicalize().unwrap_or_else(|_| self.path.clone()).into_os_string();
        name.push(suffix);
        name.into()
    }

    /// SQLite would apply the old store's write-ahead log to a backup that was put in its place, and corrupt it.
    pub fn refuse_foreign_log(&self) -> Result<()> {
        let log = self.side_file("-wal");
        if log.metadata().is_ok_and(|log| log.len() > 0) && is_backup(&self.path) {
            return Err(Error::new(format!("it is a backup, and {} belongs to the store before it", log.display()))
                .help("stop the servers, and move the -wal and -shm files away"));
        }
        Ok(())
    }

    /// Notes which files are in use. A connection must stay open from now on, so that SQLite keeps them.
    pub fn remember(&self) -> Result<()> {
        let [database, log, index] = [self.path.clone(), self.side_file("-wal"), self.side_file("-shm")]
            .map(|path| path.metadata().map(|metadata| (path, metadata)).map_err(Error::store));
        let files = [database?, log?, index?];
        *self.modified.lock() = files[0].1.modified().ok();
        self.opened.get_or_init(|| files.map(|(path, metadata)| (path, FileId::of(&metadata))));
        Ok(())
    }

    pub fn id(&self) -> Option<FileId> {
        self.opened.get().map(|[(_, database), ..]| *database)
    }

    /// Fails, from then on, if any of the files has been removed or replaced.
    pub fn check(&self) -> Result<()> {
        if self.opened.get().is_some_and(|[database, log, index]| {
            !self.is_unreplaced(database) || [log, index].into_iter().any(|file| still_there(file).is_none())
        }) {
            self.replaced.store(true, Relaxed);
        }
        self.last_check()
    }

    /// The result of the last [`check`](Self::check).
    pub fn last_check(&self) -> Result<()> {
        if !self.replaced.load(Relaxed) {
            return Ok(());
        }
        Err(Error::new(format!("the files of {} were removed or replaced while it was open", self.path.display()))
            .of(ErrorKind::Store)
            .help("restart this server"))
    }

    /// Whether closing may copy the write-ahead log into the database. If the log was removed, that saves its commits.
    pub fn may_checkpoint(&self) -> bool {
        self.opened.get().is_none_or(|[database, log, _]| {
            self.is_unreplaced(database) && (still_there(log).is_some() || !log.0.exists())
        })
    }

    /// Copying a backup over the database keeps its inode, so its header is looked at whenever it has been written.
    fn is_unreplaced(&self, database: &(PathBuf, FileId)) -> bool {
        let Some(modified) = still_there(database).map(|metadata| metadata.modified().ok()) else { return false };
        let mut known = self.modified.lock();
        if *known != modified && is_backup(&self.path) {
            return false;
        }
        *known = modified;
        true
    }
}

fn still_there((path, id): &(PathBuf, FileId)) -> Option<Metadata> {
    path.metadata().ok().filter(|metadata| FileId::of(metadata).is_same(id))
}

/// Reads the header without the write-ahead log. SQLite does it, because closing the file here would drop its locks.
fn is_backup(path: &Path) -> bool {
    let version = || {
        let url = url::Url::from_file_path(std::path::absolute(path).ok()?).ok()?;
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = rusqlite::Connection::open_with_flags(format!("{url}?immutable=1"), flags).ok()?;
        connection.query_row("PRAGMA user_version", [], |row| row.get(0)).ok()
    };
    version() == Some(BACKUP_VERSION)
}

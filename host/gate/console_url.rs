//! The console's URL. The process that serves it writes the URL to a file and keeps that locked, so that other
//! processes never link to a port that is closed or that another program has taken.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use crate::files::open_private;

pub struct ConsoleUrl {
    path: PathBuf,
    own: Mutex<Own>,
}

#[derive(Default)]
struct Own {
    /// Where this process serves the console.
    url: Option<String>,
    /// The locked file, if this is the process that the others of its home link to.
    file: Option<File>,
}

impl ConsoleUrl {
    pub fn in_home(home: &Path) -> Self {
        Self { path: home.join("console.url"), own: Mutex::default() }
    }

    /// Makes this the process that the others link to. It fails with `WouldBlock` if another one is.
    pub fn claim(&self) -> io::Result<()> {
        let lock = || -> io::Result<File> {
            let file = open_private(&self.path)?;
            // Emptied first, so that no reader finds it locked with the URL of a console that has gone.
            file.try_lock_shared()?;
            file.set_len(0).and_then(|()| file.unlock())?;
            file.try_lock()?;
            Ok(file)
        };
        let mut own = self.own.lock();
        if own.file.is_none() {
            // Retried, since a reader locks the file briefly.
            own.file = Some(lock().or_else(|_| lock()).or_else(|_| lock())?);
        }
        Ok(())
    }

    /// Says that this process serves the console at `url`. Returns whether the other processes now link to it.
    pub fn publish(&self, url: &str) -> bool {
        _ = self.claim();
        let mut own = self.own.lock();
        own.url = Some(url.into());
        own.file.take_if(|file| file.write_all_at(url.as_bytes(), 0).is_err());
        own.file.is_some()
    }

    /// Says that this process does not serve the console, so that another can.
    pub fn release(&self) {
        *self.own.lock() = Own::default();
    }

    /// Whether this is the one process of its home whose console the others link to.
    pub fn is_published_here(&self) -> bool {
        let own = self.own.lock();
        own.url.is_some() && own.file.is_some()
    }

    /// Where the console is, if one is up.
    pub fn current(&self) -> Option<String> {
        let elsewhere = || {
            let file = File::open(&self.path).ok()?;
            matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)).then(|| io::read_to_string(file).ok())?
        };
        let own = self.own.lock().url.clone();
        own.or_else(elsewhere).filter(|url| !url.is_empty())
    }

    /// The page of a plan, if a console is up.
    pub fn link(&self, plan: &str) -> Option<String> {
        Some(format!("{}/plans/{plan}", self.current()?))
    }
}

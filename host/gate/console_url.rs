//! The console's URL. The process that serves it writes the URL to a file and keeps that locked, so that other
//! processes never link to a port that is closed or that another program has taken.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub struct ConsoleUrl {
    path: PathBuf,
    /// This process's console URL, and the locked file that publishes it.
    own: OnceLock<(String, Option<File>)>,
}

impl ConsoleUrl {
    pub fn in_home(home: &Path) -> Self {
        Self { path: home.join("console.url"), own: OnceLock::new() }
    }

    /// Says that this process serves the console at `url`, for as long as it lives.
    pub fn publish(&self, url: &str) {
        let lock = || -> io::Result<File> {
            let mut file = File::options().append(true).create(true).open(&self.path)?;
            file.try_lock()?;
            file.set_len(0).and_then(|()| file.write_all(url.as_bytes())).map(|()| file)
        };
        // Retried, since a reader locks the file briefly. If another console holds the lock, its URL is used.
        self.own.get_or_init(|| (url.into(), (0..3).find_map(|_| lock().ok())));
    }

    /// The page of a plan, if a console is up.
    pub fn link(&self, plan: &str) -> Option<String> {
        let elsewhere = || {
            let file = File::open(&self.path).ok()?;
            matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)).then(|| io::read_to_string(file).ok())?
        };
        let url = self.own.get().map(|(url, _)| url.clone()).or_else(elsewhere).filter(|url| !url.is_empty())?;
        Some(format!("{url}/plans/{plan}"))
    }
}

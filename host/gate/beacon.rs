//! Where the console is. The process that serves it says so in a file that it keeps locked, so the
//! others never link to a port that has died, or that something else has taken.

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub struct Beacon {
    path: PathBuf,
    /// This process's console, and the lock that tells others of it.
    own: OnceLock<(String, Option<File>)>,
}

impl Beacon {
    pub fn in_home(home: &Path) -> Self {
        Self { path: home.join("console.url"), own: OnceLock::new() }
    }

    /// Says that this process serves the console at `url`, for as long as it lives.
    pub fn light(&self, url: &str) {
        let lock = || -> io::Result<File> {
            let mut file = File::options().append(true).create(true).open(&self.path)?;
            file.try_lock()?;
            file.set_len(0).and_then(|()| file.write_all(url.as_bytes())).map(|()| file)
        };
        // A reader holds the lock for an instant. Another console holds it for good, and will do as well.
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

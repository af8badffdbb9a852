//! The newest commit that a home has made. It is kept outside the store, to detect a store that has been rolled back.
//!
//! The file is not synced or locked. Losing a write only leaves an older commit in it, which the store also has.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Head;
use crate::{crypto, files, json};

const FILE: &str = "last-commit";
/// A fixed length, so that each write completely overwrites the previous one.
const LENGTH: usize = 320;

#[derive(Clone, Serialize, Deserialize)]
pub struct Commit {
    /// The store's id.
    pub store: String,
    pub generation: i64,
    pub head: Head,
}

pub struct LastCommit {
    /// Absent if the home is not writable. The process then knows only of its own commits.
    file: Option<File>,
    own: Mutex<Option<Commit>>,
}

impl LastCommit {
    pub fn in_home(home: &Path) -> Self {
        Self { file: files::open_private(&home.join(FILE)).ok(), own: None.into() }
    }

    pub fn get(&self, store: &str) -> Option<Commit> {
        let known = [self.read(), self.own.lock().clone()].into_iter().flatten();
        known.filter(|commit| commit.store == store).max_by_key(|commit| (commit.generation, commit.head.seq))
    }

    pub fn set(&self, commit: Commit) {
        let text = json::to_text(&commit);
        let line = format!("{} {text}", crypto::digest(&text));
        _ = self.file.as_ref().map(|file| file.write_all_at(format!("{line:<LENGTH$}").as_bytes(), 0));
        *self.own.lock() = Some(commit);
    }

    /// The checksum rules out a read that overlapped another process's write.
    fn read(&self) -> Option<Commit> {
        let mut line = [0; LENGTH];
        self.file.as_ref()?.read_exact_at(&mut line, 0).ok()?;
        let (checksum, text) = str::from_utf8(&line).ok()?.trim_end().split_once(' ')?;
        serde_json::from_str(text).ok().filter(|_| checksum == crypto::digest(text))
    }
}

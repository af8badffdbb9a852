//! The record in the home of what setup has changed, from which `--undo` works. Each change to a client's file is
//! recorded before it is made.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::document::Document;
use crate::admin::make_private;
use crate::error::{Error, Result};
use crate::{files, json};

/// It is owner-only, since the clients' files hold secrets.
const FILE: &str = "setup.json";
const LOCK: &str = "setup.lock";

pub struct Journal {
    path: PathBuf,
    pub entries: Entries,
    /// Whether a client's file has been changed since this was opened.
    pub has_edited: bool,
    _lock: File,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Entries {
    /// Oldest first.
    pub edits: Vec<FileEdit>,
    pub moves: Vec<Move>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct FileEdit {
    pub client: String,
    pub file: PathBuf,
    /// None if setup made the file.
    pub before: Option<String>,
    pub after: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Move {
    pub client: String,
    /// Where the client's own entry was.
    pub file: PathBuf,
    pub keys: Vec<String>,
    /// What that entry was.
    pub entry: serde_json::Value,
    /// Its name in pawl.toml.
    pub server: String,
    /// Its table and its secrets as setup wrote them.
    pub table: serde_json::Value,
}

impl Journal {
    pub fn exists_in(home: &Path) -> bool {
        home.join(FILE).exists()
    }

    pub fn open(home: &Path) -> Result<Self> {
        let (path, lock) = (home.join(FILE), files::open_private(&home.join(LOCK)).context("cannot lock the home")?);
        lock.try_lock().map_err(|_| Error::new("another `pawl setup` is running").help("let it finish first"))?;
        let damaged = |why: String| Error::new(why).help("put it back, or remove it to give up undoing earlier runs");
        let entries = match path.exists() {
            true => serde_json::from_str(&crate::text::read_file(&path).map_err(damaged)?)
                .map_err(|_| damaged(format!("{} is damaged", path.display())))?,
            false => Entries::default(),
        };
        Ok(Self { path, entries, has_edited: false, _lock: lock })
    }

    pub fn save(&self) -> Result<()> {
        let saved = match self.entries.edits.is_empty() && self.entries.moves.is_empty() {
            true if self.path.exists() => fs::remove_file(&self.path),
            true => Ok(()),
            false => files::replace(&self.path, &json::to_text(&self.entries)),
        };
        Ok(saved.with_context(|| format!("cannot write {}", self.path.display()))?)
    }

    /// Reads a client's file afresh, since the client may be running, and saves what `edit` makes of it.
    pub fn edit(&mut self, client: &str, file: &Path, edit: impl FnOnce(&mut Document) -> Result<()>) -> Result<()> {
        let before = Document::read(file)?;
        let mut after = before.clone();
        edit(&mut after)?;
        if after.text == before.text {
            return Ok(());
        }
        let (edits, file) = (self.entries.edits.clone(), std::path::absolute(file).context("a path is empty")?);
        match self.entries.edits.iter_mut().rfind(|it| it.file == file).filter(|it| it.after == before.text) {
            Some(last) => last.after = after.text.clone(),
            None => {
                let (client, before, after) = (client.into(), before.text.clone(), after.text.clone());
                self.entries.edits.push(FileEdit { client, file, before, after });
            }
        }
        self.save().and_then(|()| write(&before, after.text.as_deref())).inspect_err(|_| {
            self.entries.edits = edits;
            _ = self.save();
        })?;
        self.has_edited = true;
        Ok(())
    }
}

/// Fails if a file cannot be replaced, or is marked as one that should not be.
pub fn require_writable(file: &Path) -> Result<()> {
    let problem = match file.metadata() {
        Ok(found) if found.permissions().readonly() => "is read-only",
        Err(_) if file.is_symlink() => "is a link to a file that is missing",
        _ => return Ok(()),
    };
    Err(Error::new(format!("{} {problem}", file.display())).help("change that, and run the command again"))
}

/// Replaces the file that `old` was read from, or with no text removes it.
pub fn write(old: &Document, text: Option<&str>) -> Result<()> {
    let path = &old.path;
    require_writable(path)?;
    if Document::read(path)?.text != old.text {
        return Err(Error::new(format!("{} was edited meanwhile", path.display())).help("run the command again"));
    }
    path.parent().map_or(Ok(()), make_private)?;
    let written = text.map_or_else(|| fs::remove_file(path), |text| files::replace(path, text));
    Ok(written.with_context(|| format!("cannot write {}", path.display()))?)
}

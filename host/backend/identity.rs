//! Which file a name refers to, and whether it is still the one that was previewed.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::io;
use std::path::Path;

use cap_std::fs::{Dir, Metadata, MetadataExt};

use crate::crypto;

/// Identifies a directory entry by whatever path it is reached: its directory's device and inode, and its name.
pub type Link = (u64, u64, OsString);

/// What a name refers to, without following it.
pub fn find(dir: &Dir, path: &Path) -> io::Result<Option<Metadata>> {
    match dir.symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    }
}

/// The identity that a plugin is given. Inode numbers are reused, but a change time cannot be set back.
pub fn for_plugin(file: &Metadata) -> String {
    let identity = (file.ino(), file.ctime(), file.ctime_nsec(), file.mtime(), file.mtime_nsec(), file.len());
    crypto::digest(format!("{identity:?}")).chars().take(32).collect()
}

/// The identity that a plan records. It has two parts, because removing another hard link alters the change time but
/// not the rest.
pub fn for_plan(file: &Metadata) -> String {
    format!("{}{:x}.{:x}", lasting_part(file), file.ctime(), file.ctime_nsec())
}

fn lasting_part(file: &Metadata) -> String {
    let part = (file.ino(), file.created().ok(), file.mtime(), file.mtime_nsec(), file.len(), file.mode(), file.uid());
    crypto::digest(format!("{part:?}")).chars().take(16).chain(['.']).collect()
}

/// The file changes that an execution has made so far, so that they are not mistaken for outside changes.
#[derive(Default)]
pub struct OwnChanges {
    /// The identity that it left under each name.
    left: HashMap<Link, Option<String>>,
    /// For each file from which it removed one of several hard links, the part of the identity that stays the same.
    unlinked: HashSet<String>,
}

impl OwnChanges {
    /// Whether `found` is what the plan left under this name or, if it has not touched it, what was `previewed`.
    pub fn expects(&self, link: &Link, previewed: Option<&str>, found: Option<&Metadata>) -> bool {
        match (self.left.get(link).map_or(previewed, Option::as_deref), found) {
            (Some(expected), Some(found)) if expected == for_plan(found) => true,
            (Some(expected), Some(found)) => {
                let part = lasting_part(found);
                expected.starts_with(&part) && self.unlinked.contains(&part)
            }
            (expected, found) => expected.is_none() && found.is_none(),
        }
    }

    pub fn record(&mut self, link: Link, before: Option<&Metadata>, after: Option<&Metadata>) {
        self.unlinked.extend(before.filter(|file| file.nlink() > 1).map(lasting_part));
        self.left.insert(link, after.map(for_plan));
    }
}

//! Manifests and machine code, kept between runs. Anything here can be rebuilt.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::{crypto, json};

const CHECKSUM_BYTES: usize = 32;
/// How long an entry that nothing reads is kept.
const UNREAD: Duration = Duration::from_hours(30 * 24);

#[derive(Clone)]
pub struct Cache(PathBuf);

impl Cache {
    pub fn in_home(home: &Path) -> Self {
        Self(home.join(crate::config::CACHE_DIR))
    }

    /// Where manifests are kept by their component's digest. They outlast a release and a cleared cache, so that
    /// listing tools does not wait for the compiler after either.
    pub fn manifests(&self) -> Self {
        Self(self.0.with_file_name(crate::config::MANIFESTS_DIR))
    }

    /// The name of the entry that is made from `inputs`.
    pub fn key(kind: &str, inputs: impl Serialize) -> String {
        format!("{}.{kind}", crypto::digest(json::to_text(&(env!("CARGO_PKG_VERSION"), inputs))))
    }

    /// An entry, unless it is missing or damaged.
    pub fn get(&self, key: &str) -> Option<Vec<u8>> {
        let mut entry = std::fs::read(self.0.join(key)).ok()?;
        let checksum = entry.split_off(entry.len().checked_sub(CHECKSUM_BYTES)?);
        (checksum == checksum_of(key, &entry)).then_some(entry)
    }

    /// Stores an entry, ignoring errors. A missing entry only makes the next start slower.
    pub fn put(&self, key: &str, entry: &[u8]) {
        let write = || -> io::Result<()> {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
            self.evict()?;
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(entry)?;
            file.write_all(&checksum_of(key, entry))?;
            Ok(file.persist(self.0.join(key)).map(drop)?)
        };
        if let Err(error) = write() {
            tracing::warn!("cannot write to {}: {error}", self.0.display());
        }
    }

    /// Removes entries that have long been unread, which each rebuilt plugin and each release leaves behind.
    fn evict(&self) -> io::Result<()> {
        for entry in self.0.read_dir()?.flatten() {
            let read = entry.metadata().and_then(|entry| entry.accessed());
            if read.is_ok_and(|read| read.elapsed().is_ok_and(|since| since > UNREAD)) {
                _ = std::fs::remove_file(entry.path());
            }
        }
        Ok(())
    }
}

fn checksum_of(key: &str, entry: &[u8]) -> [u8; CHECKSUM_BYTES] {
    Sha256::new().chain_update(key).chain_update(entry).finalize().into()
}

//! Room on the disk of a SQLite store.
//!
//! Agents are refused while less than a margin is free, so they cannot fill it. In case something else does, a
//! reserve file holds enough for decisions, the read-only switch and pruning.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::fs::FallocateFlags;

use crate::error::{Error, Result};
use crate::files;

/// On a small disk, the margin is at most a quarter of it and the reserve at most a sixteenth.
const MARGIN: u64 = 64 << 20;
const RESERVE: u64 = 4 << 20;

/// The `f_type` of NFS, SMB, SMB2 and CIFS, from statfs(2).
#[cfg(target_os = "linux")]
const NETWORK_FILE_SYSTEMS: [u32; 4] = [0x6969, 0x517b, 0xfe53_4d42, 0xff53_4d42];

pub struct Disk {
    database: PathBuf,
    log: PathBuf,
    reserve: PathBuf,
    was_low: AtomicBool,
}

/// In bytes.
struct Space {
    free: u64,
    margin: u64,
    reserve: u64,
}

impl Disk {
    pub fn of(database: &Path) -> Self {
        let (log, reserve) = (database.with_extension("db-wal"), database.with_extension("reserve"));
        Self { database: database.into(), log, reserve, was_low: false.into() }
    }

    fn space(&self) -> Option<Space> {
        let disk = rustix::fs::statvfs(&self.database).ok()?;
        let [free, total] = [disk.f_bavail, disk.f_blocks].map(|blocks| blocks.saturating_mul(disk.f_frsize));
        Some(Space { free, margin: MARGIN.min(total / 4), reserve: RESERVE.min(total / 16) })
    }

    /// Measures the disk. What is in the write-ahead log counts as used twice, since it has yet to be copied.
    pub fn is_low(&self) -> bool {
        let log = || self.log.metadata().map_or(0, |log| log.len());
        self.space().is_some_and(|space| space.free < space.margin.saturating_add(log()))
    }

    /// Notes whether the disk is low. Calls are not refused for room that a checkpoint can give back.
    pub fn measure_after_commit(&self, checkpoint: impl FnOnce()) {
        let seems_low = self.is_low();
        if seems_low {
            checkpoint();
        }
        self.was_low.store(seems_low && self.is_low(), Relaxed);
    }

    /// Fails if the disk is low.
    pub fn measure_room(&self) -> Result<()> {
        let is_low = self.is_low();
        self.was_low.store(is_low, Relaxed);
        if is_low {
            return Err(Error::new("the store's disk is nearly full, so calls cannot be recorded")
                .help("an admin must free space, or run `pawl audit prune` with an export to another disk"));
        }
        Ok(())
    }

    /// The same, but it trusts the last measurement if that found room.
    pub fn require_room(&self) -> Result<()> {
        if self.was_low.load(Relaxed) { self.measure_room() } else { Ok(()) }
    }

    /// Refuses NFS and SMB, on which two machines could each spend one approval: SQLite's locks for a write-ahead
    /// log are in shared memory.
    pub fn require_local(&self) -> Result<()> {
        #[cfg(target_os = "linux")]
        if rustix::fs::statfs(&self.database).is_ok_and(|disk| NETWORK_FILE_SYSTEMS.contains(&(disk.f_type as u32))) {
            return Err(Error::new(format!("{} is on a network file system", self.database.display()))
                .help("move the home to a local disk"));
        }
        Ok(())
    }

    /// Makes the reserve file, if it is missing and there is room.
    pub fn keep_reserve(&self) {
        if self.measure_room().is_ok()
            && !self.reserve.exists()
            && let (Some(space), Ok(file)) = (self.space(), files::open_private(&self.reserve))
        {
            _ = rustix::fs::fallocate(file, FallocateFlags::empty(), 0, space.reserve);
        }
    }

    /// Deletes the reserve file if the disk is full.
    pub fn use_reserve_if_full(&self) {
        if self.space().is_some_and(|space| space.free < space.reserve) {
            _ = std::fs::remove_file(&self.reserve);
        }
    }
}

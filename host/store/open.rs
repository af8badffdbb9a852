//! Making a store, and opening one.

use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use tokio::sync::Notify;

use super::commit::Committer;
use super::database::Connection;
use super::last_commit::LastCommit;
use super::migrations::FORMAT;
use super::writer::Writer;
use super::{Location, Readers, Record, Store, Tx, View, copy};
use crate::clock::Clock;
use crate::config::StoreConfig;
use crate::crypto;
use crate::error::{Error, Result};
use crate::policy::{HOST, Role};
use anyhow::Context;

/// What a store is opened for.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Every change is refused, and a store of an earlier format is not upgraded.
    Read,
    Write,
}

impl Store {
    /// Makes a new, read-only store with one admin, and returns that admin's token.
    pub fn create(location: &Location) -> Result<String> {
        location.blocking(|| {
            let connection = location.begin_creating(FORMAT)?;
            let tx = Tx::new(&*connection)?;
            tx.set_meta("format", &FORMAT.to_string())?;
            tx.set_meta("id", &crypto::random::<16>())?;
            tx.set_meta("mode", "read_only")?;
            tx.record(&Record::new("initialized", HOST, json!({ "format": FORMAT, "read_only": true })))?;
            let token = tx.add_user("admin", Role::Admin, None, HOST)?;
            connection.commit(false).and_then(|()| connection.share()).map(|()| token)
        })
    }

    /// Opens the store that a home's configuration names. `clock` is used only with SQLite.
    pub fn open(home: &Path, config: &StoreConfig, clock: Clock, access: Access) -> Result<Self> {
        Self::open_at(home, Location::of(home, config, clock)?, access)
    }

    fn open_at(home: &Path, location: Location, access: Access) -> Result<Self> {
        location.blocking(|| {
            let connection = location.connect_existing()?;
            let is_outdated = View::new(&*connection)?.format()? < FORMAT;
            if is_outdated && access == Access::Read {
                return Self::open_migrated_copy(home, &location);
            }
            location.file().filter(|_| access == Access::Write).map(|file| file.disk.require_local()).transpose()?;
            connection.share()?;
            if is_outdated {
                upgrade(&*connection)?;
            }
            let id = View::new(&*connection)?.meta("id")?;
            location.file().map(|file| file.remember()).transpose()?;
            let commits = Arc::<Notify>::default();
            let writer = (access == Access::Write).then(|| {
                location.file().inspect(|file| file.disk.keep_reserve());
                let committer = Committer::new(location.clone(), id.clone(), LastCommit::in_home(home));
                // A restore is handled at once, so that the first reads of the mode and the inbox are correct.
                committer.recover_if_restored(&*connection).map(|()| Writer::new(committer, Arc::clone(&commits)))
            });
            let writer = writer.transpose()?;
            let readers = Arc::new(Readers::new(location.clone(), connection));
            Ok(Self { location: location.clone(), readers, writer, id, commits, scratch: None })
        })
    }

    /// Older servers may still be using the store, so looking at it must not upgrade it.
    fn open_migrated_copy(home: &Path, location: &Location) -> Result<Self> {
        let scratch = tempfile::tempdir().context("cannot make a scratch directory")?;
        let file = scratch.path().join("pawl.db");
        copy::snapshot(location, &file)?.commit(false)?;
        Ok(Self { scratch: Some(scratch), ..Self::open_at(home, Location::in_file(file), Access::Read)? })
    }

    /// Whether this is a copy, made to look at a store of an earlier format.
    pub fn is_outdated(&self) -> bool {
        self.scratch.is_some()
    }
}

fn upgrade(connection: &dyn Connection) -> Result<()> {
    let upgraded =
        connection.begin().and_then(|()| Tx::new(connection)?.upgrade()).and_then(|()| connection.commit(true));
    upgraded.map_err(|error| Error {
        message: format!("cannot upgrade the store, so it is as it was: {error}"),
        ..error
    })?;
    // What the migration removed must not stay in free space. The next pruning tries again.
    if let Err(error) = connection.compact() {
        tracing::warn!("the upgraded store could not be compacted: {error}");
    }
    Ok(())
}

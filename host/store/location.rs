//! Where a store is, and so how to connect to it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::database::Connection;
use super::migrations;
use super::postgres::Server;
use super::sqlite::{Sqlite, SqliteFile};
use crate::clock::Clock;
use crate::config::StoreConfig;
use crate::error::{Error, Result};
use crate::files;
use anyhow::Context;

/// The SQLite file's name in the home directory.
const FILE: &str = "pawl.db";

#[derive(Clone)]
pub enum Location {
    Sqlite(Arc<SqliteFile>),
    Postgres(Arc<Server>),
}

impl Location {
    /// `clock` is used only with SQLite. PostgreSQL has its own.
    pub fn of(home: &Path, config: &StoreConfig, clock: Clock) -> Result<Self> {
        Ok(match config.postgres()? {
            Some(server) => Self::Postgres(Arc::new(Server::new(server, config, home)?)),
            None => Self::Sqlite(SqliteFile::new(home.join(FILE), clock).into()),
        })
    }

    /// Whether it is a SQLite file that has not been made.
    pub fn is_missing(&self) -> bool {
        self.file().is_some_and(|file| file.path.try_exists().is_ok_and(|exists| !exists))
    }

    pub(super) fn in_file(path: PathBuf) -> Self {
        Self::Sqlite(SqliteFile::new(path, Clock::default()).into())
    }

    pub(super) fn file(&self) -> Option<&SqliteFile> {
        if let Self::Sqlite(file) = self { Some(file) } else { None }
    }

    pub(super) fn connect(&self) -> Result<Box<dyn Connection>> {
        Ok(match self {
            Self::Sqlite(file) => Box::new(Sqlite::open(file)?),
            Self::Postgres(server) => Box::new(server.open()?),
        })
    }

    /// Connects to a store that has been made.
    pub(super) fn connect_existing(&self) -> Result<Box<dyn Connection>> {
        let absent = || Error::new(format!("there is no store at {self}")).help("run `pawl init`");
        let here = |error: Error| Error { message: format!("{self}: {error}"), ..error };
        if let Some(file) = self.file() {
            let exists = file.path.try_exists().with_context(|| format!("cannot open {self}"));
            if !exists.map_err(|error| Error::from(error).help("run Pawl as the user who owns the home"))? {
                return Err(absent());
            }
            file.refuse_foreign_log().map_err(here)?;
            // Even reading makes SQLite create its side files.
            file.disk.use_reserve_if_full();
        }
        let connected = self.connect().and_then(|connection| Ok(connection.has_tables()?.then_some(connection)));
        connected.map_err(here)?.ok_or_else(absent)
    }

    /// Makes the tables of a format, in a transaction that is left open for their first rows.
    pub(super) fn begin_creating(&self, format: usize) -> Result<Box<dyn Connection>> {
        // SQLite gives its side files the mode of this one. Closing a file drops this process's locks on it.
        if let Some(file) = self.file().filter(|file| !file.path.exists()) {
            files::open_private(&file.path).with_context(|| format!("cannot create {self}"))?;
        }
        let connection = self.connect()?;
        if connection.has_tables()? {
            return Err(Error::new(format!("there is already a store at {self}"))
                .help("use it as it is, or name another place"));
        }
        connection.begin_creating()?;
        migrations::create_tables(&*connection, format).map(|()| connection)
    }

    /// Runs work that blocks on the database, from a thread that may belong to an async runtime.
    pub(super) fn blocking<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        if self.file().is_some() { work() } else { on_own_thread(work) }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(file) => file.path.display().fmt(f),
            Self::Postgres(_) => f.write_str("the PostgreSQL database"),
        }
    }
}

/// A PostgreSQL connection has a runtime of its own, which cannot be entered from inside another.
pub(super) fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

//! Where a store is, and so how to connect to it.

use std::fmt;
use std::fs::OpenOptions;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::database::Connection;
use super::postgres::Server;
use super::sqlite::Sqlite;
use crate::clock::Clock;
use crate::config::StoreConfig;
use crate::error::{Context, Error, Result};

/// The SQLite file's name in the home directory.
const FILE: &str = "pawl.db";

#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf, Clock),
    Postgres(Arc<Server>),
}

impl Location {
    /// `clock` is used only with SQLite. PostgreSQL has its own.
    pub fn of(home: &Path, config: &StoreConfig, clock: Clock) -> Result<Self> {
        Ok(match config.postgres()? {
            Some(server) => Self::Postgres(Arc::new(Server::new(server, config, home)?)),
            None => Self::Sqlite(home.join(FILE), clock),
        })
    }

    pub(super) fn connect(&self) -> Result<Box<dyn Connection>> {
        Ok(match self {
            Self::Sqlite(path, clock) => Box::new(Sqlite::open(path, clock.clone())?),
            Self::Postgres(server) => Box::new(server.open()?),
        })
    }

    /// Connects to a store that has been made.
    pub(super) fn connect_existing(&self) -> Result<Box<dyn Connection>> {
        let absent = || Error::new(format!("there is no store at {self}")).help("run `pawl init`");
        if let Self::Sqlite(path, _) = self {
            let exists = path.try_exists().context(format_args!("cannot open {self}"));
            if !exists.map_err(|error| error.help("run Pawl as the user who owns the home"))? {
                return Err(absent());
            }
        }
        let connected = self.connect().and_then(|connection| Ok(connection.has_tables()?.then_some(connection)));
        connected.map_err(|error| Error { message: format!("{self}: {error}"), ..error })?.ok_or_else(absent)
    }

    /// Makes the tables, in a transaction that is left open for their first rows.
    pub(super) fn begin_creating(&self) -> Result<Box<dyn Connection>> {
        if let Self::Sqlite(path, _) = self {
            // SQLite gives its side files the mode of this one. Closing a file drops this process's locks on it.
            if !path.exists() {
                OpenOptions::new()
                    .append(true)
                    .create(true)
                    .mode(0o600)
                    .open(path)
                    .context(format_args!("cannot create {self}"))?;
            }
        }
        let connection = self.connect()?;
        if !connection.begin_creating(include_str!("schema.sql"))? {
            return Err(Error::new(format!("there is already a store at {self}"))
                .help("use it as it is, or name another place"));
        }
        Ok(connection)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path, _) => path.display().fmt(f),
            Self::Postgres(_) => f.write_str("the PostgreSQL database"),
        }
    }
}

/// Runs work that blocks on a database, from a thread that may belong to an async runtime.
pub(super) fn apart<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

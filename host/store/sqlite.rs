//! The default database: one SQLite file, shared by every process that uses the home.

use std::path::Path;
use std::time::Duration;

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{OpenFlags, ToSql, params_from_iter};

use super::database::{Cell, Connection, Row, damaged};
use crate::clock::{Clock, Timestamp};
use crate::error::{Error, Result};

pub struct Sqlite {
    connection: rusqlite::Connection,
    clock: Clock,
}

impl Sqlite {
    /// Opens a file that exists, and changes nothing in it.
    pub fn open(path: &Path, clock: Clock) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = rusqlite::Connection::open_with_flags(path, flags)?;
        connection.busy_handler(Some(wait_for_lock))?;
        connection.set_prepared_statement_cache_capacity(64);
        // A commit that a power cut could undo would let a spent token run again.
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY")?;
        // A checkpoint holds up the writer, and copies a page once however often it was changed.
        connection.execute_batch("PRAGMA wal_autocheckpoint = 4000")?;
        Ok(Self { connection, clock })
    }
}

/// Waits about five seconds for another process's commit. SQLite's own handler
/// backs off to 100 ms, and so starves beside a busy writer.
fn wait_for_lock(tries: i32) -> bool {
    std::thread::sleep(Duration::from_micros(200));
    tries < 20_000
}

impl Connection for Sqlite {
    fn begin(&self) -> Result<()> {
        self.execute("BEGIN IMMEDIATE", &[]).map(drop)
    }

    fn commit(&self, _: bool) -> Result<()> {
        self.execute("COMMIT", &[]).map(drop)
    }

    fn begin_snapshot(&self) -> Result<()> {
        self.script("BEGIN")
    }

    fn begin_creating(&self, schema: &str) -> Result<bool> {
        if self.has_tables()? {
            return Ok(false);
        }

        self.script("PRAGMA journal_mode = WAL")?;
        self.begin().and_then(|()| self.script(schema)).map(|()| true)
    }

    fn has_tables(&self) -> Result<bool> {
        Ok(self.connection.prepare("SELECT 1 FROM sqlite_schema")?.exists([])?)
    }

    fn script(&self, sql: &str) -> Result<()> {
        Ok(self.connection.execute_batch(sql)?)
    }

    fn execute(&self, sql: &str, parameters: &[Cell]) -> Result<usize> {
        Ok(self.connection.prepare_cached(sql)?.execute(params_from_iter(parameters))?)
    }

    fn query(&self, sql: &str, parameters: &[Cell], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        let mut statement = self.connection.prepare_cached(sql)?;
        let columns = statement.column_count();
        let mut rows = statement.query(params_from_iter(parameters))?;
        while let Some(row) = rows.next()? {
            let cells = (0..columns).map(|column| match row.get_ref(column)? {
                ValueRef::Null => Ok(Cell::Null),
                ValueRef::Integer(integer) => Ok(Cell::Integer(integer)),
                other => other.as_str().map(Cell::Text).map_err(damaged),
            });
            each(Row(&cells.collect::<Result<Vec<_>>>()?))?;
        }
        Ok(())
    }

    fn now(&self) -> Result<Timestamp> {
        Ok(self.clock.now())
    }
}

impl ToSql for Cell<'_> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        match *self {
            Self::Null => ValueRef::Null.to_sql(parameter),
            Self::Integer(integer) => integer.to_sql(parameter),
            Self::Text(text) => text.to_sql(parameter),
        }
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::store(error)
    }
}

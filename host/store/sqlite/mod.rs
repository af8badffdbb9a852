//! The default database: one SQLite file, shared by every process that uses the home.

mod disk;
mod file;

use std::sync::Arc;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, FromSql, ValueRef};
use rusqlite::{OpenFlags, ToSql, params_from_iter};

pub use file::{BACKUP_VERSION, FileId, SqliteFile};

use super::database::{Cell, Connection, Row, damaged};
use crate::clock::Timestamp;
use crate::error::{Error, Result};

/// Copies the write-ahead log into the database, and gives its space back.
pub const CHECKPOINT: &str = "PRAGMA wal_checkpoint(TRUNCATE)";
/// How many pages are given back in one transaction, which must fit in the reserve.
const PAGES_AT_ONCE: u32 = 128;

pub struct Sqlite {
    connection: rusqlite::Connection,
    file: Arc<SqliteFile>,
}

impl Sqlite {
    /// Opens a file that exists, and changes nothing in it.
    pub fn open(file: &Arc<SqliteFile>) -> Result<Self> {
        file.check()?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = rusqlite::Connection::open_with_flags(&file.path, flags)?;
        connection.busy_handler(Some(wait_for_lock))?;
        connection.set_prepared_statement_cache_capacity(64);
        // A commit that a power cut could undo would let a spent token run again.
        connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY")?;
        // A checkpoint holds up the writer, and copies a page once however often it was changed.
        connection.execute_batch("PRAGMA wal_autocheckpoint = 4000; PRAGMA secure_delete = FAST")?;
        Ok(Self { connection, file: Arc::clone(file) })
    }

    fn pragma<T: FromSql>(&self, name: &str) -> Result<T> {
        Ok(self.connection.query_row(&format!("PRAGMA {name}"), [], |row| row.get(0))?)
    }
}

impl Drop for Sqlite {
    fn drop(&mut self) {
        _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, !self.file.may_checkpoint());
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
        self.file.check()?;
        self.execute("BEGIN IMMEDIATE", &[]).map(drop)
    }

    fn commit(&self, _: bool) -> Result<()> {
        self.execute("COMMIT", &[]).map(drop)
    }

    fn begin_snapshot(&self) -> Result<()> {
        self.script("BEGIN")
    }

    fn begin_creating(&self) -> Result<()> {
        self.script("PRAGMA auto_vacuum = INCREMENTAL").and_then(|()| self.begin())
    }

    fn share(&self) -> Result<()> {
        if self.pragma::<String>("journal_mode")? == "wal" {
            return Ok(());
        }
        self.script("PRAGMA user_version = 0; PRAGMA journal_mode = WAL")
    }

    fn compact(&self) -> Result<()> {
        self.script(CHECKPOINT)?;
        if self.pragma::<i64>("auto_vacuum")? == 0 {
            // A format 1 file cannot shrink in place until it has been rebuilt once.
            self.script(
                "PRAGMA temp_store = FILE; PRAGMA auto_vacuum = INCREMENTAL; VACUUM; PRAGMA temp_store = MEMORY",
            )?;
        }
        for _ in 0..self.pragma::<u32>("freelist_count")?.div_ceil(PAGES_AT_ONCE) {
            self.query(&format!("PRAGMA incremental_vacuum({PAGES_AT_ONCE})"), &[], &mut |_| Ok(()))?;
            if self.file.disk.is_low() {
                self.script(CHECKPOINT)?;
            }
        }
        self.script(CHECKPOINT).inspect(|()| self.file.disk.keep_reserve())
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
        self.file.last_check().map(|()| self.file.clock.now())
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

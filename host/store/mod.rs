//! The only truth. Nothing about plans, users or the mode is kept in memory, and
//! each change commits together with its audit record or not at all.

mod audit;
mod calls;
mod database;
mod grants;
mod outbox;
mod people;
mod plans;
mod sqlite;
mod writer;

use std::fs::OpenOptions;
use std::ops::Deref;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::Notify;

pub use audit::{AuditFilter, Entry, Head, Page, Record};
use database::{Cell, Connection, Row, cells};
pub use plans::{Contention, no_such_plan};
use sqlite::Sqlite;
use writer::Writer;

use crate::clock::{Clock, Timestamp};
use crate::crypto::{self, Key};
use crate::error::{Context, Error, Result};
use crate::policy::{HOST, Role};

/// The layout of the tables and of the JSON in them.
const FORMAT: u32 = 1;

/// The SQLite file's name in the home directory.
const FILE: &str = "pawl.db";

/// Where the store is, and so how to connect to it.
#[derive(Clone)]
struct Location {
    path: PathBuf,
    clock: Clock,
}

impl Location {
    fn connect(&self) -> Result<Box<dyn Connection>> {
        Ok(Box::new(Sqlite::open(&self.path, self.clock.clone())?))
    }
}

pub struct Store {
    location: Location,
    readers: Mutex<Vec<Box<dyn Connection>>>,
    writer: Writer,
    key: Key,
}

impl Store {
    /// Makes a new, read-only store with one admin, and returns that admin's token.
    pub fn create(home: &Path) -> Result<String> {
        let path = home.join(FILE);
        // SQLite gives its side files the mode of this one.
        let file = OpenOptions::new().append(true).create(true).mode(0o600).open(&path);
        drop(file.context(format_args!("cannot create {}", path.display()))?);
        let connection = Location { path, clock: Clock::default() }.connect()?;
        connection.script("PRAGMA journal_mode = WAL")?;
        connection.begin()?;
        let tx = Tx::new(&*connection)?;
        if tx.one("SELECT 1 FROM sqlite_schema", &[], |_| Ok(()))?.is_some() {
            return Err(Error::new(format!("{} already has a store", home.display()))
                .help("use it as it is, or name another directory with --home"));
        }
        connection.script(include_str!("schema.sql"))?;
        tx.set_meta("format", &FORMAT.to_string())?;
        tx.set_meta("key", &crypto::random::<32>())?;
        tx.set_meta("read_only", "true")?;
        tx.record(&Record::new("initialized", HOST, json!({ "format": FORMAT, "read_only": true })))?;
        let token = tx.add_user("admin", Role::Admin, None, HOST)?;
        connection.script("COMMIT")?;
        Ok(token)
    }

    pub fn open(home: &Path, clock: Clock) -> Result<Self> {
        let location = Location { path: home.join(FILE), clock };
        let unreachable = |error| {
            Error::new(format!("cannot open {}: {error}", home.display())).help("run Pawl as the user who owns it")
        };
        if !location.path.try_exists().map_err(unreachable)? {
            return Err(Error::new(format!("{} has no store", home.display())).help("run `pawl init`"));
        }
        let naming = |error: Error| Error { message: format!("{}: {error}", location.path.display()), ..error };
        let connection = location.connect().map_err(naming)?;
        let view = View::new(&*connection)?;
        let format = view.meta("format").map_err(naming)?;
        if format != FORMAT.to_string() {
            return Err(Error::new(format!("the store has format {format}, and this Pawl reads format {FORMAT}"))
                .help("upgrade Pawl; the store was not touched"));
        }
        let key = Key::new(view.meta("key")?.as_bytes());
        Ok(Self { writer: Writer::new(location.clone()), location, readers: Mutex::new(vec![connection]), key })
    }

    /// Signs plan tokens and intents. Every process that shares the store has it.
    pub fn key(&self) -> &Key {
        &self.key
    }

    pub async fn read<T: Send + 'static>(&self, read: impl FnOnce(&View) -> Result<T> + Send + 'static) -> Result<T> {
        let idle = self.readers.lock().pop();
        let connection = idle.map_or_else(|| self.location.connect(), Ok)?;
        // A WAL reader never waits for a writer, so this is quicker than a hop to another thread.
        let result = read(&View::new(&*connection)?);
        self.readers.lock().push(connection);
        result
    }

    /// Runs `change` while no one else writes, and returns once it is durable. If it
    /// fails, none of it happens. Dropping the future does not stop it.
    pub fn write<T, F>(&self, change: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Tx) -> Result<T> + Send + 'static,
    {
        self.writer.submit(change)
    }

    /// Queues a record that goes with no change, to be committed within a moment.
    /// Fails when the store has refused so many that the queue is full.
    pub fn record_soon(&self, record: Record) -> Result<()> {
        self.writer.defer(record, self.location.clock.now())
    }

    /// Commits the queued records.
    pub async fn flush(&self) -> Result<()> {
        self.writer.flush().await
    }

    /// Notified after each commit of this process.
    pub fn commits(&self) -> &Arc<Notify> {
        self.writer.commits()
    }
}

/// The store, for reading.
pub struct View<'a> {
    connection: &'a dyn Connection,
    pub now: Timestamp,
}

/// The store, inside a transaction that excludes all other writers.
pub struct Tx<'a> {
    view: View<'a>,
    /// The end of the audit chain, once it has been looked up.
    head: std::cell::Cell<Option<Head>>,
}

impl<'a> View<'a> {
    fn new(connection: &'a dyn Connection) -> Result<Self> {
        Ok(Self { connection, now: connection.now()? })
    }

    fn all<T>(&self, sql: &str, parameters: &[Cell], decode: impl Fn(Row) -> Result<T>) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.connection.query(sql, parameters, &mut |row| decode(row).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    fn one<T>(&self, sql: &str, parameters: &[Cell], decode: impl Fn(Row) -> Result<T>) -> Result<Option<T>> {
        Ok(self.all(sql, parameters, decode)?.pop())
    }

    fn optional_meta(&self, name: &str) -> Result<Option<String>> {
        self.one("SELECT value FROM meta WHERE name = ?1", cells![name], |row| Ok(row.text(0)?.to_owned()))
    }

    fn meta(&self, name: &str) -> Result<String> {
        self.optional_meta(name)?.ok_or_else(|| database::damaged(format_args!("`{name}` is missing")))
    }

    /// A digest of the plugins and targets against which plans and grants were last checked.
    pub fn bindings(&self) -> Result<Option<String>> {
        self.optional_meta("bindings")
    }

    pub fn read_only(&self) -> Result<bool> {
        Ok(self.meta("read_only")? != "false")
    }
}

impl<'a> Tx<'a> {
    fn new(connection: &'a dyn Connection) -> Result<Self> {
        Ok(Self { view: View::new(connection)?, head: None.into() })
    }

    fn execute(&self, sql: &str, parameters: &[Cell]) -> Result<usize> {
        self.view.connection.execute(sql, parameters)
    }

    fn set_meta(&self, name: &str, value: &str) -> Result<()> {
        let sql = "INSERT INTO meta VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2";
        self.execute(sql, cells![name, value]).map(drop)
    }

    /// Forgets the calls and sessions that can no longer matter.
    pub fn tidy(&self) -> Result<()> {
        // A notice is kept for as long as its call could still be previewing.
        self.execute(
            "DELETE FROM calls WHERE until < ?1 AND (plan IS NOT NULL OR until < ?1 - 3600000)",
            cells![self.now],
        )?;
        self.execute("DELETE FROM sessions WHERE until < ?1", cells![self.now]).map(drop)
    }

    pub fn set_bindings(&self, digest: &str) -> Result<()> {
        self.set_meta("bindings", digest)
    }

    /// Writes something that means nothing.
    pub fn prove_writable(&self) -> Result<()> {
        self.set_meta("examined", &self.now.to_string())
    }

    pub fn set_read_only(&self, on: bool, actor: &str) -> Result<()> {
        self.set_meta("read_only", &on.to_string())?;
        self.record(&Record::new("mode", actor, json!({ "read_only": on }))).map(drop)
    }
}

impl<'a> Deref for Tx<'a> {
    type Target = View<'a>;

    fn deref(&self) -> &View<'a> {
        &self.view
    }
}

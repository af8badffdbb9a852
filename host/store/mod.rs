//! The only truth. Nothing about plans, users or the mode is kept in memory, and
//! each change commits together with its audit record or not at all.

mod audit;
mod calls;
mod copy;
mod database;
mod grants;
mod location;
mod outbox;
mod people;
mod plans;
mod postgres;
mod pruning;
mod sessions;
mod sqlite;
mod writer;

use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::{Notify, Semaphore};

pub use audit::{AuditFilter, Entry, Head, Page, Record};
use database::{Cell, Connection, Row, cells};
pub use location::Location;
use location::apart;
pub use plans::{Contention, no_such_plan};
use writer::{Lane, Writer};

use crate::clock::Timestamp;
use crate::crypto::{self, Key};
use crate::error::{Error, Result};
use crate::policy::{HOST, Role};

/// The layout of the tables and of the JSON in them.
const FORMAT: u32 = 1;

/// The most connections that a process reads through at once.
const READERS: usize = 8;

pub struct Store {
    location: Location,
    readers: Arc<Readers>,
    writer: Writer,
    key: Key,
    id: String,
}

struct Readers {
    location: Location,
    idle: Mutex<Vec<Box<dyn Connection>>>,
    turns: Arc<Semaphore>,
}

impl Readers {
    fn read<T>(&self, read: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        let idle = self.idle.lock().pop();
        let (connection, now) = match idle.map(|idle| idle.now().map(|now| (idle, now))) {
            Some(Ok(alive)) => alive,
            // It may have been closed by a server that is now back.
            _ => self.location.connect().and_then(|new| new.now().map(|now| (new, now)))?,
        };
        let value = read(&View { connection: &*connection, now });
        self.idle.lock().push(connection);
        value
    }
}

impl Store {
    /// Makes a new, read-only store with one admin, and returns that admin's token.
    pub fn create(location: &Location) -> Result<String> {
        apart(|| {
            let connection = location.begin_creating()?;
            let tx = Tx::new(&*connection)?;
            tx.set_meta("format", &FORMAT.to_string())?;
            tx.set_meta("key", &crypto::random::<32>())?;
            tx.set_meta("read_only", "true")?;
            tx.record(&Record::new("initialized", HOST, json!({ "format": FORMAT, "read_only": true })))?;
            let token = tx.add_user("admin", Role::Admin, None, HOST)?;
            connection.commit(false).map(|()| token)
        })
    }

    pub fn open(location: Location) -> Result<Self> {
        let look = || {
            let connection = location.connect_existing()?;
            let view = View::new(&*connection)?;
            let format = view.meta("format")?;
            if format != FORMAT.to_string() {
                return Err(Error::new(format!(
                    "{location} has format {format}, and this Pawl reads only format {FORMAT}"
                ))
                .help("it is from a newer release: upgrade Pawl; the store was not touched"));
            }
            Ok((Key::new(view.meta("key")?.as_bytes()), connection))
        };
        let (key, connection) = if let Location::Sqlite(..) = location { look() } else { apart(look) }?;
        let readers = Readers {
            location: location.clone(),
            idle: vec![connection].into(),
            turns: Semaphore::new(READERS).into(),
        };
        Ok(Self {
            writer: Writer::new(location.clone()),
            readers: readers.into(),
            location,
            id: key.tag("id", ""),
            key,
        })
    }

    /// Tells this store from any other. It is no secret.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Signs plan tokens and intents. Every process that shares the store has it.
    pub fn key(&self) -> &Key {
        &self.key
    }

    pub async fn read<T: Send + 'static>(&self, read: impl FnOnce(&View) -> Result<T> + Send + 'static) -> Result<T> {
        // A WAL reader never waits for a writer, so this is quicker than a hop to another thread.
        if let Location::Sqlite(..) = self.location {
            return self.readers.read(read);
        }
        let readers = Arc::clone(&self.readers);
        let turn = tokio::time::timeout(Duration::from_secs(10), Arc::clone(&readers.turns).acquire_owned()).await;
        let turn = turn.map_err(|_| Error::store("it is too slow to read"))?;
        let reading = tokio::task::spawn_blocking(move || (readers.read(read), drop(turn)).0);
        reading.await.map_err(Error::store)?
    }

    /// Runs `change` while no one else writes, and returns once it is durable. If it
    /// fails, none of it happens. Dropping the future does not stop it.
    pub fn write<T, F>(&self, change: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Tx) -> Result<T> + Send + 'static,
    {
        self.writer.submit(Lane::Ordinary, change)
    }

    /// The same, ahead of the calls that are queued: for what people do, and for what is running.
    pub fn write_first<T, F>(&self, change: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Tx) -> Result<T> + Send + 'static,
    {
        self.writer.submit(Lane::Urgent, change)
    }

    /// Queues a record that goes with no change, to be committed within a moment.
    /// Fails when the store has refused so many that the queue is full.
    pub fn record_soon(&self, record: Record) -> Result<()> {
        self.writer
            .defer(record, if let Location::Sqlite(_, clock) = &self.location { clock.now() } else { Timestamp::now() })
    }

    /// Commits the queued records.
    pub async fn flush(&self) -> Result<()> {
        self.writer.flush().await
    }

    /// Notified when this process commits a change, and while [`listen`](Self::listen) runs, when others do.
    pub fn commits(&self) -> &Arc<Notify> {
        self.writer.commits()
    }

    /// Whether other processes' changes are announced, so that looking for them is only a safeguard.
    pub fn announces(&self) -> bool {
        matches!(self.location, Location::Postgres(_))
    }

    pub async fn listen(&self) {
        if let Location::Postgres(server) = &self.location {
            server.listen(self.commits()).await;
        }
    }

    /// Whether the last transaction that this process tried was refused.
    pub fn is_failing(&self) -> bool {
        self.writer.is_failing()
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
    head: RefCell<Option<Head>>,
    /// What has been recorded, without its detail, to be logged and announced once it is committed.
    news: RefCell<Vec<Record>>,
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
        Ok(Self { view: View::new(connection)?, head: None.into(), news: RefCell::default() })
    }

    fn execute(&self, sql: &str, parameters: &[Cell]) -> Result<usize> {
        self.view.connection.execute(sql, parameters)
    }

    fn set_meta(&self, name: &str, value: &str) -> Result<()> {
        let sql = "INSERT INTO meta VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2";
        self.execute(sql, cells![name, value]).map(drop)
    }

    /// `issuer` is whose outsiders are in standing from now on. Empty is nobody's.
    pub fn set_bindings(&self, digest: &str, issuer: &str) -> Result<()> {
        self.set_meta("issuer", issuer)?;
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

//! All lasting state. Nothing about plans, users or the mode is kept in memory, and
//! each change commits together with its audit record or not at all.

mod audit;
mod calls;
mod commit;
mod copy;
mod database;
mod grants;
mod inbox;
mod last_commit;
mod location;
mod migrations;
mod open;
mod outbox;
mod plan_ids;
mod plans;
mod postgres;
mod pruning;
mod restore;
mod sessions;
mod sqlite;
mod unknown;
mod users;
mod writer;

use std::cell::RefCell;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;
use tempfile::TempDir;
use tokio::sync::{Notify, Semaphore};

pub use audit::{AuditFilter, Entry, Head, Page, Record};
use database::{Cell, Connection, Row, cells};
pub use location::Location;
pub use open::Access;
pub use plan_ids::short_plan_id;
pub use plans::{Contention, LEASE_LAPSED, READ_ONLY_TURNED_ON, no_such_plan};
pub use sessions::Session;
use writer::{Priority, Writer};

use crate::clock::Timestamp;
use crate::error::{Error, Result};

/// The most connections that a process reads through at once.
const READERS: usize = 8;

pub struct Store {
    location: Location,
    readers: Arc<Readers>,
    /// Absent if the store was opened only to be read.
    writer: Option<Writer>,
    id: String,
    commits: Arc<Notify>,
    /// Holds the copy through which a store of an earlier format is read.
    scratch: Option<TempDir>,
}

struct Readers {
    location: Location,
    idle: Mutex<Vec<Box<dyn Connection>>>,
    turns: Arc<Semaphore>,
}

impl Readers {
    fn new(location: Location, first: Box<dyn Connection>) -> Self {
        Self { location, idle: vec![first].into(), turns: Semaphore::new(READERS).into() }
    }

    fn read<T>(&self, read: impl FnOnce(&View) -> Result<T>) -> Result<T> {
        let idle = self.idle.lock().pop();
        let (connection, now) = match idle.map(|idle| idle.now().map(|now| (idle, now))) {
            Some(Ok(alive)) => alive,
            // The connection may have been closed by a server restart, so reconnect.
            _ => self.location.connect().and_then(|new| new.now().map(|now| (new, now)))?,
        };
        let value = read(&View { connection: &*connection, now });
        self.idle.lock().push(connection);
        value
    }
}

impl Store {
    /// The store's unique id. It is not secret.
    pub fn id(&self) -> &str {
        &self.id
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
        self.submit(Priority::Ordinary, change)
    }

    /// Like `write`, ahead of queued calls. For approvers' and admins' actions, and for running plans.
    pub fn write_first<T, F>(&self, change: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Tx) -> Result<T> + Send + 'static,
    {
        self.submit(Priority::Urgent, change)
    }

    fn submit<T, F>(&self, priority: Priority, change: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Tx) -> Result<T> + Send + 'static,
    {
        let submitted = self.writer().map(|writer| writer.submit(priority, change));
        async { submitted?.await }
    }

    fn writer(&self) -> Result<&Writer> {
        self.writer.as_ref().ok_or_else(|| Error::new("the store was opened only to be read"))
    }

    pub fn access(&self) -> Access {
        if self.writer.is_some() { Access::Write } else { Access::Read }
    }

    /// Queues an audit record that accompanies no change, to be committed shortly. While commits are failing, it waits
    /// for the record's commit instead, and fails if that does.
    pub async fn record_soon(&self, record: Record) -> Result<()> {
        if self.is_failing() {
            return self.write(move |tx| tx.record(&record).map(drop)).await;
        }
        self.writer()?.defer(record, self.location.file().map_or_else(Timestamp::now, |file| file.clock.now()))
    }

    /// Commits the queued records.
    pub async fn flush(&self) -> Result<()> {
        match &self.writer {
            Some(writer) => writer.flush().await,
            None => Ok(()),
        }
    }

    /// Fails if the disk is too full to take agents' calls.
    pub fn require_room(&self) -> Result<()> {
        self.location.file().map_or(Ok(()), |file| file.disk.require_room())
    }

    /// Fails if the store's files were removed or replaced.
    pub fn check_files(&self) -> Result<()> {
        self.location.file().map_or(Ok(()), |file| file.check())
    }

    /// Commits a trial write, even if the store was opened only for reading.
    pub async fn prove_writable(&self) -> Result<()> {
        self.on_own_connection(|location, connection| {
            connection.begin().and_then(|()| Tx::new(connection)?.touch()).and_then(|()| connection.commit(false))?;
            location.file().map_or(Ok(()), |file| file.disk.measure_room())
        })
        .await
    }

    /// Gives back the space of what has been deleted.
    pub async fn compact(&self) -> Result<()> {
        self.on_own_connection(|_, connection| connection.compact()).await
    }

    async fn on_own_connection(&self, work: fn(&Location, &dyn Connection) -> Result<()>) -> Result<()> {
        let location = self.location.clone();
        tokio::task::spawn_blocking(move || work(&location, &*location.connect()?)).await.map_err(Error::store)?
    }

    /// Notified when this process commits a change, and while [`listen`](Self::listen) runs, when others do.
    pub fn commits(&self) -> &Arc<Notify> {
        &self.commits
    }

    /// Whether it is on a server, which announces changes and which processes with other homes may share.
    pub fn is_remote(&self) -> bool {
        matches!(self.location, Location::Postgres(_))
    }

    pub async fn listen(&self) {
        if let Location::Postgres(server) = &self.location {
            server.listen(self.commits()).await;
        }
    }

    /// Whether the last transaction that this process tried was refused.
    pub fn is_failing(&self) -> bool {
        self.writer.as_ref().is_some_and(Writer::is_failing)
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
    pending_records: RefCell<Vec<Record>>,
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

    /// The fingerprint of the key with which the open plans' secret arguments are hashed.
    pub fn secret_key(&self) -> Result<Option<String>> {
        self.optional_meta("secret_key")
    }

    pub fn read_only(&self) -> Result<bool> {
        Ok(self.meta("mode")? != "read_write")
    }
}

impl<'a> Tx<'a> {
    fn new(connection: &'a dyn Connection) -> Result<Self> {
        Ok(Self { view: View::new(connection)?, head: None.into(), pending_records: RefCell::default() })
    }

    fn execute(&self, sql: &str, parameters: &[Cell]) -> Result<usize> {
        self.view.connection.execute(sql, parameters)
    }

    fn set_meta(&self, name: &str, value: &str) -> Result<()> {
        let sql = "INSERT INTO meta VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2";
        self.execute(sql, cells![name, value]).map(drop)
    }

    fn remove_meta(&self, name: &str) -> Result<()> {
        self.execute("DELETE FROM meta WHERE name = ?1", cells![name]).map(drop)
    }

    pub fn set_secret_key(&self, fingerprint: &str) -> Result<()> {
        self.set_meta("secret_key", fingerprint)
    }

    /// Records the bindings' digest and the OIDC issuer whose users are active from now on. An empty `issuer` means
    /// none.
    pub fn set_bindings(&self, digest: &str, issuer: &str) -> Result<()> {
        self.set_meta("oidc_issuer", issuer)?;
        self.set_meta("bindings", digest)
    }

    /// Writes a value that nothing reads, to test that the store is writable.
    pub fn touch(&self) -> Result<()> {
        self.set_meta("examined", &self.now.to_string())
    }

    /// Changes the mode, unless it is so already.
    pub fn set_read_only(&self, on: bool, actor: &str) -> Result<()> {
        if self.read_only()? == on {
            return Ok(());
        }
        self.set_meta("mode", if on { "read_only" } else { "read_write" })?;
        self.record(&Record::new("mode", actor, json!({ "read_only": on }))).map(drop)
    }
}

impl<'a> Deref for Tx<'a> {
    type Target = View<'a>;

    fn deref(&self) -> &View<'a> {
        &self.view
    }
}

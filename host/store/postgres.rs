//! PostgreSQL, for replicas on several machines.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::sync::Notify;
use tokio_postgres::config::SslMode;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{AsyncMessage, Client, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::database::{Cell, Connection, Row, damaged};
use crate::clock::Timestamp;
use crate::config::{SecretSource, StoreConfig};
use crate::error::{Error, Result};
use crate::files::resolve;
use crate::tls::Trust;

/// How long the server may be silent before it counts as cut off.
const TIMEOUT: Duration = Duration::from_secs(8);
/// A replica that stalls in a transaction loses it, and so the lock, before the others give up waiting.
const SESSION: &str = "SET idle_in_transaction_session_timeout = '4s'; SET statement_timeout = '7s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub struct Server {
    config: tokio_postgres::Config,
    password: Option<SecretSource>,
    tls: MakeRustlsConnect,
}

/// One connection, with a runtime of its own so that the store's blocking code can give up on it in time.
pub struct Postgres {
    client: Client,
    runtime: Option<Runtime>,
    statements: RefCell<HashMap<String, Statement>>,
    timed_out: std::cell::Cell<bool>,
}

impl Server {
    pub fn new(mut config: tokio_postgres::Config, store: &StoreConfig, home: &Path) -> Result<Self> {
        let trust = match &store.store_ca_file {
            Some(file) => Trust::file(&resolve(home, file)).map_err(Error::new)?,
            None if config.get_ssl_mode() == SslMode::Disable => Trust::Nobody,
            None => Trust::System,
        };
        config.application_name("pawl").keepalives_idle(Duration::from_secs(30));
        let password = store.store_password.as_ref().map(|password| password.resolved(home));
        Ok(Self { config, password, tls: MakeRustlsConnect::new(trust.client().map_err(Error::new)?) })
    }

    /// Connects, and signals `notices` at each notification.
    async fn connect(&self, notices: Arc<Notify>) -> Result<Client> {
        let mut config = self.config.clone();
        if let Some(password) = &self.password {
            config.password(password.read().map_err(Error::store)?);
        }
        let (client, mut connection) = config.connect(self.tls.clone()).await?;
        tokio::spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|context| connection.poll_message(context)).await {
                if let AsyncMessage::Notification(_) = message {
                    notices.notify_one();
                }
            }
        });
        client.batch_execute(SESSION).await?;
        Ok(client)
    }

    pub fn open(&self) -> Result<Postgres> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::store)?;
        let client = runtime.block_on(within(self.connect(Arc::default())))?;
        Ok(Postgres { client, runtime: Some(runtime), statements: RefCell::default(), timed_out: false.into() })
    }

    /// Tells `commits` of every replica's commits, for as long as it is polled.
    pub async fn listen(&self, commits: &Arc<Notify>) {
        loop {
            if let Ok(client) = within(self.connect(Arc::clone(commits))).await {
                // Repeating `LISTEN` checks that the connection is still alive.
                while within(async { Ok(client.batch_execute("LISTEN pawl").await?) }).await.is_ok() {
                    tokio::time::sleep(Duration::from_secs(2)).await;
                }
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }
}

fn timed_out() -> Error {
    Error::store(format!("PostgreSQL did not answer within {TIMEOUT:?}"))
}

async fn within<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(TIMEOUT, work).await.unwrap_or_else(|_| Err(timed_out()))
}

impl Postgres {
    fn run<T>(&self, work: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let runtime = self.runtime.as_ref().filter(|_| !self.timed_out.get()).ok_or_else(timed_out)?;
        let result = runtime.block_on(async { tokio::time::timeout(TIMEOUT, work).await });
        self.timed_out.set(result.is_err());
        Ok(result.map_err(|_| timed_out())??)
    }

    fn prepare(&self, sql: &str, parameters: &[Cell]) -> Result<(Statement, Vec<Box<dyn ToSql + Sync>>)> {
        let bind = |cell: &Cell| -> (Type, Box<dyn ToSql + Sync>) {
            match *cell {
                Cell::Integer(integer) => (Type::INT8, Box::new(integer)),
                // PostgreSQL's text cannot hold a NUL. In JSON one is escaped, so this only touches what is looked up.
                Cell::Text(text) => (Type::TEXT, Box::new(text.replace('\0', "\u{fffd}"))),
                Cell::Null => (Type::TEXT, Box::new(None::<String>)),
            }
        };
        let (types, values): (Vec<_>, _) = parameters.iter().map(bind).unzip();
        let mut statements = self.statements.borrow_mut();
        if !statements.contains_key(sql) {
            statements.insert(sql.into(), self.run(self.client.prepare_typed(&sql.replace('?', "$"), &types))?);
        }
        Ok((statements[sql].clone(), values))
    }
}

impl Connection for Postgres {
    fn begin(&self) -> Result<()> {
        // Readers are not held up by this lock, and each statement after it sees all that came before.
        self.script("BEGIN ISOLATION LEVEL READ COMMITTED; LOCK TABLE meta IN EXCLUSIVE MODE")
    }

    fn commit(&self, announce: bool) -> Result<()> {
        // In a failed transaction `COMMIT` silently rolls back, so another statement goes first to raise the error.
        self.script(if announce { "NOTIFY pawl; COMMIT" } else { "SELECT 1; COMMIT" })
    }

    fn begin_snapshot(&self) -> Result<()> {
        self.script(
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0",
        )
    }

    fn begin_creating(&self) -> Result<()> {
        self.script("BEGIN; SET LOCAL idle_in_transaction_session_timeout = 0")
    }

    fn define(&self, sql: &str) -> Result<()> {
        self.script(&sql.replace("INTEGER PRIMARY KEY", "BIGINT PRIMARY KEY").replace(" WITHOUT ROWID", ""))
    }

    /// Autovacuum makes the space in the large tables reusable. This one is too small for it to visit.
    fn compact(&self) -> Result<()> {
        self.script("VACUUM FULL meta")
    }

    fn has_tables(&self) -> Result<bool> {
        Ok(self.execute("SELECT 1 WHERE to_regclass('meta') IS NOT NULL", &[])? > 0)
    }

    fn script(&self, sql: &str) -> Result<()> {
        self.run(self.client.batch_execute(sql))
    }

    fn execute(&self, sql: &str, parameters: &[Cell]) -> Result<usize> {
        let (statement, values) = self.prepare(sql, parameters)?;
        let changed = self.run(self.client.execute_raw(&statement, values.iter().map(|value| &**value)))?;
        changed.try_into().map_err(damaged)
    }

    /// Pipelined, so that the lock is held for one round trip in all and not one for each row.
    fn execute_each(&self, sql: &str, rows: &[Vec<Cell>]) -> Result<()> {
        let bound = rows.iter().map(|row| self.prepare(sql, row)).collect::<Result<Vec<_>>>()?;
        let sent = bound
            .iter()
            .map(|(statement, values)| self.client.execute_raw(statement, values.iter().map(|value| &**value)));
        self.run(futures_util::future::try_join_all(sent)).map(drop)
    }

    fn query(&self, sql: &str, parameters: &[Cell], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
        let (statement, values) = self.prepare(sql, parameters)?;
        let values: Vec<_> = values.iter().map(|value| &**value).collect();
        for row in self.run(self.client.query(&statement, &values))? {
            let cells = row.columns().iter().enumerate().map(|(index, column)| match *column.type_() {
                Type::INT8 => row.try_get(index).map(Cell::Integer),
                _ => row.try_get::<_, Option<&str>>(index).map(Cell::from),
            });
            each(Row(&cells.collect::<Result<Vec<_>, _>>().map_err(damaged)?))?;
        }
        Ok(())
    }

    /// The server's, so that replicas agree whatever their own clocks say.
    fn now(&self) -> Result<Timestamp> {
        let mut now = Timestamp(0);
        let sql = "SELECT floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint";
        self.query(sql, &[], &mut |row| row.integer(0).map(|milliseconds| now = Timestamp(milliseconds)))?;
        Ok(now)
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // It may be dropped inside another runtime, where waiting is not allowed.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        // The server's error detail is left out, because it can quote a row.
        Self::store(
            error.as_db_error().map_or_else(|| crate::error::root_cause(&error), |error| error.message().into()),
        )
    }
}

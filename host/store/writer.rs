//! Group commit: one thread runs the changes that are waiting in a single
//! transaction, so that many callers share the cost of one flush to disk.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};

use super::database::Connection;
use super::{Location, Record, Tx};
use crate::clock::Timestamp;
use crate::error::{Error, Result};

/// The most changes in one transaction, which bounds how long other processes are locked out.
const MAX_BATCH: usize = 256;
/// How long a deferred record waits for company.
const DEFERRAL: Duration = Duration::from_millis(20);
/// How long deferred records wait after the store refused them.
const RETRY: Duration = Duration::from_millis(500);
/// The most deferred records held. Past this, reads are refused rather than left unrecorded.
const MAX_BACKLOG: usize = 65_536;

/// Tells a change's author whether the transaction that held it committed.
type Settle = Box<dyn FnOnce(Result<()>) + Send>;

/// Runs a change, or tells its author why there is no transaction. Returns none if it failed.
type Change = Box<dyn FnOnce(Result<&Tx>) -> Option<Settle> + Send>;

enum Message {
    Change(Change),
    BacklogStarted,
}

#[derive(Clone)]
struct Shared {
    location: Location,
    backlog: Arc<Mutex<Vec<(Record, Timestamp)>>>,
    commits: Arc<Notify>,
}

pub struct Writer {
    shared: Shared,
    /// The thread starts with the first write, so a process that only lists pays nothing for it.
    thread: OnceLock<(mpsc::Sender<Message>, std::io::Result<JoinHandle<()>>)>,
}

impl Writer {
    pub(super) fn new(location: Location) -> Self {
        Self { shared: Shared { location, backlog: Arc::default(), commits: Arc::default() }, thread: OnceLock::new() }
    }

    pub fn commits(&self) -> &Arc<Notify> {
        &self.shared.commits
    }

    pub fn submit<T, F>(&self, change: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Tx) -> Result<T> + Send + 'static,
    {
        let (reply, result) = oneshot::channel();
        self.send(Message::Change(Box::new(move |tx| match tx.and_then(change) {
            Ok(value) => Some(Box::new(move |commit: Result<()>| _ = reply.send(commit.map(|()| value)))),
            Err(error) => {
                _ = reply.send(Err(error));
                None
            }
        })));
        async { result.await.unwrap_or_else(|_| Err(Error::store("its writer has stopped"))) }
    }

    pub fn defer(&self, record: Record, at: Timestamp) -> Result<()> {
        let mut backlog = self.shared.backlog.lock();
        if backlog.len() >= MAX_BACKLOG {
            return Err(Error::store("the audit log is not taking records"));
        }
        backlog.push((record, at));
        if backlog.len() == 1 {
            self.send(Message::BacklogStarted);
        }
        Ok(())
    }

    pub async fn flush(&self) -> Result<()> {
        match self.thread.get() {
            Some(_) => self.submit(|_| Ok(())).await,
            None => Ok(()),
        }
    }

    fn send(&self, message: Message) {
        let (inbox, _) = self.thread.get_or_init(|| {
            let (inbox, messages) = mpsc::channel();
            let shared = self.shared.clone();
            // If no thread starts, the receiver is dropped, and every write fails.
            (inbox, std::thread::Builder::new().name("store".into()).spawn(move || shared.serve(&messages)))
        });
        _ = inbox.send(message);
    }
}

/// Waits for the connection to close, so that the last process leaves the whole store in one file.
impl Drop for Writer {
    fn drop(&mut self) {
        if let Some((inbox, Ok(thread))) = self.thread.take() {
            drop(inbox);
            _ = thread.join();
        }
    }
}

impl Shared {
    fn serve(&self, messages: &mpsc::Receiver<Message>) {
        let mut connection = None;
        let mut backlog_due: Option<Instant> = None;
        loop {
            let first = match backlog_due {
                Some(due) => messages.recv_timeout(due.saturating_duration_since(Instant::now())),
                None => messages.recv().map_err(RecvTimeoutError::from),
            };
            let mut changes = match first {
                Ok(Message::Change(change)) => vec![change],
                Ok(Message::BacklogStarted) => {
                    backlog_due.get_or_insert_with(|| Instant::now() + DEFERRAL);
                    continue;
                }
                Err(RecvTimeoutError::Timeout) => Vec::new(),
                Err(RecvTimeoutError::Disconnected) if self.backlog.lock().is_empty() => return,
                Err(RecvTimeoutError::Disconnected) => return drop(self.commit(&mut connection, Vec::new())),
            };
            // Every transaction takes the backlog along, so its notices can be skipped.
            changes.extend(messages.try_iter().take(MAX_BATCH).filter_map(|message| match message {
                Message::Change(change) => Some(change),
                Message::BacklogStarted => None,
            }));
            backlog_due = self.commit(&mut connection, changes).err().map(|_| Instant::now() + RETRY);
        }
    }

    fn commit(&self, connection: &mut Option<Box<dyn Connection>>, changes: Vec<Change>) -> Result<()> {
        let backlog = std::mem::take(&mut *self.backlog.lock());
        let (mut changes, mut applied) = (changes.into_iter(), Vec::new());
        let result = connection.take().map_or_else(|| self.location.connect(), Ok).and_then(|open| {
            open.begin()?;
            let tx = Tx::new(&*open)?;
            backlog.iter().try_for_each(|(record, at)| tx.record_at(record, *at).map(drop))?;
            changes.try_for_each(|change| apply(&*open, change, &mut applied))?;
            open.execute("COMMIT", &[])?;
            // Only now is the connection kept: dropping it is the one rollback that cannot fail.
            *connection = Some(open);
            Ok(())
        });
        match &result {
            Ok(()) => self.commits.notify_one(),
            Err(error) => {
                tracing::error!("{error}");
                self.backlog.lock().splice(..0, backlog);
                changes.for_each(|change| drop(change(Err(error.clone()))));
            }
        }
        applied.into_iter().for_each(|settle| settle(result.clone()));
        result
    }
}

/// Runs one change under a savepoint, so that its failure costs the others nothing.
fn apply(connection: &dyn Connection, change: Change, applied: &mut Vec<Settle>) -> Result<()> {
    let tx = connection.execute("SAVEPOINT change", &[]).and_then(|_| Tx::new(connection));
    match change(tx.as_ref().map_err(Error::clone)) {
        Some(settle) => applied.push(settle),
        None => _ = connection.execute("ROLLBACK TO change", &[])?,
    }
    connection.execute("RELEASE change", &[]).map(drop)
}

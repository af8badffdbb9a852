//! Group commit: one thread runs the changes that are waiting in a single
//! transaction, so that many callers share the cost of one flush to disk.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::{Notify, oneshot};

use super::database::Connection;
use super::{Location, Record, Tx};
use crate::clock::Timestamp;
use crate::error::{Error, Result};

/// The most changes from each lane, and deferred records, in one transaction. It bounds how long others are locked out.
const MAX_CHANGES: usize = 64;
const MAX_RECORDS: usize = 1024;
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

/// A record that goes with no change, and when it happened.
type Deferred = (Record, Timestamp);

/// Whose turn comes first. However many calls are queued, a person's decision is in the next transaction.
#[derive(Clone, Copy)]
pub enum Lane {
    Urgent,
    Ordinary,
}

#[derive(Default)]
struct Queue {
    lanes: [VecDeque<Change>; 2],
    backlog: VecDeque<Deferred>,
    backlog_due: Option<Instant>,
    failing: bool,
    closed: bool,
}

struct Shared {
    location: Location,
    queue: Mutex<Queue>,
    work: Condvar,
    commits: Arc<Notify>,
}

pub struct Writer {
    shared: Arc<Shared>,
    /// It starts with the first write, so a process that only lists pays nothing for it.
    thread: OnceLock<std::io::Result<JoinHandle<()>>>,
}

impl Writer {
    pub(super) fn new(location: Location) -> Self {
        let shared = Shared { location, queue: Mutex::default(), work: Condvar::new(), commits: Arc::default() };
        Self { shared: Arc::new(shared), thread: OnceLock::new() }
    }

    pub fn commits(&self) -> &Arc<Notify> {
        &self.shared.commits
    }

    pub fn submit<T, F>(&self, lane: Lane, change: F) -> impl Future<Output = Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&Tx) -> Result<T> + Send + 'static,
    {
        let (reply, result) = oneshot::channel();
        let change: Change = Box::new(move |tx| match tx.and_then(change) {
            Ok(value) => Some(Box::new(move |commit: Result<()>| _ = reply.send(commit.map(|()| value)))),
            Err(error) => {
                _ = reply.send(Err(error));
                None
            }
        });
        if self.is_running() {
            self.shared.queue.lock().lanes[lane as usize].push_back(change);
            self.shared.work.notify_one();
        }
        async { result.await.unwrap_or_else(|_| Err(Error::store("its writer has stopped"))) }
    }

    pub fn defer(&self, record: Record, at: Timestamp) -> Result<()> {
        let (is_running, mut queue) = (self.is_running(), self.shared.queue.lock());
        if !is_running || queue.backlog.len() >= MAX_BACKLOG {
            return Err(Error::store("the audit log is not taking records"));
        }
        queue.backlog.push_back((record, at));
        if queue.backlog_due.is_none() {
            queue.backlog_due = Some(Instant::now() + DEFERRAL);
            self.shared.work.notify_one();
        }
        Ok(())
    }

    pub async fn flush(&self) -> Result<()> {
        // The last records may be in a transaction that is under way, so one more is always waited for.
        while self.thread.get().is_some() {
            self.submit(Lane::Ordinary, |_| Ok(())).await?;
            if self.shared.queue.lock().backlog_due.is_none() {
                break;
            }
        }
        Ok(())
    }

    pub fn is_failing(&self) -> bool {
        self.shared.queue.lock().failing
    }

    fn is_running(&self) -> bool {
        let thread = self.thread.get_or_init(|| {
            let shared = Arc::clone(&self.shared);
            std::thread::Builder::new().name("store".into()).spawn(move || shared.serve())
        });
        thread.as_ref().is_ok_and(|thread| !thread.is_finished())
    }
}

/// Waits for the connection to close, so that the last process leaves the whole store in one file.
impl Drop for Writer {
    fn drop(&mut self) {
        self.shared.queue.lock().closed = true;
        self.shared.work.notify_one();
        if let Some(Ok(thread)) = self.thread.take() {
            _ = thread.join();
        }
    }
}

impl Shared {
    fn serve(&self) {
        let mut connection = None;
        while let Some((changes, records)) = self.next_batch() {
            let committed = self.commit(&mut connection, changes, &records);
            let mut queue = self.queue.lock();
            queue.failing = committed.is_err();
            match committed {
                Ok(()) if queue.backlog.is_empty() => queue.backlog_due = None,
                Ok(()) if queue.backlog.len() >= MAX_RECORDS => {}
                Ok(()) => queue.backlog_due = Some(Instant::now() + DEFERRAL),
                Err(_) if queue.closed => return,
                Err(_) => {
                    records.into_iter().rev().for_each(|record| queue.backlog.push_front(record));
                    queue.backlog_due = (!queue.backlog.is_empty()).then(|| Instant::now() + RETRY);
                }
            }
        }
    }

    /// Waits until there is something to commit. None means that there never will be.
    fn next_batch(&self) -> Option<(Vec<Change>, Vec<Deferred>)> {
        let mut queue = self.queue.lock();
        while queue.lanes.iter().all(VecDeque::is_empty) {
            match queue.backlog_due {
                Some(due) if queue.closed || due <= Instant::now() => break,
                Some(due) => _ = self.work.wait_until(&mut queue, due),
                None if queue.closed => return None,
                None => self.work.wait(&mut queue),
            }
        }
        let changes = queue.lanes.iter_mut().flat_map(|lane| lane.drain(..lane.len().min(MAX_CHANGES))).collect();
        let records = queue.backlog.len().min(MAX_RECORDS);
        Some((changes, queue.backlog.drain(..records).collect()))
    }

    fn commit(
        &self,
        connection: &mut Option<Box<dyn Connection>>,
        changes: Vec<Change>,
        records: &[Deferred],
    ) -> Result<()> {
        let (mut changes, mut applied, mut news) = (changes.into_iter(), Vec::new(), Vec::new());
        // A connection that was idle may have been closed by a server that is now back.
        let begun = match connection.take().map(|idle| idle.begin().map(|()| idle)) {
            Some(Ok(open)) => Ok(open),
            Some(Err(error)) if matches!(self.location, Location::Sqlite(..)) => Err(error),
            _ => self.location.connect().and_then(|open| open.begin().map(|()| open)),
        };
        let result = begun.and_then(|open| {
            if !records.is_empty() {
                Tx::new(&*open)?.append(records.iter().map(|(record, at)| (record, *at)))?;
            }
            changes.try_for_each(|change| apply(&*open, change, &mut applied, &mut news))?;
            open.commit(!news.is_empty())?;
            // Only now is the connection kept: dropping it is the one rollback that cannot fail.
            *connection = Some(open);
            Ok(())
        });
        applied.into_iter().for_each(|settle| settle(result.clone()));
        match &result {
            Ok(()) if news.is_empty() => {}
            Ok(()) => {
                self.commits.notify_one();
                for Record { kind, actor, tool, plan, .. } in &news {
                    tracing::info!(plan = plan.as_deref(), tool = tool.as_deref(), actor, "{kind}");
                }
            }
            Err(error) => {
                tracing::error!("{error}");
                changes.for_each(|change| drop(change(Err(error.clone()))));
            }
        }
        result
    }
}

/// Runs one change under a savepoint, so that its failure costs the others nothing.
fn apply(connection: &dyn Connection, change: Change, applied: &mut Vec<Settle>, news: &mut Vec<Record>) -> Result<()> {
    let tx = connection.execute("SAVEPOINT change", &[]).and_then(|_| Tx::new(connection));
    // A panic costs its own change too, and must not end the only writer.
    match catch_unwind(AssertUnwindSafe(|| change(tx.as_ref().map_err(Error::clone)))).unwrap_or(None) {
        Some(settle) => {
            applied.push(settle);
            news.extend(tx?.news.into_inner());
        }
        None => _ = connection.execute("ROLLBACK TO change", &[])?,
    }
    connection.execute("RELEASE change", &[]).map(drop)
}

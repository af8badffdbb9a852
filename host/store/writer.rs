//! Group commit: one thread runs the changes that are waiting in a single
//! transaction, so that many callers share the cost of one flush to disk.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use tokio::sync::{Notify, oneshot};

use super::commit::{Change, Committer, Deferred};
use super::{Record, Tx};
use crate::clock::Timestamp;
use crate::error::{Error, Result};

/// The most changes of each priority, and the most deferred records, in one transaction. This bounds how long the write
/// lock is held.
const MAX_CHANGES: usize = 64;
const MAX_RECORDS: usize = 1024;
/// How long a deferred record waits, so that others can share its commit.
const DEFERRAL: Duration = Duration::from_millis(20);
/// How long deferred records wait after the store refused them.
const RETRY: Duration = Duration::from_millis(500);
/// The most deferred records held. Past this, reads are refused rather than left unrecorded.
const MAX_BACKLOG: usize = 65_536;

/// The order of queued changes. However many calls are queued, a person's decision is in the next transaction.
#[derive(Clone, Copy)]
pub enum Priority {
    Urgent,
    Ordinary,
}

#[derive(Default)]
struct Queue {
    queues: [VecDeque<Change>; 2],
    backlog: VecDeque<Deferred>,
    backlog_due: Option<Instant>,
    closed: bool,
}

/// What goes into one transaction.
struct Batch {
    changes: Vec<Change>,
    records: Vec<Deferred>,
    has_urgent: bool,
    /// While commits fail, urgent changes are committed alone, since the others may be what does not fit on the disk.
    only_urgent: bool,
}

struct Shared {
    committer: Committer,
    queue: Mutex<Queue>,
    work: Condvar,
    commits: Arc<Notify>,
    failing: AtomicBool,
}

pub struct Writer {
    shared: Arc<Shared>,
    /// It starts with the first write, so a process that only lists pays nothing for it.
    thread: OnceLock<std::io::Result<JoinHandle<()>>>,
}

impl Writer {
    pub(super) fn new(committer: Committer, commits: Arc<Notify>) -> Self {
        let shared =
            Shared { committer, queue: Mutex::default(), work: Condvar::new(), commits, failing: false.into() };
        Self { shared: Arc::new(shared), thread: OnceLock::new() }
    }

    pub fn submit<T, F>(&self, priority: Priority, change: F) -> impl Future<Output = Result<T>> + use<T, F>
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
            self.shared.queue.lock().queues[priority as usize].push_back(change);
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
            self.submit(Priority::Ordinary, |_| Ok(())).await?;
            if self.shared.queue.lock().backlog_due.is_none() {
                break;
            }
        }
        Ok(())
    }

    pub fn is_failing(&self) -> bool {
        self.shared.failing.load(Relaxed)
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
        while let Some(Batch { changes, records, has_urgent, only_urgent }) = self.next_batch() {
            if has_urgent {
                self.committer.make_room();
            }
            let committed = self.committer.commit(&mut connection, changes, &records);
            if committed.as_ref().is_ok_and(|&recorded| recorded) {
                self.commits.notify_one();
            }
            self.failing.store(committed.is_err() || only_urgent, Relaxed);
            let mut queue = self.queue.lock();
            match committed.map(drop) {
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

    /// Waits until there is something to commit. None means that the writer is shutting down.
    fn next_batch(&self) -> Option<Batch> {
        let mut queue = self.queue.lock();
        while queue.queues.iter().all(VecDeque::is_empty) {
            match queue.backlog_due {
                Some(due) if queue.closed || due <= Instant::now() => break,
                Some(due) => _ = self.work.wait_until(&mut queue, due),
                None if queue.closed => return None,
                None => self.work.wait(&mut queue),
            }
        }
        let has_urgent = !queue.queues[Priority::Urgent as usize].is_empty();
        let only_urgent = has_urgent && self.failing.load(Relaxed);
        let (queues, records) = if only_urgent { (1, 0) } else { (2, queue.backlog.len().min(MAX_RECORDS)) };
        let changes = queue.queues[..queues]
            .iter_mut()
            .flat_map(|priority| priority.drain(..priority.len().min(MAX_CHANGES)))
            .collect();
        Some(Batch { changes, records: queue.backlog.drain(..records).collect(), has_urgent, only_urgent })
    }
}

//! Limits on open connections, so that agents and unauthenticated clients cannot lock out people and probes.
//!
//! A connection is an agent's while it holds an agent slot. Those never fill the whole limit. All others share a
//! lower one, and when that is reached the one that has been idle longest is closed. A connection is idle while it
//! waits for its client: to finish a handshake, to send a request or its body, or to read a response.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

const MAX_OPEN: usize = 10_000;
/// The most connections that hold no agent slot.
const MAX_OTHERS: usize = 1024;
/// How long a connection is idle before it can be closed, so that a new one has time to send its request.
const MIN_IDLE: Duration = Duration::from_millis(250);
/// The most of a request's headers, and of what is read ahead.
pub const MAX_BUFFER: usize = 128 << 10;

pub struct Connections {
    max_open: usize,
    table: Mutex<Table>,
    /// Notified at each change while the table is full, and when it stops being full.
    changed: Notify,
}

#[derive(Default)]
struct Table {
    open: usize,
    agents: usize,
    next_id: u64,
    /// Longest idle first, each with its [`Entry::evicted`].
    idle: BTreeMap<(Instant, u64), Arc<Notify>>,
}

/// One open connection. It counts until its last clone is dropped.
#[derive(Clone)]
pub struct Connection(Arc<Entry>);

struct Entry {
    all: Arc<Connections>,
    id: u64,
    /// Asks the connection to close, if it is still idle.
    evicted: Arc<Notify>,
    state: Mutex<State>,
    /// The bytes read since a request last began, and the most that this has ever been.
    read: AtomicUsize,
    most_read: AtomicUsize,
}

#[derive(Default)]
struct State {
    /// The number of running handlers, not counting those that wait for a body.
    handlers: isize,
    agent_slots: isize,
    idle_since: Option<Instant>,
}

/// A change to a connection's state, which is undone when this is dropped.
pub struct Usage {
    connection: Connection,
    handlers: isize,
    agent_slots: isize,
}

impl Connections {
    /// Half of the process's `descriptors` are left for the store, targets and files.
    pub fn new(descriptors: Option<u64>) -> Arc<Self> {
        let half = descriptors.and_then(|limit| usize::try_from(limit / 2).ok()).unwrap_or(MAX_OPEN);
        Arc::new(Self { max_open: half.min(MAX_OPEN), table: Mutex::default(), changed: Notify::new() })
    }

    /// Runs `accept` once there is room for another connection, and closes idle ones to make or keep that room.
    pub async fn when_room<F: Future>(&self, accept: impl Fn() -> F) -> F::Output {
        loop {
            if self.room(&self.table.lock()) == 0 {
                self.make_room().await;
                continue;
            }
            tokio::select! {
                accepted = accept() => return accepted,
                () = self.changed.notified() => {}
            }
        }
    }

    /// Closes the longest idle connection if it may be closed, and waits until it is worth looking again.
    async fn make_room(&self) {
        let now = Instant::now();
        let look_again = {
            let mut table = self.table.lock();
            let not_yet = table.next_eviction().filter(|due| *due > now);
            if not_yet.is_none()
                && let Some((_, evicted)) = table.idle.pop_first()
            {
                evicted.notify_one();
            }
            not_yet.unwrap_or(now + MIN_IDLE)
        };
        _ = timeout_at(look_again, self.changed.notified()).await;
    }

    pub fn open(self: &Arc<Self>) -> Connection {
        let id = self.change(|table| {
            table.open += 1;
            table.next_id += 1;
            table.next_id
        });
        let (evicted, state, read, most_read) = Default::default();
        let connection = Connection(Arc::new(Entry { all: Arc::clone(self), id, evicted, state, read, most_read }));
        connection.adjust(0, 0);
        connection
    }

    /// How many more connections may be accepted.
    fn room(&self, table: &Table) -> usize {
        let max_others = MAX_OTHERS.min(self.max_open / 2);
        self.max_open.saturating_sub(table.open).min(max_others.saturating_sub(table.open - table.agents))
    }

    fn max_agents(&self) -> usize {
        self.max_open - self.max_open / 8
    }

    fn change<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        let mut table = self.table.lock();
        let (was_full, result) = (self.room(&table) == 0, change(&mut table));
        if was_full || self.room(&table) == 0 {
            self.changed.notify_one();
        }
        result
    }
}

impl Table {
    fn next_eviction(&self) -> Option<Instant> {
        self.idle.first_key_value().map(|((since, _), _)| *since + MIN_IDLE)
    }
}

impl Connection {
    /// Runs `serving` until it ends, or the connection must be closed to make room.
    pub async fn until_evicted(&self, mut serving: Pin<&mut impl Future<Output = ()>>) {
        loop {
            // Under load a request can lie unread for longer than `MIN_IDLE`, so `serving` is polled first.
            tokio::select! {
                biased;
                () = &mut serving => return,
                () = self.0.evicted.notified() => if self.accept_eviction() { return },
            }
        }
    }

    /// Whether it is still idle and room is still needed. If it is only idle, it goes back into the table.
    fn accept_eviction(&self) -> bool {
        let Entry { all, id, evicted, state, .. } = &*self.0;
        let state = state.lock();
        let Some(since) = state.idle_since.filter(|since| since.elapsed() >= MIN_IDLE) else { return false };
        let mut table = all.table.lock();
        let is_needed = all.room(&table) == 0;
        if !is_needed {
            table.idle.insert((since, *id), Arc::clone(evicted));
        }
        is_needed
    }

    /// Keeps the connection open while a request is handled.
    pub fn handling(&self) -> Usage {
        self.0.read.store(0, Relaxed);
        self.adjust(1, 0);
        Usage { connection: self.clone(), handlers: 1, agent_slots: 0 }
    }

    /// Offsets [`handling`](Self::handling) while the handler waits for the client.
    pub fn awaiting_body(&self) -> Usage {
        self.adjust(-1, 0);
        Usage { connection: self.clone(), handlers: -1, agent_slots: 0 }
    }

    /// Keeps the connection open for an agent's request or event stream. None if all agent slots are taken.
    pub fn agent_slot(&self) -> Option<Usage> {
        self.adjust(0, 1).then(|| Usage { connection: self.clone(), handlers: 0, agent_slots: 1 })
    }

    /// Whether to end the connection with the present response. Otherwise clients that are never idle for long
    /// could keep all others out.
    pub fn must_close(&self) -> bool {
        let table = self.0.all.table.lock();
        self.0.all.room(&table) <= 1 && table.next_eviction().is_none_or(|due| due > Instant::now())
    }

    pub fn count_read(&self, bytes: usize) {
        self.0.most_read.fetch_max(self.0.read.fetch_add(bytes, Relaxed) + bytes, Relaxed);
    }

    /// An estimate of hyper's read buffer, which grows with the largest request and is kept while a call waits.
    pub fn buffer_bytes(&self) -> usize {
        2 * self.0.most_read.load(Relaxed).min(MAX_BUFFER)
    }

    /// Fails, changing nothing, only if it would take an agent slot that is not free.
    fn adjust(&self, handlers: isize, agent_slots: isize) -> bool {
        let Entry { all, id, evicted, state, .. } = &*self.0;
        let mut state = state.lock();
        all.change(|table| {
            match (state.agent_slots > 0, state.agent_slots + agent_slots > 0) {
                (false, true) if table.agents >= all.max_agents() => return false,
                (false, true) => table.agents += 1,
                (true, false) => table.agents -= 1,
                _ => {}
            }
            state.handlers += handlers;
            state.agent_slots += agent_slots;
            if state.handlers > 0 || state.agent_slots > 0 {
                state.idle_since.take().and_then(|since| table.idle.remove(&(since, *id)));
            } else if state.idle_since.is_none() {
                table.idle.insert((*state.idle_since.insert(Instant::now()), *id), Arc::clone(evicted));
            }
            true
        })
    }
}

impl Drop for Usage {
    fn drop(&mut self) {
        self.connection.adjust(-self.handlers, -self.agent_slots);
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let idle_since = self.state.get_mut().idle_since;
        self.all.change(|table| {
            table.open -= 1;
            idle_since.and_then(|since| table.idle.remove(&(since, self.id)));
        });
    }
}

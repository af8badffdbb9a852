//! Keeping one connection to a server, and holding the server to its pins.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::connection::Connection;
use super::{Address, Launch, digest_of};
use crate::error::Fault;
use crate::text::{escape, span};

/// The pause before the second restart in a row. It doubles with each further one.
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(16);
/// The longest back-off that a call waits out. Past that it fails at once.
const LONGEST_WAIT: Duration = Duration::from_secs(2);
/// A server that lasts this long was not crashing.
const STABLE: Duration = Duration::from_secs(10);
/// The least time between listings that a server's own notices cause, and between tries to listen for those.
const RELIST_PAUSE: Duration = Duration::from_millis(200);
const RELISTEN_PAUSE: Duration = Duration::from_secs(30);

/// A tool or a prompt, by the server's name for it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    Tool(String),
    Prompt(String),
}

pub struct Supervisor {
    pub launch: Launch,
    /// The digest of each pinned definition.
    pins: BTreeMap<Item, String>,
    current: Mutex<Option<Arc<Live>>>,
    /// Held while the server starts.
    failures: tokio::sync::Mutex<Failures>,
    /// The pinned items that the server now defines otherwise, or no longer has.
    withheld: Mutex<BTreeSet<Item>>,
    tool_changes: watch::Sender<()>,
}

/// A connection whose server has been compared with its pins.
pub struct Live {
    pub connection: Arc<Connection>,
    /// When the last listing began.
    listed_at: Mutex<Option<Instant>>,
    /// That listing's tools and prompts. It is held while the next is made, so that callers share one.
    listed: tokio::sync::Mutex<Option<[Vec<String>; 2]>>,
    _following: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Failures {
    in_a_row: u32,
    last: Option<(Instant, String)>,
}

impl Supervisor {
    pub fn new(launch: Launch, pins: BTreeMap<Item, String>, tool_changes: watch::Sender<()>) -> Arc<Self> {
        let (current, failures, withheld) = Default::default();
        Arc::new(Self { launch, pins, current, failures, withheld, tool_changes })
    }

    pub fn is_withheld(&self, item: &Item) -> bool {
        self.withheld.lock().contains(item)
    }

    /// The connection, if the server has started and is still up.
    pub fn running(&self) -> Option<Arc<Live>> {
        self.current.lock().clone().filter(|live| live.connection.is_open())
    }

    pub async fn stop(&self) {
        let live = self.current.lock().take();
        if let Some(live) = live {
            live.connection.close().await;
        }
    }

    /// The connection, with the pins checked against a listing that began no more than `max_age` ago.
    pub async fn connection(self: &Arc<Self>, max_age: Duration) -> Result<Arc<Connection>, Fault> {
        let asked = Instant::now();
        if let Some(live) = self.running() {
            match self.check_pins(&live, asked, max_age).await {
                // Listing has shown that its session or its process has ended.
                Err(_) if !live.connection.is_open() => {}
                checked => return checked.map(|()| Arc::clone(&live.connection)),
            }
        }
        // On its own task, so that a caller who gives up on a slow start does not make the next one start over.
        let starting = tokio::spawn(Arc::clone(self).start(asked));
        let live = starting.await.map_err(|error| Fault::Failed(error.to_string()))??;
        self.check_pins(&live, asked, max_age).await.map(|()| Arc::clone(&live.connection))
    }

    async fn start(self: Arc<Self>, asked: Instant) -> Result<Arc<Live>, Fault> {
        let mut failures = self.failures.lock().await;
        if let Some(live) = self.running() {
            return Ok(live);
        }
        let ended = self.current.lock().take();
        if let Some((why, since)) = ended.and_then(|live| Some((live.connection.crash()?, live.connection.since))) {
            tracing::warn!("{}", escape(&why));
            failures.in_a_row = if since.elapsed() < STABLE { failures.in_a_row + 1 } else { 0 };
            failures.last = Some((asked, why));
        }
        if let Some((at, why)) = &failures.last {
            let doublings = failures.in_a_row.checked_sub(2).map(|more| more.min(8));
            let longest = if matches!(self.launch.address, Address::Http(_)) { FIRST_BACKOFF } else { LONGEST_BACKOFF };
            let due = *at + doublings.map_or(Duration::ZERO, |times| (FIRST_BACKOFF * (1 << times)).min(longest));
            if *at > asked {
                // This caller was waiting for the start that failed.
                return Err(Fault::Unavailable(why.clone()));
            } else if due > asked + LONGEST_WAIT {
                return Err(Fault::Unavailable(format!("{why}; it can be started again in {}", span(due - asked))));
            }
            sleep_until(due).await;
        }
        let connection = Connection::open(&self.launch).await.inspect_err(|fault| {
            tracing::error!("{}", escape(&fault.to_string()));
            *failures = Failures { in_a_row: failures.in_a_row + 1, last: Some((Instant::now(), fault.to_string())) };
        });
        let connection = Arc::new(connection?);
        failures.last = None;
        let following = AbortOnDropHandle::new(tokio::spawn(follow(Arc::downgrade(&self), Arc::clone(&connection))));
        let live = Arc::new(Live { connection, listed_at: None.into(), listed: None.into(), _following: following });
        *self.current.lock() = Some(Arc::clone(&live));
        Ok(live)
    }

    /// Lists the server again, unless the last listing is recent enough and it has announced no change since.
    async fn check_pins(&self, live: &Live, asked: Instant, max_age: Duration) -> Result<(), Fault> {
        let Live { connection, listed_at, .. } = live;
        let is_fresh = || listed_at.lock().is_some_and(|at| at + max_age > asked && at > *connection.changes.at.lock());
        if is_fresh() {
            return Ok(());
        }
        let mut last = live.listed.lock().await;
        if is_fresh() {
            return Ok(());
        }
        let (began, time_limit) = (Instant::now(), self.launch.start_timeout);
        let tools = Box::pin(connection.list("tools", "tools/list", time_limit)).await?;
        let prompts = match self.pins.keys().any(|item| matches!(item, Item::Prompt(_))) {
            true => Box::pin(connection.list("prompts", "prompts/list", time_limit)).await?,
            false => Vec::new(),
        };
        let listed = Some([tools, prompts]);
        if let Some([tools, prompts]) = listed.as_ref().filter(|_| listed != *last) {
            let items = tools.iter().map(|it| (Item::Tool as fn(_) -> _, it));
            self.withhold_changed(connection, items.chain(prompts.iter().map(|it| (Item::Prompt as fn(_) -> _, it))));
        }
        (*last, *listed_at.lock()) = (listed, Some(began));
        Ok(())
    }

    fn withhold_changed<'a>(
        &self,
        connection: &Connection,
        listed: impl Iterator<Item = (fn(String) -> Item, &'a String)>,
    ) {
        let (mut unseen, mut changed) = (self.pins.keys().cloned().collect::<BTreeSet<_>>(), BTreeSet::new());
        for (item, definition) in listed.filter_map(|(kind, text)| Some((kind, connection.parse(text).ok()?))) {
            let item = item(definition["name"].as_str().unwrap_or_default().into());
            unseen.remove(&item);
            if self.pins.get(&item).is_some_and(|pin| *pin != digest_of(&definition)) {
                changed.insert(item);
            }
        }
        changed.append(&mut unseen);
        if std::mem::replace(&mut *self.withheld.lock(), changed.clone()) != changed {
            let name = &self.launch.name;
            if !changed.is_empty() {
                tracing::warn!(
                    "the server `{name}` has changed {} of its pinned definitions; run `pawl server update {name}`",
                    changed.len()
                );
            }
            self.tool_changes.send_replace(());
        }
    }
}

/// Checks the pins whenever the server announces a change, so that clients hear of it without making a call.
async fn follow(supervisor: Weak<Supervisor>, connection: Arc<Connection>) {
    let listening = async {
        while connection.is_open() {
            connection.listen().await;
            sleep(RELISTEN_PAUSE).await;
        }
    };
    let checking = async {
        loop {
            connection.changes.noted.notified().await;
            let Some((supervisor, live)) = supervisor.upgrade().and_then(|it| it.running().map(|live| (it, live)))
            else {
                return;
            };
            _ = supervisor.check_pins(&live, Instant::now(), Duration::ZERO).await;
            drop((supervisor, live));
            sleep(RELIST_PAUSE).await;
        }
    };
    tokio::join!(listening, checking);
}

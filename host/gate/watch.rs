//! Watching for changes that any process makes to the store. It only wakes calls, which then read the store for
//! themselves, so safety does not depend on it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::futures::Notified;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::error::Result;
use crate::policy::HOST;
use crate::store::Store;

/// How often the store is polled while a call waits, and while none does.
const POLL_WHILE_WAITING: Duration = Duration::from_millis(10);
const IDLE: Duration = Duration::from_millis(100);
/// How often a store that sends notifications is polled, in case one is lost.
const FALLBACK_POLL: Duration = Duration::from_millis(250);
/// How often expired plans are recorded as ended.
const SWEEP: Duration = Duration::from_millis(500);

pub struct Watch {
    followed: Mutex<HashMap<String, Arc<Notify>>>,
    first_follower: Notify,
    /// Changes when the list of tools may have.
    pub tools: watch::Sender<()>,
    pub read_only: AtomicBool,
}

/// A call's subscription to changes of one plan.
pub struct Subscription<'a> {
    watch: &'a Watch,
    plan: String,
    notify: Arc<Notify>,
}

/// What the watcher last saw.
struct Seen {
    seq: i64,
    swept: Instant,
}

impl Watch {
    pub fn new(tools: watch::Sender<()>) -> Self {
        Self { followed: Mutex::default(), first_follower: Notify::new(), tools, read_only: true.into() }
    }

    /// Watches until `closing` is cancelled.
    pub async fn start(self: &Arc<Self>, store: Arc<Store>, closing: CancellationToken) -> Result<()> {
        let (seq, read_only) = store.read(|view| Ok((view.head()?.seq, view.read_only()?))).await?;
        self.read_only.store(read_only, Relaxed);
        let seen = Seen { seq, swept: Instant::now() };
        tokio::spawn(closing.run_until_cancelled_owned(Arc::clone(self).run(store, seen)));
        Ok(())
    }

    pub fn follow(&self, plan: &str) -> Subscription<'_> {
        let mut followed = self.followed.lock();
        if followed.is_empty() {
            self.first_follower.notify_one();
        }
        Subscription { watch: self, plan: plan.into(), notify: Arc::clone(followed.entry(plan.into()).or_default()) }
    }

    async fn run(self: Arc<Self>, store: Arc<Store>, mut seen: Seen) {
        loop {
            let (pause, news) = match self.followed.lock().is_empty() {
                _ if store.is_remote() => (FALLBACK_POLL, &**store.commits()),
                true => (IDLE, &self.first_follower),
                false => (POLL_WHILE_WAITING, &**store.commits()),
            };
            _ = tokio::time::timeout(pause, news.notified()).await;
            if let Err(error) = self.look(&store, &mut seen).await {
                tracing::debug!("{error}");
                tokio::time::sleep(IDLE).await;
            }
        }
    }

    async fn look(&self, store: &Store, seen: &mut Seen) -> Result<()> {
        let (after, head) = (seen.seq, store.read(|view| view.head()).await?.seq);
        if head != after {
            // A call that starts following after this check reads its plan as of `head`, or later.
            if !self.followed.lock().is_empty() {
                let touched = store.read(move |view| view.plans_touched(after, head)).await?;
                let followed = self.followed.lock();
                touched.iter().filter_map(|plan| followed.get(plan)).for_each(|notify| notify.notify_waiters());
            }
            let read_only = store.read(|view| view.read_only()).await?;
            if self.read_only.swap(read_only, Relaxed) != read_only {
                self.tools.send_replace(());
            }
            seen.seq = head;
        }
        if seen.swept.elapsed() >= SWEEP {
            seen.swept = Instant::now();
            store.check_files()?;
            for plan in store.read(|view| view.overdue_plans()).await? {
                // Reading a plan in a transaction ends it if it has expired. The audit record then wakes waiting calls.
                drop(store.write(move |tx| tx.plan(&plan)));
            }
            for grant in store.read(|view| view.overdue_grants()).await? {
                drop(store.write(move |tx| tx.end_grant(&grant, HOST, "its time ran out")));
            }
        }
        Ok(())
    }
}

impl Subscription<'_> {
    /// Completes at the first change to the plan after this call.
    pub fn touched(&self) -> Notified<'_> {
        self.notify.notified()
    }
}

impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        let mut followed = self.watch.followed.lock();
        // Released under the lock, so that when two calls leave at once, one of them sees that it is the last.
        if Arc::strong_count(&std::mem::take(&mut self.notify)) == 2 {
            followed.remove(&self.plan);
        }
    }
}

//! A count of work in progress, on which one task can wait.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::Notify;

pub struct Gauge {
    limit: usize,
    level: AtomicUsize,
    lowered: Notify,
}

/// An amount that counts until this is dropped.
pub struct Counted {
    gauge: Arc<Gauge>,
    amount: usize,
}

impl Gauge {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, level: AtomicUsize::new(0), lowered: Notify::new() })
    }

    /// Never waits or fails, so the level can pass the limit.
    pub fn add(self: &Arc<Self>, amount: usize) -> Counted {
        self.level.fetch_add(amount, Relaxed);
        Counted { gauge: Arc::clone(self), amount }
    }

    pub fn is_full(&self) -> bool {
        self.level.load(Relaxed) >= self.limit
    }

    pub async fn until_not_full(&self) {
        while self.is_full() {
            self.lowered.notified().await;
        }
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        if self.gauge.level.fetch_sub(self.amount, Relaxed) >= self.gauge.limit {
            self.gauge.lowered.notify_one();
        }
    }
}

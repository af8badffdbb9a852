//! Deleting ended plans once `lifetimes.retention` has passed.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use crate::gate::Gate;

/// Short, because a server on stdio may not last a minute.
const FIRST_PASS: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

/// Deletes a gate's old plans, claims and sessions, until it is dropped. The audit log keeps their records.
pub struct Retention {
    _task: AbortOnDropHandle<()>,
}

impl Retention {
    /// Starts deleting.
    pub fn start(gate: &Arc<Gate>) -> Self {
        let gate = Arc::clone(gate);
        let task = tokio::spawn(async move {
            tokio::time::sleep(FIRST_PASS).await;
            loop {
                let retention = gate.loaded().config.policy.lifetimes.retention;
                while gate.store.write(move |tx| tx.delete_expired(retention)).await.unwrap_or(false) {}
                tokio::time::sleep(retention.min(LONGEST_PAUSE)).await;
            }
        });
        Self { _task: AbortOnDropHandle::new(task) }
    }
}

//! Withdrawing the plans of abandoned calls. If the store is down, this is retried until it is back.

use std::sync::Arc;
use std::time::Duration;

use super::Gate;
use crate::error::{ErrorKind, Result};
use crate::plan::{Event, Plan};
use crate::store::Tx;

pub const ABANDONED: &str = "the call that carried its token was cancelled or lost its connection";
pub const MAX_CANCEL_NOTICES: usize = 256;
/// How long to wait before retrying a write that the store refused.
const RETRY: Duration = Duration::from_millis(200);
/// How many more times it is retried once the process is shutting down.
const LAST_RETRIES: u32 = 50;

impl Gate {
    /// Withdraws a plan for its caller, if it has not started.
    pub(crate) async fn withdraw(&self, id: &str, reason: &'static str) -> Result<Plan> {
        let id = id.to_owned();
        self.tasks.track_future(self.write_with_retry(move |tx| withdraw(tx, &id, reason))).await
    }

    /// Handles a cancel notice for the call with this id, in whichever process that call is. The future says whether
    /// the store recorded it. The work continues even if the future is dropped.
    pub(crate) fn cancel_call(self: &Arc<Self>, call_id: String) -> impl Future<Output = bool> + use<> {
        let (gate, room, call_id) =
            (Arc::clone(self), Arc::clone(&self.cancel_notices).try_acquire_owned(), crate::crypto::digest(call_id));
        let cancel = move |tx: &Tx| {
            tx.cancel_call(&call_id)?.iter().try_for_each(|plan| withdraw(tx, plan, ABANDONED).map(drop))
        };
        // Any agent can send these freely, so they have normal priority and their number is limited.
        let noting = self.tasks.spawn(async move {
            room.is_ok()
                && (gate.store.write(cancel.clone()).await.is_ok() || gate.write_with_retry(cancel).await.is_ok())
        });
        async { noting.await.unwrap_or(false) }
    }

    /// Retries a change until the store commits it, for changes that must not be lost.
    pub(super) async fn write_with_retry<T: Send + 'static>(
        &self,
        change: impl Fn(&Tx) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        let mut last_retries = LAST_RETRIES;
        loop {
            match self.store.write_first(change.clone()).await {
                Err(error) if error.kind == ErrorKind::Store && last_retries > 0 => tokio::time::sleep(RETRY).await,
                result => return result,
            }
            last_retries -= u32::from(self.closing.is_cancelled());
        }
    }
}

fn withdraw(tx: &Tx, id: &str, reason: &str) -> Result<Plan> {
    let mut plan = tx.plan(id)?;
    let caller = plan.proposal.caller.clone();
    tx.end(&mut plan, Event::Withdraw, &caller, reason).map(|()| plan)
}

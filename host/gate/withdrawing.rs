//! Ending the plans of calls that were given up. A store that is down delays this, and does not prevent it.

use std::sync::Arc;
use std::time::Duration;

use super::Gate;
use crate::error::{ErrorKind, Result};
use crate::plan::{Event, Plan};
use crate::store::Tx;

pub const ABANDONED: &str = "the call that carried its token was cancelled or lost its connection";
pub const MAX_NOTICES: usize = 256;
/// How long to wait before offering a store what it has just refused.
const RETRY: Duration = Duration::from_millis(200);
/// How many more times a process that is ending offers it.
const LAST_RETRIES: u32 = 50;

impl Gate {
    /// Withdraws a plan for its caller, if it has not started.
    pub(crate) async fn withdraw(&self, id: &str, reason: &'static str) -> Result<Plan> {
        let id = id.to_owned();
        self.tasks.track_future(self.insist(move |tx| withdraw(tx, &id, reason))).await
    }

    /// Acts on a notice that the call with this ticket is cancelled, in whichever process that call is. The
    /// work goes on whether or not the result, which says if it was done, is waited for.
    pub(crate) fn cancel_call(self: &Arc<Self>, ticket: String) -> impl Future<Output = bool> + use<> {
        let (gate, room, ticket) =
            (Arc::clone(self), Arc::clone(&self.notices).try_acquire_owned(), crate::crypto::digest(ticket));
        let cancel =
            move |tx: &Tx| tx.cancel_call(&ticket)?.iter().try_for_each(|plan| withdraw(tx, plan, ABANDONED).map(drop));
        // Any agent can send these at will, so they wait their turn, and only so many do.
        let noting = self.tasks.spawn(async move {
            room.is_ok() && (gate.store.write(cancel.clone()).await.is_ok() || gate.insist(cancel).await.is_ok())
        });
        async { noting.await.unwrap_or(false) }
    }

    /// Offers the store a change until it is taken, for what must not be forgotten.
    pub(super) async fn insist<T: Send + 'static>(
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

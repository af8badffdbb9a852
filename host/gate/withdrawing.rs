//! Ending the plans of calls that were given up. A store that is down delays this, and does not prevent it.

use std::time::Duration;

use super::Gate;
use crate::error::{ErrorKind, Result};
use crate::plan::{Event, Plan};
use crate::store::Tx;

pub const ABANDONED: &str = "the call that carried its token was cancelled or lost its connection";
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

    /// Acts on a notice that the call with this ticket is cancelled, in whichever process that call is.
    pub(crate) async fn cancel_call(&self, ticket: String) -> Result<()> {
        let cancel = move |tx: &Tx| tx.cancel_call(&ticket)?.map(|plan| withdraw(tx, &plan, ABANDONED)).transpose();
        self.tasks.track_future(self.insist(cancel)).await.map(drop)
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

//! The sending of an approved plan's effects: in order, once each, and on the record.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use crate::contract::Reply;
use crate::error::Fault;
use crate::plan::{Delivery, Ledger, Proposal};
use crate::target::{Miss, Secrets, Target};

/// The right to go on executing.
pub trait Lease: Send + Sync {
    /// Succeeds once the store knows that the first `effects` may have been sent, and the lease still holds.
    fn clear(&self, effects: usize) -> BoxFuture<'_, Result<(), String>>;
}

pub struct Execution {
    pub(super) proposal: Arc<Proposal>,
    pub(super) ledger: Ledger,
    lease: Arc<dyn Lease>,
}

impl Execution {
    pub fn new(proposal: Arc<Proposal>, lease: Arc<dyn Lease>) -> Self {
        Self { ledger: Ledger::new(proposal.preview.effects.len()), proposal, lease }
    }

    pub(super) async fn fire(
        &mut self,
        position: usize,
        target: &Target,
        secrets: &Secrets,
        patience: Duration,
    ) -> Result<Reply, Fault> {
        let number = position + 1;
        if self.ledger.effects[..position].iter().any(|&earlier| earlier != Delivery::Answered) {
            return Err(Fault::Denied(format!("effect {number} cannot be sent before the earlier ones are answered")));
        }
        // Logging in can be slow, so the lease is checked after it.
        let sending = target.prepare(&self.proposal.preview.effects[position], secrets, patience).await?;
        self.lease.clear(number).await.map_err(Fault::Unavailable)?;
        // Set first, so that it stands if the call is cut off while it waits.
        self.ledger.effects[position] = Delivery::Unanswered;
        self.ledger.read_back = false;
        let (delivery, reply) = match sending.await {
            Ok(reply) => (Delivery::Answered, Ok(reply)),
            Err(Miss::Unsent(fault)) => (Delivery::Unsent, Err(fault)),
            Err(Miss::Unanswered(why)) => (Delivery::Unanswered, Err(Fault::Unavailable(why))),
        };
        self.ledger.effects[position] = delivery;
        reply
    }
}

//! Sending an approved plan's effects: in order, at most once each, and recorded in the ledger.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use crate::backend::{Bounds, Expected, OwnChanges, Reply, RpcResponse, Secrets, SendError, Target, mcp};
use crate::error::Fault;
use crate::plan::ledger::Receipt;
use crate::plan::{Ledger, Proposal};

/// The right to go on executing.
pub trait Lease: Send + Sync {
    /// Succeeds once the store knows that the first `effects` may have been sent, and the lease still holds.
    /// An error ends the sending for good, and is given as the reason why the plan failed.
    fn allow(&self, effects: usize) -> BoxFuture<'_, Result<(), String>>;
}

pub struct Execution {
    pub(super) proposal: Arc<Proposal>,
    pub ledger: Ledger,
    /// An MCP server's last result, as JSON. It is the plan's output, whatever the guard returns.
    pub server_result: Option<String>,
    lease: Arc<dyn Lease>,
    own_changes: Arc<Mutex<OwnChanges>>,
}

impl Execution {
    pub fn new(proposal: Arc<Proposal>, lease: Arc<dyn Lease>) -> Self {
        Self {
            ledger: Ledger::new(proposal.preview.effects.len()),
            server_result: None,
            proposal,
            lease,
            own_changes: Arc::default(),
        }
    }

    pub(super) async fn fire(
        &mut self,
        position: usize,
        target: &Target,
        secrets: &Secrets,
        bounds: Bounds<'_>,
    ) -> Result<Reply, Fault> {
        self.send(position, target, secrets, bounds).await.map_err(|error| {
            if let SendError::Unsent(fault) = &error {
                self.ledger.stopped = Some(fault.to_string());
            }
            error.into()
        })
    }

    async fn send(
        &mut self,
        position: usize,
        target: &Target,
        secrets: &Secrets,
        bounds: Bounds<'_>,
    ) -> Result<Reply, SendError> {
        self.ledger.admit(position).map_err(Fault::Denied)?;
        let preview = &self.proposal.preview;
        let previewed = preview.identities.get(position).cloned().flatten();
        let expected = Expected { previewed, own_changes: Arc::clone(&self.own_changes) };
        // Logging in can be slow, so the lease is checked after it.
        let sending = target.prepare(&preview.effects[position], secrets, expected, bounds).await?;
        self.lease.allow(position + 1).await.map_err(Fault::Unavailable)?;
        // Recorded as lost before sending, so that the ledger is right if the call is interrupted while it waits.
        self.ledger.sent.push(Receipt::Lost);
        self.ledger.read_back = false;
        let reply = sending.await;
        if let Err(SendError::Unsent(_)) = reply {
            self.ledger.sent.pop();
        }
        let (receipt, reply) = reply?.receive(secrets);
        self.ledger.sent[position] = receipt;
        if let (Some(_), Reply::Rpc(response)) = (&target.server, &reply) {
            self.note_server_response(response);
        }
        Ok(reply)
    }

    /// An error from an MCP server fails the plan, whatever the guard makes of it.
    fn note_server_response(&mut self, response: &RpcResponse) {
        if let Some(error) = mcp::error_in(response) {
            self.ledger.stopped = Some(format!("the server said: {error}"));
        }
        if let RpcResponse::Success(result) = response {
            self.server_result = Some(result.clone());
        }
    }
}

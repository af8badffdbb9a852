//! The execution of an approved plan.

use crate::host::{Approved, wit};
use crate::{Change, Error, Result, http, rpc};

/// What error messages call an effect. During execution the plugin has only a handle, not the request.
const EFFECT_LABEL: &str = "the write";

/// An approved plan. Each `fire_*` method sends its next effect, once, and is
/// named for the kind of effect that the plan has there.
///
/// [`Error::Unavailable`] from one of them may mean that the reply was lost.
/// Return it, or find out what happened with [`Sent`](crate::Sent).
pub struct Run {
    changes: Vec<Change>,
    effects: std::vec::IntoIter<Approved>,
}

impl Run {
    pub(crate) fn new(changes: Vec<wit::Change>, effects: Vec<Approved>) -> Result<Self> {
        let changes = changes.into_iter().map(Change::from_wit).collect::<Result<_>>()?;
        Ok(Self { changes, effects: effects.into_iter() })
    }

    /// The changes that the approver saw, which record the state before.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The first of the [changes](Self::changes), for a plan that has only one.
    pub fn change(&self) -> Result<&Change> {
        self.changes.first().ok_or_else(|| Error::failed("the approved plan has no changes"))
    }

    /// How many effects have yet to be fired.
    pub fn remaining(&self) -> usize {
        self.effects.len()
    }

    /// Sends the next effect, an HTTP request. The response may have any status.
    pub fn fire_http(&mut self) -> Result<http::Response> {
        match self.fire()? {
            wit::Reply::Http(response) => Ok(http::Response::new(response, EFFECT_LABEL.into())),
            _ => Err(other_kind("an HTTP request")),
        }
    }

    /// Sends the next effect, a JSON-RPC call. The response may be a failure.
    pub fn fire_rpc(&mut self) -> Result<rpc::Response> {
        match self.fire()? {
            wit::Reply::Rpc(response) => rpc::Response::new(response, EFFECT_LABEL.into()),
            _ => Err(other_kind("a JSON-RPC call")),
        }
    }

    /// Does the next effect, a file operation.
    pub fn fire_file(&mut self) -> Result<()> {
        match self.fire()? {
            wit::Reply::File(done) => done.map_err(Error::Failed),
            _ => Err(other_kind("a file operation")),
        }
    }

    fn fire(&mut self) -> Result<wit::Reply> {
        let effect = self.effects.next().ok_or_else(|| Error::failed("the approved plan has no more effects"))?;
        Approved::fire(effect).map_err(Error::from_wit)
    }
}

fn other_kind(expected: &str) -> Error {
    Error::failed(format!("the effect that was sent is not {expected}, as the plugin expected"))
}

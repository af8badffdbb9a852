//! The one path by which a `tools/call` reaches the gate and is cancelled, on either transport.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::RequestId;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::tool_call::{Reply, ToolCall};
use crate::error::Result;
use crate::gate::{Answer, Call, Gate};
use crate::json;
use crate::memory::Reservation;
use crate::policy::Principal;

/// Who sends a message.
#[derive(Clone)]
pub struct Client {
    pub caller: Principal,
    /// Distinguishes its request ids from those of the same caller's other clients.
    pub session: String,
}

impl Client {
    /// Names one of its calls, the same way in every process.
    fn call_id(&self, request: &RequestId) -> String {
        json::to_text(&(&self.caller.id, &self.session, request))
    }
}

/// The calls that one transport has under way.
pub struct Calls {
    gate: Arc<Gate>,
    /// Abandons every call when it is cancelled.
    hangup: CancellationToken,
    /// Each call's cancellation token, by its id. Clients that have no session can use the same id at once.
    under_way: Mutex<HashMap<String, Arc<CancellationToken>>>,
}

/// A call that a cancel notice can find until this is dropped.
struct Started {
    calls: Arc<Calls>,
    call_id: String,
    abandon: Arc<CancellationToken>,
}

impl Calls {
    pub fn new(gate: Arc<Gate>, hangup: CancellationToken) -> Arc<Self> {
        Arc::new(Self { gate, hangup, under_way: Mutex::default() })
    }

    /// Registers a call at once, so that a notice that is read next finds it. The future gives its reply, and
    /// whether a notice cancelled it. Dropping the future abandons the call.
    ///
    /// `reservation` covers the request's memory, and `arrived` is when the request arrived.
    pub fn answer(
        self: &Arc<Self>,
        client: Client,
        mut request: ToolCall,
        arguments: String,
        reservation: Reservation,
        arrived: Instant,
    ) -> impl Future<Output = (Reply, bool)> + use<> {
        let call_id = client.call_id(&request.id);
        let new = || Arc::new(self.hangup.child_token());
        let abandon = Arc::clone(self.under_way.lock().entry(call_id.clone()).or_insert_with(new));
        let call = Call {
            caller: client.caller,
            tool: std::mem::take(&mut request.tool),
            arguments,
            abandoned: CancellationToken::clone(&abandon),
            arrived,
            call_id: Some(call_id.clone()),
            resumed: request.resumed,
        };
        let started = Started { calls: Arc::clone(self), call_id, abandon };
        async move {
            let reply = request.reply(call_holding(&started.calls.gate, call, reservation).await);
            (reply, started.abandon.is_cancelled() && !started.calls.hangup.is_cancelled())
        }
    }

    /// Handles a cancel notice. Its call may be in another process, or already answered, so it is also recorded in the
    /// store. The future says whether that succeeded. The work continues even if the future is dropped.
    pub fn cancel(&self, client: &Client, request: &RequestId) -> impl Future<Output = bool> + use<> {
        let call_id = client.call_id(request);
        self.under_way.lock().remove(&call_id).inspect(|abandon| abandon.cancel());
        self.gate.cancel_call(call_id)
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        let mut under_way = self.calls.under_way.lock();
        // The count is read and lowered under the lock, so the last call with an id is the one that removes it.
        let abandon = std::mem::take(&mut self.abandon);
        if Arc::strong_count(&abandon) == 2 && under_way.get(&self.call_id).is_some_and(|it| Arc::ptr_eq(it, &abandon))
        {
            under_way.remove(&self.call_id);
        }
    }
}

/// A write outlives a caller that gives up, so a large call runs in a task that owns its reservation. Otherwise a
/// client could fill memory by sending calls and hanging up.
async fn call_holding(gate: &Arc<Gate>, call: Call, reservation: Reservation) -> Result<Answer> {
    if !reservation.is_counted() {
        return gate.call(call).await;
    }
    let (gate, call) = (Arc::clone(gate), Call { abandoned: call.abandoned.child_token(), ..call });
    let _if_dropped = call.abandoned.clone().drop_guard();
    let answering = tokio::spawn(async move {
        let _reservation = reservation;
        gate.call(call).await
    });
    answering.await.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
}

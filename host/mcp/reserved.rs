//! Keeping a call's memory reserved for as long as the gate works on it.

use std::sync::Arc;

use crate::error::Result;
use crate::gate::{Answer, Call, Gate};
use crate::memory::Reservation;

/// Like [`Gate::call`]. A write outlives a caller that gives up, so a large call runs in a task that owns its
/// reservation. Otherwise a client could fill memory by sending calls and hanging up.
pub async fn call(gate: &Arc<Gate>, call: Call, reservation: Arc<Reservation>) -> Result<Answer> {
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

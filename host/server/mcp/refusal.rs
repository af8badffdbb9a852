//! The JSON-RPC errors with which a transport answers in place of the gate.

use rmcp::ErrorData;
use rmcp::model::{ErrorCode, RequestId, ServerJsonRpcMessage};

use crate::json::to_text;

/// In the range that JSON-RPC leaves to servers.
const BUSY: ErrorCode = ErrorCode(-32000);

/// A whole error response, serialized.
pub struct Refusal(pub String);

impl Refusal {
    pub fn new(error: ErrorData, id: Option<RequestId>) -> Self {
        Self(to_text(&ServerJsonRpcMessage::error(error, id)))
    }

    /// It does not say that nothing was changed: the request's plan may have run, now or at an earlier call.
    pub fn busy(id: Option<RequestId>) -> Self {
        let message = "Pawl is busy; repeat the same request in a few seconds, which never runs a plan twice";
        Self::new(ErrorData::new(BUSY, message, None), id)
    }
}

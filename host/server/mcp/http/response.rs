//! Responses to agents. Each holds its memory and its connection's slot until it is written.

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use axum::http::header::{CONNECTION, CONTENT_TYPE, RETRY_AFTER};
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use rmcp::model::RequestId;

use crate::memory;
use crate::server::mcp::refusal::Refusal;

const RETRY_SECONDS: &str = "2";

pub fn json(message: String) -> Response {
    ([(CONTENT_TYPE, "application/json")], message).into_response()
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        json(self.0)
    }
}

pub fn refuse(refusal: Refusal) -> Response {
    (StatusCode::BAD_REQUEST, refusal).into_response()
}

/// The busy response. It closes the connection, which frees a descriptor and a read buffer that may have grown.
pub fn busy(id: Option<RequestId>) -> Response {
    let headers = [(RETRY_AFTER, RETRY_SECONDS), (CONNECTION, "close")];
    (StatusCode::SERVICE_UNAVAILABLE, headers, json(Refusal::busy(id).0)).into_response()
}

/// Ties `guard` and a reservation to a response. None means that there is no memory to keep it in.
pub async fn hold_until_written(response: Response, guard: impl Send + 'static) -> Option<Response> {
    let (parts, body) = response.into_parts();
    if body.size_hint().exact().is_none() {
        // A stream of small events, which hyper drops when it ends. The closure is only there to own the guard.
        let body = body.map_err(move |error| {
            let _guard = &guard;
            error
        });
        return Some(Response::from_parts(parts, Body::new(body)));
    }
    // hyper drops a whole body before it writes it, and keeps only the bytes.
    let bytes = body.collect().await.ok()?.to_bytes();
    let reservation = memory::CALLS.reserve(bytes.len()).ok()?;
    Some(Response::from_parts(parts, Bytes::from_owner(Held { bytes, _guards: (guard, reservation) }).into()))
}

struct Held<G> {
    bytes: Bytes,
    _guards: G,
}

impl<G> AsRef<[u8]> for Held<G> {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

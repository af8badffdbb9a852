//! Responses to agents. Each holds its memory and its connection's slot until it is written.

use std::convert::Infallible;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use axum::http::header::{CONNECTION, CONTENT_TYPE, RETRY_AFTER};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use rmcp::model::RequestId;
use tokio::sync::mpsc;

use crate::memory;
use crate::server::mcp::refusal::Refusal;
use crate::server::mcp::reply::Reply;

const EVENT_STREAM: &str = "text/event-stream";
const RETRY_SECONDS: &str = "2";

/// Plain JSON, unless something comes before the response. Then it is a stream of events.
pub async fn respond(
    reply: impl Future<Output = Reply> + Send + 'static,
    progress: Option<mpsc::Receiver<String>>,
) -> Response {
    let Some(mut progress) = progress else { return whole(reply.await) };
    let mut reply = Box::pin(reply);
    let first = tokio::select! {
        biased;
        Some(notice) = progress.recv() => notice,
        reply = &mut reply => match progress.try_recv() {
            Ok(notice) => return events(notice, progress, std::future::ready(reply)),
            Err(_) => return whole(reply),
        },
    };
    events(first, progress, reply)
}

fn whole(Reply { offer, response }: Reply) -> Response {
    let Some(offer) = offer else { return json(response) };
    ([(CONTENT_TYPE, EVENT_STREAM)], event(offer) + &event(response)).into_response()
}

/// Dropping the body, as a closed connection does, drops `reply` and so abandons the call.
fn events(
    first: String,
    progress: mpsc::Receiver<String>,
    reply: impl Future<Output = Reply> + Send + 'static,
) -> Response {
    let rest = stream::unfold(Some((progress, Box::pin(reply))), async |state| {
        let (mut progress, mut reply) = state?;
        tokio::select! {
            biased;
            Some(notice) = progress.recv() => Some((event(notice), Some((progress, reply)))),
            Reply { response, .. } = &mut reply => {
                let last = std::iter::from_fn(|| progress.try_recv().ok()).chain([response]);
                Some((last.map(event).collect(), None))
            }
        }
    });
    let body = Body::from_stream(stream::iter([event(first)]).chain(rest).map(Ok::<_, Infallible>));
    ([(CONTENT_TYPE, EVENT_STREAM)], body).into_response()
}

/// No message has a line break, so each is one line of data.
fn event(message: String) -> String {
    format!("data: {message}\n\n")
}

fn json(message: String) -> Response {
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

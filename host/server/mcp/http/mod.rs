//! MCP over Streamable HTTP. No replica keeps a session, so any can take any request.
//!
//! rmcp's stateless mode detects a dropped connection but discards cancel notices, so those are handled here.

mod headers;
mod response;

use std::convert::Infallible;
use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::header::ACCEPT;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{FutureExt, StreamExt};
use rmcp::model::{ClientCapabilities, RequestId};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::headers::{OPENS_LINKS, SESSION};
use self::response::{busy, hold_until_written, refuse, respond};
use super::calls::{Calls, Client};
use super::message::{Message, id_of};
use super::request::Unchecked;
use super::{Server, elicitation};
use crate::crypto;
use crate::memory::{self, Reservation};
use crate::policy::Role;
use crate::server::auth::Rejection;
use crate::server::listener::{Connection, MAX_BODY, Peer, read_reserved_body};
use crate::server::site::Site;

/// Past this, progress is dropped for a client that has stopped reading.
const MAX_UNSENT_PROGRESS: usize = 256;

#[derive(Clone)]
pub struct Endpoint {
    site: Arc<Site>,
    calls: Arc<Calls>,
    rmcp: Arc<StreamableHttpService<Server, NeverSessionManager>>,
}

/// The few fields of a message that decide how it is routed.
#[derive(Default, Deserialize)]
struct Outline {
    id: Option<RequestId>,
    method: Option<String>,
    #[serde(default)]
    params: OutlineParams,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct OutlineParams {
    request_id: Option<RequestId>,
    capabilities: Option<ClientCapabilities>,
}

impl Outline {
    fn of(envelope: &[u8]) -> Self {
        serde_json::from_slice(envelope).unwrap_or_default()
    }

    /// The request that this message cancels, if it is a cancel notice.
    fn cancels(&self) -> Option<&RequestId> {
        let is_notice = self.id.is_none() && self.method.as_deref() == Some("notifications/cancelled");
        self.params.request_id.as_ref().filter(|_| is_notice)
    }
}

impl Endpoint {
    pub fn new(site: Arc<Site>) -> Self {
        // Host and Origin have been checked already, for every path alike.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_BODY)
            .disable_allowed_hosts();
        let server = Server::new(Arc::clone(&site.gate), site.stop.clone());
        let rmcp = StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config);
        // Each call is abandoned when its own connection closes, so this shared token is never cancelled.
        Self { calls: Calls::new(Arc::clone(&site.gate), CancellationToken::new()), site, rmcp: Arc::new(rmcp) }
    }

    /// `reservation` covers the body, and grows to cover what is made of it.
    async fn post(
        &self,
        client: Client,
        connection: &Connection,
        parts: Parts,
        (body, mut reservation): (Bytes, Reservation),
        arrived: Instant,
    ) -> Response {
        let Message { envelope, arguments, footprint } = match Message::split(&body) {
            Ok(message) => message,
            Err(refusal) => return refuse(refusal),
        };
        let slot = connection.agent_slot();
        let Some(slot) = slot.filter(|_| reservation.grow(footprint + connection.buffer_bytes()).is_ok()) else {
            // A cancel notice is acted on even so, without waiting for the result.
            drop(Outline::of(&envelope).cancels().map(|id| self.calls.cancel(&client, id)));
            return busy(id_of(&envelope));
        };
        let (response, id) = match Unchecked::parse(&envelope) {
            Err(refusal) => return refuse(refusal),
            Ok(Some(call)) => {
                let call = match headers::check(&parts.headers, call) {
                    Ok(call) => call,
                    Err(refusal) => return refusal.into_response(),
                };
                let id = call.id.clone();
                let (sender, progress) =
                    call.progress_token.as_ref().map(|_| mpsc::channel(MAX_UNSENT_PROGRESS)).unzip();
                let notify = move |notice| _ = sender.as_ref().map(|sender| sender.try_send(notice));
                let answering = self.calls.answer(client, call, arguments.into(), reservation, arrived, notify);
                // Thousands of calls may be waiting, so each keeps only what it needs.
                drop((parts, envelope));
                drop(body);
                (respond(answering.map(|(reply, _)| reply), progress).await, Some(id))
            }
            Ok(None) => {
                let outline = Outline::of(&envelope);
                let (id, envelope) = (outline.id.clone(), envelope.into_owned());
                drop(body);
                (Box::pin(self.delegate(client, parts, outline, envelope)).await, id)
            }
        };
        hold_until_written(response, slot).await.unwrap_or_else(|| busy(id))
    }

    /// Handles the messages that `calls` does not.
    async fn delegate(&self, client: Client, mut parts: Parts, outline: Outline, envelope: Vec<u8>) -> Response {
        if let Some(cancelled) = outline.cancels() {
            let noted = self.calls.cancel(&client, cancelled).await;
            return if noted { StatusCode::ACCEPTED } else { StatusCode::SERVICE_UNAVAILABLE }.into_response();
        }
        let Outline { id, method, params } = outline;
        if method.is_none() && id.is_some() {
            // An answer to an elicitation, which is ignored.
            return StatusCode::ACCEPTED.into_response();
        }
        // rmcp refuses a client that does not accept both, though it answers these in JSON.
        parts.headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        let mut response = self.rmcp.handle(Request::from_parts(parts, Body::from(envelope))).await.into_response();
        if method.as_deref() == Some("initialize") && response.status().is_success() {
            // The session id only distinguishes clients' request ids, and carries no authority.
            let links = if elicitation::opens_links(params.capabilities) { OPENS_LINKS } else { "" };
            response.headers_mut().extend(
                (crypto::random::<16>() + links).parse().map(|id| (axum::http::HeaderName::from_static(SESSION), id)),
            );
        }
        response
    }
}

/// Sends to `/mcp` an MCP client that was given the address with a final slash, or with no path.
pub fn forgive_address(request: &mut Request) {
    let is_mcp = match request.uri().path() {
        "/" => request.method() == Method::POST || request.headers().contains_key(SESSION),
        path => path == "/mcp/",
    };
    if is_mcp {
        *request.uri_mut() = Uri::from_static("/mcp");
    }
}

pub async fn handle(
    State(endpoint): State<Endpoint>,
    Extension(peer): Extension<Peer>,
    Extension(connection): Extension<Connection>,
    request: Request,
) -> Response {
    // Checking a token can be slow, and the caller has been waiting all that time.
    let arrived = Instant::now();
    let (site, (parts, body)) = (&endpoint.site, request.into_parts());
    let caller = match site.auth.bearer(&parts.headers, peer).await {
        Ok(caller) if caller.role == Role::Agent => caller,
        Ok(_) => return site.auth.reject(Rejection::Forbidden),
        Err(why) => return site.auth.reject(why),
    };
    let session = headers::text(&parts.headers, SESSION).unwrap_or_default().to_owned();
    match parts.method {
        Method::POST => match read_reserved_body(body, MAX_BODY, &memory::CALLS).await {
            Ok(body) => endpoint.post(Client { caller, session }, &connection, parts, body, arrived).await,
            Err(StatusCode::SERVICE_UNAVAILABLE) => busy(None),
            Err(status) => status.into_response(),
        },
        Method::GET if !session.is_empty() => {
            let Some(held) = connection.agent_slot().zip(memory::CALLS.reserve(connection.buffer_bytes()).ok()) else {
                return busy(None);
            };
            hold_until_written(list_changes(site), held).await.unwrap_or_else(|| busy(None))
        }
        _ => (StatusCode::METHOD_NOT_ALLOWED, [("allow", "POST")]).into_response(),
    }
}

/// The stream that tells clients of revisions before 2026-07-28 that the list of tools has changed.
fn list_changes(site: &Site) -> Response {
    let notice = Event::default().data(r#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#);
    let changes = futures_util::stream::unfold(site.gate.tool_changes(), |mut changes| async {
        changes.changed().await.ok().map(|()| ((), changes))
    });
    let events =
        futures_util::stream::iter([Event::default().comment("open")]).chain(changes.map(move |()| notice.clone()));
    let events = events.map(Ok::<_, Infallible>).take_until(site.stop.clone().cancelled_owned());
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}

//! MCP over Streamable HTTP. No replica keeps a session, so any can take any request.
//!
//! rmcp's stateless mode hears a dropped connection but discards cancel notices, so those are taken here.

mod response;

use std::convert::Infallible;
use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, AsHeaderName, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use rmcp::model::{ClientCapabilities, ProtocolVersion, RequestId};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;

use self::response::{busy, hold_until_written, json, refuse};
use super::message::{Message, id_of};
use super::plain::{PlainCall, Reply};
use super::{Client, RawArguments, Server, elicitation, reserved};
use crate::crypto;
use crate::memory::{self, Reservation};
use crate::policy::Role;
use crate::web::{Connection, MAX_BODY, Peer, Rejection, Site, read_reserved_body};

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
/// Ends the session id of a client that opens links, which is all that is kept of its handshake.
const OPENS_LINKS: &str = "-links";

#[derive(Clone)]
pub struct Endpoint {
    site: Arc<Site>,
    rmcp: Arc<StreamableHttpService<Server, NeverSessionManager>>,
}

/// The little of a message that decides who handles it.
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
        let server = Server::new(Arc::clone(&site.gate), None, site.stop.clone());
        let rmcp = StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config);
        Self { site, rmcp: Arc::new(rmcp) }
    }

    /// `reservation` covers the body, and grows to cover what is made of it.
    async fn post(
        &self,
        client: Client,
        connection: &Connection,
        parts: Parts,
        (body, mut reservation): (Bytes, Reservation),
    ) -> Response {
        let Message { envelope, arguments, footprint } = match Message::split(&body) {
            Ok(message) => message,
            Err(refusal) => return refuse(refusal),
        };
        let slot = connection.agent_slot();
        let Some(slot) = slot.filter(|_| reservation.grow(footprint + connection.buffer_bytes()).is_ok()) else {
            // A cancel notice is acted on even so, without waiting for the result.
            drop(Outline::of(&envelope).cancels().map(|id| self.site.gate.cancel_call(client.ticket(id))));
            return busy(id_of(&envelope));
        };
        let arguments = RawArguments { text: arguments.into(), reservation: Arc::new(reservation) };
        let plain = PlainCall::parse(&envelope).and_then(|call| Some((regular_version(&parts.headers, &call)?, call)));
        let (response, id) = if let Some((version, PlainCall { id, tool, .. })) = plain {
            // Thousands of calls may be waiting, so each keeps only what it needs.
            drop((parts, envelope));
            drop(body);
            let answer = reserved::call(&self.site.gate, client.call(&id, tool, arguments.text), arguments.reservation);
            (respond(Reply::new(answer.await, &id, &version, client.opens_links)), Some(id))
        } else {
            let outline = Outline::of(&envelope);
            let (id, envelope) = (outline.id.clone(), envelope.into_owned());
            drop(body);
            (Box::pin(self.delegate(client, parts, outline, envelope, arguments)).await, id)
        };
        hold_until_written(response, slot).await.unwrap_or_else(|| busy(id))
    }

    /// Handles any message but a plain call.
    async fn delegate(
        &self,
        client: Client,
        mut parts: Parts,
        outline: Outline,
        envelope: Vec<u8>,
        arguments: RawArguments,
    ) -> Response {
        let Self { site, rmcp } = self;
        if let Some(cancelled) = outline.cancels() {
            let noted = site.gate.cancel_call(client.ticket(cancelled)).await;
            return if noted { StatusCode::ACCEPTED } else { StatusCode::SERVICE_UNAVAILABLE }.into_response();
        }
        let Outline { id, method, params } = outline;
        if method.is_none() && id.is_some() {
            // An answer to an elicitation, which counts for nothing.
            return StatusCode::ACCEPTED.into_response();
        }
        parts.extensions.insert(client);
        parts.extensions.insert(arguments);
        let mut response = rmcp.handle(Request::from_parts(parts, Body::from(envelope))).await.into_response();
        if method.as_deref() == Some("initialize") && response.status().is_success() {
            // It only tells one client's request ids from another's, and carries no authority.
            let links = if elicitation::opens_links(params.capabilities) { OPENS_LINKS } else { "" };
            response.headers_mut().extend(
                (crypto::random::<16>() + links).parse().map(|id| (axum::http::HeaderName::from_static(SESSION), id)),
            );
        }
        response
    }
}

pub async fn handle(
    State(endpoint): State<Endpoint>,
    Extension(peer): Extension<Peer>,
    Extension(connection): Extension<Connection>,
    request: Request,
) -> Response {
    // Checking a token can be slow, and the caller has been waiting all that time.
    let arrived = tokio::time::Instant::now();
    let (site, (parts, body)) = (&endpoint.site, request.into_parts());
    let caller = match site.bearer(&parts.headers, peer).await {
        Ok(caller) if caller.role == Role::Agent => caller,
        Ok(_) => return site.reject(Rejection::Forbidden),
        Err(why) => return site.reject(why),
    };
    let session = text(&parts.headers, SESSION).unwrap_or_default().to_owned();
    match parts.method {
        Method::POST => match read_reserved_body(body, MAX_BODY, &memory::CALLS).await {
            Ok(body) => {
                let client =
                    Client { caller, opens_links: session.ends_with(OPENS_LINKS), session, arrived: Some(arrived) };
                endpoint.post(client, &connection, parts, body).await
            }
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

fn respond(Reply { offer, response }: Reply) -> Response {
    let Some(offer) = offer else { return json(response) };
    // Compact JSON has no line break, so each message is one line of data.
    ([(CONTENT_TYPE, "text/event-stream")], format!("data: {offer}\n\ndata: {response}\n\n")).into_response()
}

fn text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).into_iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

/// The revision of a call in whose headers rmcp would find nothing to refuse.
fn regular_version(headers: &HeaderMap, call: &PlainCall) -> Option<ProtocolVersion> {
    let (accept, stated) = (text(headers, ACCEPT)?, text(headers, VERSION)?);
    let version = [ProtocolVersion::V_2025_06_18, ProtocolVersion::V_2025_11_25, ProtocolVersion::V_2026_07_28];
    let version = version.into_iter().find(|version| version.as_str() == stated)?;
    let is_routed =
        || (text(headers, "mcp-method"), text(headers, "mcp-name")) == (Some("tools/call"), Some(&call.tool));
    let is_regular = call.is_regular(&version)
        && (version < ProtocolVersion::V_2026_07_28 || is_routed())
        && text(headers, CONTENT_TYPE)?.starts_with("application/json")
        && ["application/json", "text/event-stream"].iter().all(|kind| accept.contains(kind));
    is_regular.then_some(version)
}

/// The stream on which the revisions before 2026-07-28 hear that the list of tools has changed.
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

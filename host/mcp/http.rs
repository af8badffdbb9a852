//! MCP over Streamable HTTP. No replica keeps a session, so any can take any request.
//!
//! rmcp's stateless mode hears a dropped connection but discards cancel notices, so those are taken here.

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

use super::plain::{PlainCall, Reply};
use super::{Client, Server, elicitation};
use crate::crypto;
use crate::policy::Role;
use crate::web::{MAX_BODY, Peer, Rejection, Site, read_body};

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
/// Ends the session id of a client that opens links, which is all that is kept of its handshake.
const OPENS_LINKS: &str = "-links";

#[derive(Clone)]
pub struct Endpoint(Arc<(Arc<Site>, StreamableHttpService<Server, NeverSessionManager>)>);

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

impl Endpoint {
    pub fn new(site: Arc<Site>) -> Self {
        // Host and Origin have been checked already, for every path alike.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(MAX_BODY)
            .disable_allowed_hosts();
        let server = Server { gate: Arc::clone(&site.gate), client: None, ending: site.stop.clone() };
        let rmcp = StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config);
        Self(Arc::new((site, rmcp)))
    }

    async fn post(&self, client: Client, mut parts: Parts, body: Bytes) -> Response {
        let (site, rmcp) = &*self.0;
        if let Some(call) = PlainCall::parse(&body)
            && let Some(version) = regular_version(&parts.headers, &call)
        {
            let (id, call) = (call.id.clone(), client.call(&call.id, call.tool, call.arguments.into()));
            // Thousands of calls may be waiting, and these share their memory with the connection's buffer.
            drop((parts, body));
            return match Reply::new(site.gate.call(call).await, id, &version, client.opens_links) {
                Reply { offer: None, response } => ([(CONTENT_TYPE, "application/json")], response).into_response(),
                Reply { offer: Some(offer), response } => {
                    let events = [offer, response].map(|message| Ok::<_, Infallible>(Event::default().data(message)));
                    Sse::new(futures_util::stream::iter(events)).into_response()
                }
            };
        }
        let Outline { id, method, params } = serde_json::from_slice(&body).unwrap_or_default();
        match (method.as_deref(), &id, params.request_id) {
            (Some("notifications/cancelled"), None, Some(cancelled)) => {
                let noted = site.gate.cancel_call(client.ticket(&cancelled)).await;
                return if noted { StatusCode::ACCEPTED } else { StatusCode::SERVICE_UNAVAILABLE }.into_response();
            }
            // An answer to an elicitation, which counts for nothing.
            (None, Some(_), _) => return StatusCode::ACCEPTED.into_response(),
            _ => {}
        }
        parts.extensions.insert(client);
        let mut response = Box::pin(rmcp.handle(Request::from_parts(parts, Body::from(body)))).await.into_response();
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

pub async fn handle(State(endpoint): State<Endpoint>, Extension(peer): Extension<Peer>, request: Request) -> Response {
    // Checking a token can be slow, and the caller has been waiting all that time.
    let arrived = tokio::time::Instant::now();
    let (site, (parts, body)) = (&endpoint.0.0, request.into_parts());
    let caller = match site.bearer(&parts.headers, peer).await {
        Ok(caller) if caller.role == Role::Agent => caller,
        Ok(_) => return site.reject(Rejection::Forbidden),
        Err(why) => return site.reject(why),
    };
    let session = text(&parts.headers, SESSION).unwrap_or_default().to_owned();
    match parts.method {
        Method::POST => match read_body(body, MAX_BODY).await {
            Ok(body) => {
                let client =
                    Client { caller, opens_links: session.ends_with(OPENS_LINKS), session, arrived: Some(arrived) };
                endpoint.post(client, parts, body).await
            }
            Err(status) => status.into_response(),
        },
        Method::GET if !session.is_empty() => list_changes(site),
        _ => (StatusCode::METHOD_NOT_ALLOWED, [("allow", "POST")]).into_response(),
    }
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

//! The JSON-RPC messages that Pawl exchanges with a server. A result stays text, so that nothing in it is lost.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::backend::RpcResponse;
use crate::json::to_text;

/// The revision that Pawl offers in a handshake, and the one that it uses with a server that takes none.
pub const HANDSHAKE_REVISION: &str = "2025-11-25";
pub const STATELESS_REVISION: &str = "2026-07-28";

/// Takes the parameters of each progress notification for a request.
#[derive(Clone)]
pub struct Progress(pub Arc<dyn Fn(Map<String, Value>) + Send + Sync>);

impl std::fmt::Debug for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Progress")
    }
}

#[derive(Default)]
pub struct Request<'a> {
    pub method: &'a str,
    /// The members of `params`, as JSON without the braces.
    pub members: String,
    /// The `Mcp-Name` and `Mcp-Param-*` headers that the stateless revision asks for over HTTP.
    pub headers: Vec<(String, String)>,
    pub progress: Option<Progress>,
    /// Whether it changes something.
    pub is_effect: bool,
}

pub enum Incoming {
    Response(u64, RpcResponse),
    Progress(u64, Map<String, Value>),
    ListChanged,
    /// The server asked for something, and this is the response to send.
    Request(String),
    Other,
}

impl<'a> Request<'a> {
    /// `params` is an object.
    pub fn new(method: &'a str, params: &impl serde::Serialize) -> Self {
        let mut members = to_text(params);
        members.pop();
        members.remove(0);
        Self { method, members, ..Self::default() }
    }

    /// Its id is also its progress token.
    pub fn text(&self, id: u64, is_stateless: bool) -> String {
        let mut meta = Map::new();
        if is_stateless {
            meta.insert("io.modelcontextprotocol/protocolVersion".into(), STATELESS_REVISION.into());
            meta.insert("io.modelcontextprotocol/clientInfo".into(), client_info());
            meta.insert("io.modelcontextprotocol/clientCapabilities".into(), json!({}));
        }
        if self.progress.is_some() {
            meta.insert("progressToken".into(), id.into());
        }
        let Self { method, members, .. } = self;
        let comma = if members.is_empty() { "" } else { "," };
        let meta = if meta.is_empty() { String::new() } else { format!(r#"{comma}"_meta":{}"#, to_text(&meta)) };
        format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{{{members}{meta}}}}}"#)
    }
}

pub fn client_info() -> Value {
    json!({ "name": "pawl", "version": env!("CARGO_PKG_VERSION") })
}

pub fn cancellation(id: u64) -> String {
    to_text(&json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }))
}

impl Incoming {
    /// None if the text is not a JSON-RPC message.
    pub fn parse(text: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Message<'a> {
            #[serde(rename = "jsonrpc")]
            _version: &'a str,
            id: Option<&'a RawValue>,
            method: Option<String>,
            params: Option<&'a RawValue>,
            result: Option<&'a RawValue>,
            error: Option<&'a RawValue>,
        }
        let Message { id, method, params, result, error, .. } = serde_json::from_slice(text).ok()?;
        let own_id = id.and_then(|id| id.get().parse().ok());
        Some(match (method.as_deref(), id, own_id, error.map(one_line)) {
            (None, _, Some(id), Some(error)) => Self::Response(id, RpcResponse::Failure(error)),
            (None, _, Some(id), None) => Self::Response(id, RpcResponse::Success(one_line(result?))),
            (Some("ping"), Some(id), ..) => Self::Request(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{}}}}"#)),
            // Pawl declares no sampling, elicitation or roots. A server that asks anyway must not wait for ever.
            (Some(_), Some(id), ..) => Self::Request(format!(
                r#"{{"jsonrpc":"2.0","id":{id},"error":{{"code":-32601,"message":"Pawl does not relay this request"}}}}"#
            )),
            (Some("notifications/tools/list_changed" | "notifications/prompts/list_changed"), ..) => Self::ListChanged,
            // A change that was made before the subscription began has not been announced.
            (Some("notifications/subscriptions/acknowledged"), ..) => Self::ListChanged,
            (Some("notifications/progress"), ..) => progress(params).unwrap_or(Self::Other),
            _ => Self::Other,
        })
    }
}

fn progress(params: Option<&RawValue>) -> Option<Incoming> {
    const MAX_BYTES: usize = 16 << 10;
    let params: Map<_, _> = serde_json::from_str(params.filter(|it| it.get().len() <= MAX_BYTES)?.get()).ok()?;
    Some(Incoming::Progress(params.get("progressToken")?.as_u64()?, params))
}

/// In valid JSON a line break can only be white space, and on stdio it would end the message.
fn one_line(json: &RawValue) -> String {
    match memchr::memchr2(b'\n', b'\r', json.get().as_bytes()) {
        Some(_) => json.get().replace(['\n', '\r'], " "),
        None => json.get().into(),
    }
}

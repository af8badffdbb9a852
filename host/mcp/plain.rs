//! The usual `tools/call`, answered without rmcp.
//!
//! rmcp copies a message once for each kind that it might be, and over HTTP makes a whole session to hold while
//! a call waits. Anything at all unusual is left to it.

use rmcp::model::{ProtocolVersion, RequestId, RequestMetaObject, ServerJsonRpcMessage};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::elicitation::{self, opens_links};
use crate::error::Result;
use crate::gate::Answer;
use crate::json::to_text;

pub struct PlainCall {
    pub id: RequestId,
    pub tool: String,
    meta: Option<RequestMetaObject>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope<'a> {
    jsonrpc: &'a str,
    id: RequestId,
    method: &'a str,
    params: Params,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    name: String,
    #[serde(rename = "arguments")]
    _arguments: Option<IgnoredAny>,
    #[serde(rename = "_meta")]
    meta: Option<RequestMetaObject>,
}

impl PlainCall {
    /// Reads the envelope of a [`Message`](super::message::Message).
    pub fn parse(envelope: &[u8]) -> Option<Self> {
        let Ok(Envelope { jsonrpc: "2.0", id, method: "tools/call", params }) = serde_json::from_slice(envelope) else {
            return None;
        };
        Some(Self { id, tool: params.name, meta: params.meta })
    }

    /// Whether its own metadata is as `version` has it, and asks for no link.
    pub fn is_regular(&self, version: &ProtocolVersion) -> bool {
        let stated = self.meta.as_ref().and_then(RequestMetaObject::protocol_version);
        match &self.meta {
            _ if *version < ProtocolVersion::V_2026_07_28 => stated.is_none(),
            Some(meta) if stated.as_ref() == Some(version) => {
                meta.missing_required_keys(version).is_empty() && !opens_links(meta.client_capabilities())
            }
            _ => false,
        }
    }
}

/// What a plain call is sent, in this order.
pub struct Reply {
    pub offer: Option<String>,
    pub response: String,
}

impl Reply {
    pub fn new(answer: Result<Answer>, id: &RequestId, version: &ProtocolVersion, opens_links: bool) -> Self {
        let offering = answer.as_ref().ok().filter(|_| opens_links && *version < ProtocolVersion::V_2026_07_28);
        Self { offer: offering.and_then(elicitation::as_request), response: response(answer, id, version) }
    }
}

/// The answer is serialized once, and serves as both structure and text.
fn response(answer: Result<Answer>, id: &RequestId, version: &ProtocolVersion) -> String {
    let answer = match answer {
        Ok(answer) => answer,
        Err(error) => return to_text(&ServerJsonRpcMessage::error(super::no_such_tool(&error), Some(id.clone()))),
    };
    let (id, object, is_error) = (to_text(id), to_text(&answer), answer.status.is_error());
    let kind = if *version < ProtocolVersion::V_2026_07_28 { "" } else { r#""resultType":"complete","# };
    let mut message = String::with_capacity(object.len() * 9 / 4 + 256);
    message.extend([r#"{"jsonrpc":"2.0","id":"#, &id, r#","result":{"#, kind, r#""content":[{"type":"text","text":""#]);
    // Compact JSON holds no control code, so only these two need escaping.
    let mut rest = object.as_str();
    while let Some((plain, marked)) = memchr::memchr2(b'"', b'\\', rest.as_bytes()).map(|at| rest.split_at(at)) {
        let (mark, after) = marked.split_at(1);
        message.extend([plain, "\\", mark]);
        rest = after;
    }
    message.extend([
        rest,
        r#""}],"structuredContent":"#,
        &object,
        r#","isError":"#,
        if is_error { "true}}" } else { "false}}" },
    ]);
    message
}

//! The `tools/call` request, and its response.
//!
//! rmcp never sees one. It would copy the message once for each kind that it might be, and over HTTP hold a whole
//! session while the call waits.

use rmcp::ErrorData;
use rmcp::model::{ProtocolVersion, RequestId, RequestMetaObject, ServerJsonRpcMessage, ServerResult};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::elicitation;
use super::refusal::Refusal;
use crate::error::Result;
use crate::gate::Answer;
use crate::json::to_text;

/// The first revision with no handshake, in which each request describes its client.
pub const STATELESS: ProtocolVersion = ProtocolVersion::V_2026_07_28;

/// A request that is valid in its revision.
pub struct ToolCall {
    pub id: RequestId,
    pub tool: String,
    /// Whether it follows an `input_required` result.
    pub resumed: bool,
    is_stateless: bool,
    opens_links: bool,
}

/// A request that has been parsed, but not yet checked against a protocol revision.
pub struct Unchecked {
    pub id: RequestId,
    params: Params,
}

#[derive(Deserialize)]
struct Envelope<'a> {
    jsonrpc: String,
    id: RequestId,
    method: String,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Params {
    name: String,
    #[serde(rename = "_meta", default)]
    meta: Option<RequestMetaObject>,
    request_state: Option<IgnoredAny>,
    input_responses: Option<IgnoredAny>,
}

/// The messages that answer a call, in the order in which they are sent.
pub struct Reply {
    /// A request to open the console's link.
    pub offer: Option<String>,
    pub response: String,
}

impl Unchecked {
    /// Reads the envelope of a [`Message`](super::message::Message). None means that it is some other message.
    pub fn parse(envelope: &[u8]) -> Result<Option<Self>, Refusal> {
        let envelope = serde_json::from_slice::<Envelope>(envelope).ok();
        let Some(Envelope { id, params, .. }) = envelope.filter(|it| it.jsonrpc == "2.0" && it.method == "tools/call")
        else {
            return Ok(None);
        };
        match serde_json::from_str(params.map_or("{}", RawValue::get)) {
            Ok(params) => Ok(Some(Self { id, params })),
            Err(error) => Err(Refusal::new(ErrorData::invalid_params(format!("`params`: {error}"), None), Some(id))),
        }
    }

    pub fn tool(&self) -> &str {
        &self.params.name
    }

    /// The revision that its own metadata states.
    pub fn stated_revision(&self) -> Option<ProtocolVersion> {
        self.params.meta.as_ref()?.protocol_version()
    }

    /// `handshake` is absent if the client made none. Otherwise it says whether the client opens links.
    pub fn check(self, handshake: Option<bool>) -> Result<ToolCall, Refusal> {
        let stated = self.stated_revision();
        let Self { id, params: Params { name, meta, request_state, input_responses } } = self;
        let (meta, known) = (meta.unwrap_or_default(), ProtocolVersion::KNOWN_VERSIONS);
        if let Some(unknown) = stated.as_ref().filter(|stated| !known.contains(stated)) {
            return Err(Refusal::new(ErrorData::unsupported_protocol_version(unknown.clone(), known), Some(id)));
        }
        let is_stateless = stated.is_some_and(|stated| stated >= STATELESS);
        if is_stateless || handshake.is_none() {
            let missing = meta.missing_required_keys(&STATELESS);
            if !missing.is_empty() {
                let why = format!("request _meta is missing or has malformed required fields: {}", missing.join(", "));
                return Err(Refusal::new(ErrorData::invalid_params(why, None), Some(id)));
            }
        }
        let opens_links =
            if is_stateless { elicitation::opens_links(meta.client_capabilities()) } else { handshake == Some(true) };
        let resumed = request_state.is_some() || input_responses.is_some();
        Ok(ToolCall { id, tool: name, resumed, is_stateless, opens_links })
    }
}

impl ToolCall {
    pub fn reply(&self, answer: Result<Answer>) -> Reply {
        let id = self.id.clone();
        let answer = match answer {
            Ok(answer) => answer,
            Err(no_such_tool) => {
                let Refusal(response) = Refusal::new(ErrorData::invalid_params(no_such_tool.in_full(), None), Some(id));
                return Reply { offer: None, response };
            }
        };
        match elicitation::offer(&answer).filter(|_| self.opens_links) {
            Some(offer) if self.is_stateless => {
                let result = ServerResult::InputRequiredResult(elicitation::as_result(offer));
                Reply { offer: None, response: to_text(&ServerJsonRpcMessage::response(result, id)) }
            }
            offer => {
                let offer = offer.zip(answer.plan.as_ref()).map(|(offer, plan)| elicitation::as_request(offer, plan));
                Reply { offer, response: self.response(&answer) }
            }
        }
    }

    /// Clients show a model either the text or the structure, so each holds the whole answer. It is serialized once.
    fn response(&self, answer: &Answer) -> String {
        let (id, object) = (to_text(&self.id), to_text(answer));
        let kind = if self.is_stateless { r#""resultType":"complete","# } else { "" };
        let mut message = String::with_capacity(object.len() * 9 / 4 + 256);
        message.extend([r#"{"jsonrpc":"2.0","id":"#, &id, r#","result":{"#, kind]);
        message.push_str(r#""content":[{"type":"text","text":""#);
        // Compact JSON holds no control code, so only these two need escaping.
        let mut rest = object.as_str();
        while let Some((plain, marked)) = memchr::memchr2(b'"', b'\\', rest.as_bytes()).map(|at| rest.split_at(at)) {
            let (mark, after) = marked.split_at(1);
            message.extend([plain, "\\", mark]);
            rest = after;
        }
        let is_error = if answer.status.is_error() { "true" } else { "false" };
        message.extend([rest, r#""}],"structuredContent":"#, &object, r#","isError":"#, is_error, "}}"]);
        message
    }
}

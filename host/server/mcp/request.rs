//! The requests that Pawl answers itself: those for tools, resources and prompts.
//!
//! rmcp never sees one. It would copy the message once for each kind that it might be, over HTTP hold a whole
//! session while a call waits, and drop from a relayed result whatever its own types lack.

use rmcp::ErrorData;
use rmcp::model::{ProgressToken, ProtocolVersion, RequestId, RequestMetaObject};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::elicitation;
use super::refusal::Refusal;

/// The first revision with no handshake, in which each request describes its client.
pub const STATELESS: ProtocolVersion = ProtocolVersion::V_2026_07_28;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    CallTool,
    ReadResource,
    GetPrompt,
    List(List),
}

#[derive(Clone, Copy, PartialEq)]
pub enum List {
    Tools,
    Resources,
    Templates,
    Prompts,
}

const METHODS: [(&str, Method); 7] = [
    ("tools/call", Method::CallTool),
    ("resources/read", Method::ReadResource),
    ("prompts/get", Method::GetPrompt),
    ("tools/list", Method::List(List::Tools)),
    ("resources/list", Method::List(List::Resources)),
    ("resources/templates/list", Method::List(List::Templates)),
    ("prompts/list", Method::List(List::Prompts)),
];

/// A request that is valid in its revision.
pub struct Request {
    pub id: RequestId,
    pub method: Method,
    /// The name of the tool or the prompt, or the resource's URI. Empty for a list.
    pub name: String,
    pub progress_token: Option<ProgressToken>,
    /// Whether it follows an `input_required` result.
    pub resumed: bool,
    pub is_stateless: bool,
    pub opens_links: bool,
}

/// A request that has been read, and not yet held to a revision.
pub struct Unchecked {
    pub id: RequestId,
    pub method: (&'static str, Method),
    pub name: Option<String>,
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
    name: Option<String>,
    uri: Option<String>,
    #[serde(rename = "_meta", default)]
    meta: Option<RequestMetaObject>,
    request_state: Option<IgnoredAny>,
    input_responses: Option<IgnoredAny>,
}

impl Unchecked {
    /// Reads the envelope of a [`Message`](super::message::Message). None means that it is a message for rmcp.
    pub fn parse(envelope: &[u8]) -> Result<Option<Self>, Refusal> {
        let envelope = serde_json::from_slice::<Envelope>(envelope).ok().filter(|it| it.jsonrpc == "2.0");
        let method = envelope.as_ref().and_then(|it| METHODS.into_iter().find(|(name, _)| *name == it.method));
        let Some((Envelope { id, params, .. }, method)) = envelope.zip(method) else { return Ok(None) };
        let refuse = |why: String| Refusal::new(ErrorData::invalid_params(why, None), Some(id.clone()));
        let params = serde_json::from_str::<Params>(params.map_or("{}", RawValue::get));
        let mut params = params.map_err(|error| refuse(format!("`params`: {error}")))?;
        let name = match method.1 {
            Method::List(_) => None,
            Method::ReadResource => Some(params.uri.take().ok_or_else(|| refuse("`params` has no `uri`".into()))?),
            _ => Some(params.name.take().ok_or_else(|| refuse("`params` has no `name`".into()))?),
        };
        Ok(Some(Self { id, method, name, params }))
    }

    /// The revision that its own metadata states.
    pub fn stated_revision(&self) -> Option<ProtocolVersion> {
        self.params.meta.as_ref()?.protocol_version()
    }

    /// `handshake` is absent if the client made none. Otherwise it says whether the client opens links.
    pub fn check(self, handshake: Option<bool>) -> Result<Request, Refusal> {
        let stated = self.stated_revision();
        let Self { id, method: (_, method), name, params: Params { meta, request_state, input_responses, .. } } = self;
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
        let (resumed, progress_token) =
            (request_state.is_some() || input_responses.is_some(), meta.get_progress_token());
        Ok(Request { id, method, name: name.unwrap_or_default(), progress_token, resumed, is_stateless, opens_links })
    }
}

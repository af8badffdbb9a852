//! What a [`Request`] is sent, in the form of its revision.

use std::collections::BTreeMap;

use rmcp::ErrorData;
use rmcp::model::{ErrorCode, ServerJsonRpcMessage, ServerResult};
use serde_json::value::RawValue;

use super::elicitation;
use super::refusal::Refusal;
use super::request::{Method, Request};
use crate::backend::RpcResponse;
use crate::backend::mcp::RelayedResponse;
use crate::gate::Answer;
use crate::json::to_text;

/// What the stateless revision adds to every result, and to one that could be cached.
const COMPLETE: &str = r#""resultType":"complete","#;
const NOT_CACHED: &str = r#""resultType":"complete","ttlMs":0,"cacheScope":"private","#;

/// The messages, in order.
pub struct Reply {
    /// A request to open the console's link.
    pub offer: Option<String>,
    pub response: String,
}

impl From<String> for Reply {
    fn from(response: String) -> Self {
        Self { offer: None, response }
    }
}

impl Request {
    pub fn error(&self, mut error: ErrorData) -> Reply {
        if self.is_stateless && error.code == ErrorCode::RESOURCE_NOT_FOUND {
            error.code = ErrorCode::INVALID_PARAMS;
        }
        Refusal::new(error, Some(self.id.clone())).0.into()
    }

    /// A response up to the first of its result's own members.
    fn opening(&self, capacity: usize) -> String {
        let added = match self.method {
            _ if !self.is_stateless => "",
            Method::CallTool | Method::GetPrompt => COMPLETE,
            Method::ReadResource | Method::List(_) => NOT_CACHED,
        };
        let mut message = String::with_capacity(capacity + 256);
        message.extend([r#"{"jsonrpc":"2.0","id":"#, &to_text(&self.id), r#","result":{"#, added]);
        message
    }

    /// One page with all the items, each given as JSON, since some clients never ask for a second.
    pub fn list(&self, key: &str, items: &[impl AsRef<str>]) -> Reply {
        let mut message = self.opening(items.iter().map(|item| item.as_ref().len() + 1).sum());
        message.extend(["\"", key, "\":["]);
        items.iter().enumerate().for_each(|(at, item)| message.extend([if at > 0 { "," } else { "" }, item.as_ref()]));
        (message + "]}}").into()
    }

    pub fn reply(&self, mut answer: Answer) -> Reply {
        if let Some(relayed) = answer.relayed.take() {
            return self.relayed(relayed);
        } else if self.method != Method::CallTool {
            return self.error(ErrorData::invalid_request(answer.message, None));
        }
        match elicitation::offer(&answer).filter(|_| self.opens_links) {
            Some(offer) if self.is_stateless => {
                let result = ServerResult::InputRequiredResult(elicitation::as_result(offer));
                to_text(&ServerJsonRpcMessage::response(result, self.id.clone())).into()
            }
            offer => {
                let offer = offer.zip(answer.plan.as_ref()).map(|(offer, plan)| elicitation::as_request(offer, plan));
                Reply { offer, response: self.result(&answer) }
            }
        }
    }

    /// Clients show a model either the text or the structure, so each holds the whole answer. It is serialized once.
    fn result(&self, answer: &Answer) -> String {
        let object = to_text(answer);
        let mut message = self.opening(object.len() * 9 / 4);
        message.push_str(r#""content":[{"type":"text","text":""#);
        // Compact JSON holds no control code, so only these two need escaping.
        let mut rest = object.as_str();
        while let Some((plain, marked)) = memchr::memchr2(b'"', b'\\', rest.as_bytes()).map(|at| rest.split_at(at)) {
            let (mark, after) = marked.split_at(1);
            message.extend([plain, "\\", mark]);
            rest = after;
        }
        message.extend([rest, r#""}],"#]);
        if !answer.is_of_relay {
            message.extend([r#""structuredContent":"#, &object, ","]);
        }
        message + if answer.status.is_error() { r#""isError":true}}"# } else { r#""isError":false}}"# }
    }

    /// The server's own response. Only the members that mark its revision are changed.
    fn relayed(&self, RelayedResponse { response, is_stateless }: RelayedResponse) -> Reply {
        let result = match response {
            RpcResponse::Failure(error) => {
                return format!(r#"{{"jsonrpc":"2.0","id":{},"error":{error}}}"#, to_text(&self.id)).into();
            }
            RpcResponse::Success(result) if is_stateless || self.is_stateless => self.without_revision(&result),
            RpcResponse::Success(result) => Ok(result),
        };
        match result.as_ref().map(|result| result.strip_prefix('{')) {
            Ok(Some(members)) => {
                let mut message = self.opening(members.len());
                if members.trim_start().starts_with('}') && message.ends_with(',') {
                    message.pop();
                }
                (message + members + "}").into()
            }
            _ => {
                let why = result.err().unwrap_or_else(|| "is not an object".into());
                self.error(ErrorData::internal_error(format!("the server's result {why}"), None))
            }
        }
    }

    fn without_revision(&self, result: &str) -> Result<String, String> {
        let mut members: BTreeMap<String, &RawValue> = serde_json::from_str(result).map_err(|_| "is not an object")?;
        if let Some(kind) = members.remove("resultType").filter(|kind| kind.get() != r#""complete""#) {
            return Err(format!("is {kind}, which Pawl does not relay"));
        }
        // Before the stateless revision, structured content can only be an object.
        members.retain(|key, value| match key.as_str() {
            "structuredContent" => self.is_stateless || value.get().starts_with('{'),
            key => key != "ttlMs" && key != "cacheScope",
        });
        Ok(to_text(&members))
    }
}

//! The usual `tools/call`, read in one pass.
//!
//! rmcp's types copy a message once for each kind that it might be, and cannot say that its arguments are
//! too deep. Anything that is not plainly a call is left to them.

use rmcp::model::{RequestId, RequestMetaObject};
use serde::Deserialize;
use serde_json::value::RawValue;

pub struct PlainCall<'a> {
    pub id: RequestId,
    pub tool: String,
    pub arguments: &'a str,
    pub meta: Option<RequestMetaObject>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Envelope<'a> {
    jsonrpc: &'a str,
    id: RequestId,
    method: &'a str,
    params: Params<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params<'a> {
    name: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    #[serde(rename = "_meta")]
    meta: Option<RequestMetaObject>,
}

impl<'a> PlainCall<'a> {
    pub fn parse(message: &'a [u8]) -> Option<Self> {
        let Ok(Envelope { jsonrpc: "2.0", id, method: "tools/call", params }) = serde_json::from_slice(message) else {
            return None;
        };
        Some(Self { id, tool: params.name, arguments: params.arguments.map_or("{}", RawValue::get), meta: params.meta })
    }
}

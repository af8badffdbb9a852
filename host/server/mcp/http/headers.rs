//! Checking the headers of a request against the Streamable HTTP specification.

use axum::http::header::{ACCEPT, AsHeaderName, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmcp::ErrorData;
use rmcp::model::{ErrorCode, ProtocolVersion};

use crate::server::mcp::refusal::Refusal;
use crate::server::mcp::request::{Request, STATELESS, Unchecked};

pub const SESSION: &str = "mcp-session-id";
/// The suffix of the session id of a client that can open links. Nothing else is kept from its handshake.
pub const OPENS_LINKS: &str = "-links";
const VERSION: &str = "mcp-protocol-version";

/// A header's value, if it is given exactly once.
pub fn text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).into_iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

/// A client that accepts only JSON gets nothing before its response.
fn takes_events(headers: &HeaderMap) -> bool {
    headers.get_all(ACCEPT).iter().any(|it| it.to_str().is_ok_and(|it| it.contains("text/event-stream")))
}

pub fn check(headers: &HeaderMap, call: Unchecked) -> Result<Request, (StatusCode, Refusal)> {
    let refuse = |status, code, why: &str| {
        Err((status, Refusal::new(ErrorData::new(code, why.to_owned(), None), Some(call.id.clone()))))
    };
    let mismatch = |why| refuse(StatusCode::BAD_REQUEST, ErrorCode::HEADER_MISMATCH, why);
    let (version, stated) = (text(headers, VERSION), call.stated_revision());
    let is_stateless = version.is_some_and(|version| version >= STATELESS.as_str());
    let is_known = |version| ProtocolVersion::KNOWN_VERSIONS.iter().any(|known| known.as_str() == version);
    if !text(headers, CONTENT_TYPE).is_some_and(|kind| kind.starts_with("application/json")) {
        let why = "`Content-Type` must be application/json";
        return refuse(StatusCode::UNSUPPORTED_MEDIA_TYPE, ErrorCode::INVALID_REQUEST, why);
    } else if stated.is_none() && headers.contains_key(VERSION) && !version.is_some_and(is_known) {
        let why = "`MCP-Protocol-Version` must be given once, and name a supported revision";
        return refuse(StatusCode::BAD_REQUEST, ErrorCode::INVALID_REQUEST, why);
    } else if stated.as_ref().is_some_and(|stated| version != Some(stated.as_str())) {
        return mismatch("`MCP-Protocol-Version` must equal the protocolVersion in `_meta`");
    } else if is_stateless && stated.is_some() && text(headers, "mcp-method") != Some(call.method.0) {
        return mismatch("`Mcp-Method` must equal the request's method");
    } else if is_stateless
        && stated.is_some()
        && call.name.as_ref().is_some_and(|name| !text(headers, "mcp-name").is_some_and(|it| is_name(it, name)))
    {
        return mismatch("`Mcp-Name` must equal the name in the request");
    }
    let handshake = (!is_stateless).then(|| text(headers, SESSION).is_some_and(|id| id.ends_with(OPENS_LINKS)));
    let mut request = call.check(handshake).map_err(|refusal| (StatusCode::BAD_REQUEST, refusal))?;
    if !takes_events(headers) {
        (request.progress_token, request.opens_links) = (None, request.opens_links && request.is_stateless);
    }
    Ok(request)
}

/// A name that cannot go in a header as it is comes in base64.
fn is_name(header: &str, name: &str) -> bool {
    match header.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => STANDARD.decode(encoded).is_ok_and(|decoded| decoded == name.as_bytes()),
        None => header == name,
    }
}

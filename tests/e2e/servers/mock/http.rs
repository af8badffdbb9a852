//! The mock on Streamable HTTP. Each connection carries one request.

use std::io::{BufReader, sink};
use std::net::TcpStream;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::protocol::{Outcome, error, is_request};
use super::{Peer, Shared, Wire};
use crate::support::mock::Request;

const SESSION: &str = "mcp-session-id";

pub(super) fn serve(shared: &Arc<Shared>, socket: &TcpStream) {
    let mut reader = BufReader::new(socket);
    let Some(request) = Request::read(&mut reader) else { return };
    let (message, dialect) = (request.json(), shared.dialect);
    if request.method == "POST" && message.is_null() {
        // The client ended while it was sending.
        return;
    }
    let is_stream = request.method == "GET" || message["method"] == "subscriptions/listen";
    let events = is_stream || matches!(dialect.0, Wire::Http { events: true, .. });
    let peer =
        Peer { socket: Arc::new(socket.try_clone().unwrap().into()), wire: Wire::Http { events, sessions: false } };
    let head = |status: u16, more: &str| format!("HTTP/1.1 {status} Mock\r\nconnection: close\r\n{more}\r\n");
    let whole = |status, more: &str, body: &str| {
        let more = format!("{more}content-type: application/json\r\ncontent-length: {}\r\n", body.len());
        peer.write(&(head(status, &more) + body));
    };
    if let Some((status, body)) = refusal(shared, &request, &message) {
        return whole(status, "", &body);
    }
    // Priming events, which have no data, and comments come before the first message.
    let stream = |more: &str| {
        peer.write(&(head(200, &format!("{more}content-type: text/event-stream\r\n")) + ": hello\n\nid: 1\ndata:\n\n"));
    };
    match request.method.as_str() {
        "GET" if dialect.has_sessions() => {
            let mut state = shared.state.lock();
            stream("");
            state.listeners.push((peer.clone(), json!({})));
            drop(state);
            _ = std::io::copy(&mut reader, &mut sink());
            return;
        }
        "DELETE" if dialect.has_sessions() => {
            shared.state.lock().sessions.remove(request.header(SESSION).unwrap());
            return whole(200, "", "");
        }
        "POST" => shared.record(&message),
        _ => return whole(405, "", ""),
    }
    if !is_request(&message) {
        return whole(202, "", "");
    }
    let mut session = String::new();
    if dialect.has_sessions() && message["method"] == "initialize" {
        let id = format!("session-{}", fastrand::u64(..));
        session = format!("{SESSION}: {id}\r\n");
        shared.state.lock().sessions.insert(id);
    }
    if events {
        stream(&session);
    }
    match shared.answer(&message, &peer) {
        Outcome::Response(response) if events => peer.send(response),
        // Servers may lay their JSON out on several lines.
        Outcome::Response(response) => whole(200, &session, &response.replacen(r#"":{"#, "\":{\r\n", 1)),
        Outcome::Crash => {}
        Outcome::Silence => {
            _ = std::io::copy(&mut reader, &mut sink());
            shared.state.lock().hung_up.push(message["id"].clone());
        }
    }
}

/// The status and the body with which the transport turns a request away. It also checks the headers.
fn refusal(shared: &Shared, request: &Request, message: &Value) -> Option<(u16, String)> {
    let (dialect, accept) = (shared.dialect, request.header("accept").unwrap_or_default());
    let token = shared.state.lock().token.clone();
    if token.is_some_and(|token| request.header("authorization") != Some(&format!("Bearer {token}"))) {
        return Some((401, String::new()));
    }
    if request.method == "POST" {
        let accepts_both = accept.contains("application/json") && accept.contains("text/event-stream");
        shared.require(accepts_both, "a POST accepts JSON and events", message);
        shared.require(request.header("content-type") == Some("application/json"), "a POST is JSON", message);
    }
    if message["method"] == "initialize" {
        shared.require(request.header(SESSION).is_none(), "a handshake has no session", message);
        return dialect.1.is_stateless().then(|| (400, error(&message["id"], -32020, "Mcp-Method is missing")));
    }
    let has_revision = request.header("mcp-protocol-version") == Some(dialect.1.date());
    shared.require(has_revision, "a request has the agreed revision", message);
    shared.require(request.header(SESSION).is_some() == dialect.has_sessions(), "a session's id is sent", message);
    if dialect.1.is_stateless() {
        let (params, header) = (&message["params"], |name| request.header(name).map(decoded));
        let mirrored = [
            ("mcp-method", &message["method"]),
            ("mcp-name", params.get("uri").unwrap_or(&params["name"])),
            ("mcp-param-note", &params["arguments"]["name"]),
        ];
        for (name, value) in mirrored {
            shared.require(header(name).as_deref() == value.as_str(), &format!("{name} matches the body"), message);
        }
    }
    let state = shared.state.lock();
    request.header(SESSION).filter(|id| !state.sessions.contains(*id)).map(|_| match state.bad_session_is_400 {
        true => (400, error(&message["id"], -32000, "Bad Request: No valid session ID provided")),
        false => (404, String::new()),
    })
}

fn decoded(value: &str) -> String {
    let encoded = value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?="));
    encoded.map_or_else(|| value.into(), |it| String::from_utf8(STANDARD.decode(it).unwrap()).unwrap())
}

//! One message takes a small multiple of its size, or is refused.

use serde_json::{Value, json};

use super::{Setup, grows_less_than};
use crate::support::{EntryPoint, Home, assert_mentions};

/// An array of about this many bytes, which takes a hundred times as much memory once parsed.
fn small_objects(bytes: usize) -> String {
    format!("[{}0]", r#"{"a":0},"#.repeat(bytes / 8))
}

/// Sends each message on stdio and over HTTP, in little memory, and checks its response.
fn exchange(messages: &[String], check: impl Fn(&Value)) {
    let setup = Setup::start(Home::new(), 1024);
    let client = setup.home.client();
    for (id, message) in (100..).zip(messages) {
        let message = message.replace("ID", &id.to_string());
        check(&grows_less_than(64, client.pid(), || {
            client.send_line(&message);
            client.response(id)
        }));
        let response = grows_less_than(64, setup.server.pid(), || setup.post(&message).receive().messages().remove(0));
        assert_eq!(response["id"], id);
        check(&response);
    }
    client.call("pawl_status", json!({})).is("ok");
}

#[test]
fn a_large_envelope_is_refused_by_its_id() {
    let mut messages = Vec::new();
    for junk in [small_objects(3 << 20), small_objects(900 << 10)] {
        for (method, params) in [
            ("ping", format!(r#"{{"_meta":{{"junk":{junk}}}}}"#)),
            ("tools/call", format!(r#"{{"name":"pawl_status","arguments":{{}},"_meta":{{"junk":{junk}}}}}"#)),
            ("initialize", format!(r#"{{"capabilities":{{"experimental":{{"a":{{"b":{junk}}}}}}}}}"#)),
        ] {
            messages.push(format!(r#"{{"jsonrpc":"2.0","method":"{method}","params":{params},"id":ID}}"#));
        }
    }
    exchange(&messages, |response| {
        assert_eq!(response["error"]["code"], -32600);
        assert_mentions(response["error"]["message"].as_str().unwrap(), &["1 MiB", "4096 values"]);
    });
}

#[test]
fn arguments_with_too_many_values_are_invalid_with_or_without_rmcp() {
    let junk = small_objects(900 << 10);
    let messages = ["", r#""requestState":"x","#].map(|unusual| {
        let params = format!(r#"{{"name":"pawl_status",{unusual}"arguments":{{"plan_id":{junk}}}}}"#);
        format!(r#"{{"jsonrpc":"2.0","id":ID,"method":"tools/call","params":{params}}}"#)
    });
    exchange(&messages, |response| {
        let answer = &response["result"]["structuredContent"];
        assert_eq!(answer["status"], "invalid");
        assert_mentions(answer["message"].as_str().unwrap(), &["100000 values"]);
    });
}

#[test]
fn an_id_that_is_a_large_tree_is_not_built() {
    let setup = Setup::start(Home::new(), 1024);
    let message = format!(r#"{{"jsonrpc":"2.0","method":"ping","id":{}}}"#, small_objects(3 << 20));
    grows_less_than(64, setup.server.pid(), || setup.post(&message).receive()).is(400);
}

//! A number in a call's arguments reaches the plan exactly, or the call is invalid, at every entry point.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Answer, Home, Revision, fixture};

/// A write that takes any integer from zero up.
const TOOL: &str = "rogue_sleeps_between_effects";

/// Makes a call whose arguments are exactly this text: from the shell, and on stdio and HTTP both directly and
/// through rmcp.
fn caller() -> impl Fn(&str) -> Vec<Answer> {
    let home = Home::new();
    fs::create_dir(home.join("data")).unwrap();
    home.write_config("");
    home.add_plugin("rogue", &fixture("rogue"), "dirs = { data = \"data\" }");
    let bearer = format!("Bearer {}", home.add_user("bot", "agent"));
    let (client, server, next_id) = (home.client(), home.server(), std::cell::Cell::new(100));
    move |arguments| {
        let mut answers = vec![Answer(home.pawl(&["call", TOOL, arguments, "--json"]).json())];
        for unusual in ["", r#""requestState":"x","#] {
            let id = next_id.replace(next_id.get() + 1);
            let params = format!(r#"{{"name":"{TOOL}",{unusual}"arguments":{arguments}}}"#);
            let message = format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#);
            client.send_line(&message);
            answers.push(client.answer(id));
            let headers = [
                ("authorization", &*bearer),
                ("accept", "application/json, text/event-stream"),
                ("content-type", "application/json"),
                ("mcp-protocol-version", Revision::November2025.date()),
            ];
            let mut response: Value = server.request("POST /mcp", &headers, &message).is(200).messages().remove(0);
            answers.push(Answer::from_result(response["result"].take()));
        }
        answers
    }
}

#[test]
fn a_number_that_would_be_rounded_is_invalid_and_is_not_quoted() {
    let call = caller();
    for number in ["18446744073709551617", "9007199254740993.0", "1.00000000000000000001", "1e-400", "1e400"] {
        for answer in call(&format!(r#"{{"milliseconds":{number}}}"#)) {
            let answer = answer.is("invalid").says("would be rounded").says("or a string");
            assert!(!answer.to_string().contains(number));
        }
    }
}

#[test]
fn neighbouring_large_integers_make_different_plans() {
    let call = caller();
    let [these, those] = [u64::MAX, u64::MAX - 1].map(|number| call(&json!({"milliseconds": number}).to_string()));
    for (this, that) in these.into_iter().zip(those) {
        assert_ne!(this.is("planned")["plan"]["digest"], that.is("planned")["plan"]["digest"]);
    }
}

#[test]
fn a_number_cannot_be_passed_inside_the_key_that_the_parser_reserves() {
    let arguments = r#"{"limit":{"$serde_json::private::RawValue":"1.00000000000000000001"}}"#;
    Answer(Home::new().pawl(&["call", "secrets_list", arguments, "--json"]).json()).is("invalid").says("reserved");
}

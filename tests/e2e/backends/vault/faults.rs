//! Faults that a real Vault cannot be made to show, from a mock.

use serde_json::json;

use super::mock::{self, absent, metadata, mounted, no_content, present, writable, writes};
use super::{LIST, METADATA, REMOVE, SOFT_DELETE, UNDELETE, at};
use crate::support::mock::{HttpMock, Request, Response};
use crate::support::{Answer, EntryPoint};

/// Takes a write to its outcome, and checks that asking again leaves it sent once.
#[track_caller]
fn outcome(vault: &HttpMock, tool: &str) -> Answer {
    let home = mock::home(&vault.url, "");
    let client = home.client();
    let plan = home.approved(&client, tool, at("db"));
    assert!(writes(vault).is_empty());
    let answer = client.redeem(&plan);
    client.confirm(&plan).is(answer.status());
    assert_eq!(writes(vault).len(), 1);
    answer
}

fn sealed(_: &Request) -> Response {
    Response::json(503, json!({"errors": ["Vault is sealed"]}))
}

#[test]
fn a_204_that_did_nothing_is_a_failure() {
    for tool in [REMOVE, SOFT_DELETE] {
        outcome(&writable(|_| no_content(), present), tool).is("failed").says("does not show the change");
    }
}

#[test]
fn a_lost_reply_is_settled_by_reading() {
    outcome(&writable(|_| Response::hang_up(), |_| absent()), REMOVE).is("executed").changed(true);
}

#[test]
fn a_lost_reply_is_unknown_while_the_secret_is_still_there() {
    outcome(&writable(|_| Response::hang_up(), present), REMOVE).is("unknown").says("dropped the connection");
}

#[test]
fn a_write_that_cannot_be_read_back_is_unknown() {
    outcome(&writable(|_| no_content(), sealed), REMOVE).is("unknown").says("sealed");
    let unmounted = |_: &Request| Response::json(404, json!({"errors": ["no handler for route"]}));
    outcome(&writable(|_| no_content(), unmounted), REMOVE).is("unknown").says("no handler");
}

#[test]
fn a_write_that_vault_turns_down_changed_nothing() {
    let limited = |_: &Request| Response::json(429, json!({"errors": ["rate limit quota exceeded"]}));
    outcome(&writable(limited, present), REMOVE).is("failed").changed(false).says("rate limit");
    let expired = |_: &Request| Response::json(403, json!({"errors": ["permission denied", "invalid token"]}));
    outcome(&writable(expired, present), SOFT_DELETE).is("failed").changed(false).says("unauthorized");
}

#[test]
fn vaults_own_error_is_a_failure_and_a_gateways_is_unknown() {
    outcome(&writable(sealed, sealed), REMOVE).is("failed").changed(json!(null)).says("sealed");
    outcome(&writable(|_| Response::Plain(504, String::new()), present), REMOVE).is("unknown");
}

#[test]
fn a_sealed_vault_is_named_as_such() {
    let vault = HttpMock::start(None, sealed);
    mock::home(&vault.url, "").client().call(REMOVE, at("db")).is("failed").says("unavailable").says("sealed");
}

#[test]
fn nonsense_is_never_taken_for_absence_and_never_quoted() {
    let respond = |request: &Request| {
        let mut secret = metadata();
        match request.path().trim_end_matches('/').rsplit('/').next().unwrap() {
            "proxy" => return Response::Plain(404, "<h1>Not Found</h1>".into()),
            "bare" => return Response::json(404, json!({})),
            "empty" => return no_content(),
            "value" => secret["data"]["current_version"] = "hunter2".into(),
            _ => secret["data"]["versions"]["1"]["deletion_time"] = "hunter2".into(),
        }
        Response::json(200, secret)
    };
    let vault = HttpMock::start(None, mounted(respond));
    let home = mock::home(&vault.url, "");
    let client = home.client();
    let cases = [("proxy", "404"), ("bare", "404"), ("empty", "nonsense"), ("value", "nonsense"), ("time", "nonsense")];
    for (path, problem) in cases {
        for tool in [LIST, METADATA, REMOVE, SOFT_DELETE] {
            client.call(tool, at(path)).is("failed").says(problem);
        }
    }
    assert!(!client.stdout().contains("hunter2"));
}

#[test]
fn a_deletion_is_past_or_scheduled_by_vaults_clock() {
    let respond = |request: &Request| {
        let mut secret = metadata();
        let time = if request.path().ends_with("past") { "2024-05-01T12:00:00.9Z" } else { "2024-05-01T12:00:05Z" };
        secret["data"]["versions"]["1"]["deletion_time"] = time.into();
        Response::Raw(format!("HTTP/1.0 200 OK\r\ndate: Wed, 01 May 2024 12:00:00 GMT\r\n\r\n{secret}"))
    };
    let vault = HttpMock::start(None, mounted(respond));
    let home = mock::home(&vault.url, "");
    let client = home.client();
    client.call(SOFT_DELETE, at("past")).is("noop");
    client.call(UNDELETE, at("scheduled")).is("noop");
}

#[test]
fn arguments_that_could_name_something_else_reach_no_server() {
    let vault = HttpMock::start(None, mounted(present));
    let home = mock::home(&vault.url, "");
    let client = home.client();
    for path in ["../data/db", "a/./b", "a//b", "/db", "a\nb"] {
        for tool in [LIST, METADATA, REMOVE, SOFT_DELETE, UNDELETE] {
            client.call(tool, at(path)).is("invalid");
        }
    }
    for arguments in [at(""), at("db/"), json!({"path": "db", "versions": []}), json!({"path": "db", "version": 1})] {
        client.call(SOFT_DELETE, arguments).is("invalid");
    }
    assert!(vault.take_lines().is_empty());
}

//! A guard sees a reply as it is, and a secret argument in that reply still gets no further than the plugin.

use std::fs;

use serde_json::{Value, json};

use super::RogueServer;
use crate::support::mock::{HttpMock, Response};
use crate::support::{EntryPoint, assert_mentions};

const TOOL: &str = "repeats_reply";
const SECRET: &str = "correct-horse-battery";

fn serving(thing: Value) -> (HttpMock, RogueServer) {
    let target = HttpMock::start(None, move |_| Response::json(200, thing.clone()));
    let rogue = RogueServer::with(&format!("url = {:?}", target.url));
    (target, rogue)
}

fn showing_the_secret(repeat: &str) -> (HttpMock, RogueServer) {
    serving(json!({"old": SECRET, "repeat": repeat}))
}

fn written(target: &HttpMock) -> Vec<Value> {
    target.take_requests().iter().filter(|request| request.method != "GET").map(|request| request.json()).collect()
}

#[track_caller]
fn assert_kept_nowhere(rogue: &RogueServer, secret: &str) {
    rogue.client.close();
    assert_mentions(&rogue.client.stderr(), &["logged", "printed", "[redacted]"]);
    let store = ["pawl.db", "pawl.db-wal"].map(|name| fs::read(rogue.home.join(name)).unwrap_or_default()).concat();
    let store = String::from_utf8_lossy(&store).into_owned();
    for text in [rogue.client.stdout(), rogue.client.stderr(), json!(rogue.home.audit()).to_string(), store] {
        assert!(!text.contains(secret), "{text}");
    }
}

#[test]
fn a_guard_holds_when_the_secret_is_the_name_of_its_field() {
    let (target, rogue) = serving(json!({"protected": true}));
    rogue.call(TOOL, json!({"secret": "protected"})).is("refused").says(r#"it is guarded: {"[redacted]":true}"#);
    assert!(written(&target).is_empty());
    rogue.client.close();
    assert!(!rogue.client.stderr().contains("protected"));
}

#[test]
fn a_secret_that_the_plugin_has_seen_is_redacted_from_its_answer() {
    for (repeat, status) in [("no-op", "noop"), ("error", "failed"), ("panic", "failed")] {
        let (_target, rogue) = showing_the_secret(repeat);
        rogue.call(TOOL, json!({"secret": SECRET})).is(status).says("[redacted]");
        assert_kept_nowhere(&rogue, SECRET);
    }
}

#[test]
fn a_secret_is_redacted_from_a_quoted_reply_however_the_target_escaped_it() {
    let body = r#"{"protected": true, "old": "a\u0026b\/Zq81Lm"}"#;
    let target = HttpMock::start(None, |_| Response::Plain(200, body.into()));
    let rogue = RogueServer::with(&format!("url = {:?}", target.url));
    rogue.call(TOOL, json!({"secret": "a&b/Zq81Lm"})).is("refused").says(r#""old": "[redacted]""#);
    assert_kept_nowhere(&rogue, "Zq81Lm");
}

#[test]
fn a_plan_that_would_hold_the_secret_is_not_made() {
    for repeat in ["summary", "change", "effect"] {
        let (_target, rogue) = showing_the_secret(repeat);
        rogue.call(TOOL, json!({"secret": SECRET})).is("failed").says("would reveal it");
        assert_kept_nowhere(&rogue, SECRET);
    }
}

#[test]
fn notes_results_and_reads_after_the_last_effect_are_redacted() {
    let (target, rogue) = showing_the_secret("notes");
    let plan = rogue.approved(TOOL, json!({"secret": SECRET}));
    let output = rogue.client.redeem(&plan).is("executed")["output"].clone();
    let after: String = output["after_reversed"].as_str().unwrap().chars().rev().collect();
    for text in [plan.preview["notes"].to_string(), output["before"].to_string(), after] {
        assert_mentions(&text, &["[redacted]"]);
    }
    assert_eq!(written(&target), [SECRET]);
    assert_kept_nowhere(&rogue, SECRET);
}

#[test]
fn an_inverse_that_would_hold_the_secret_is_not_recorded() {
    let (_target, rogue) = showing_the_secret("inverse");
    rogue.client.redeem(&rogue.approved(TOOL, json!({"secret": SECRET}))).is("executed");
    assert_eq!(rogue.home.records("executed")[0].get("inverse"), None);
    assert_kept_nowhere(&rogue, SECRET);
}

#[test]
fn redaction_leaves_the_rest_of_a_reply_as_it_was() {
    let body = r#"{"z": 18446744073709551617, "path": "C:\\\u00e9", "old": "?"}"#;
    for (held, shown) in [("other", "other"), (SECRET, "[redacted]")] {
        let target = HttpMock::start(None, move |_| Response::Plain(200, body.replace('?', held)));
        let rogue = RogueServer::with(&format!("url = {:?}", target.url));
        let answer = rogue.client.redeem(&rogue.approved(TOOL, json!({"secret": SECRET}))).is("executed");
        let after: String = answer["output"]["after_reversed"].as_str().unwrap().chars().rev().collect();
        assert_eq!(after, body.replace('?', shown));
    }
}

//! A server's writes: previewed by recipes, sent once, and judged by the reply.

use serde_json::{Value, json};

use super::mock::{Act, Dialect, Mock, text};
use super::{DELETE, GET, PUT, add, configure, guarded, note, noted, read};
use crate::support::{EntryPoint, Home, assert_mentions};

#[test]
fn the_example_recipe_goes_from_plan_to_execution_on_every_kind_of_server() {
    for dialect in Dialect::all() {
        let (home, mock) = guarded(dialect);
        let client = home.client();
        client.call(DELETE, note("absent")).is("noop");
        let plan = client.request(DELETE, note("a"));
        assert_eq!(plan.preview["changes"][0]["resource"], "note/a");
        assert_eq!(plan.preview["changes"][0]["before"], "first");
        assert_mentions(&plan.preview["notes"].to_string(), &["would delete_note one of 1 notes"]);
        home.approve(&plan).ok();
        let dry_runs = mock.calls("delete_note").len();
        assert!(mock.writes().is_empty());

        let answer = client.redeem(&plan).is("executed").changed(true);
        assert_eq!(answer["output"]["content"], text("deleted", false)["content"]);
        assert_eq!(client.confirm(&plan).is("executed")["replayed"], true);
        assert_eq!(mock.calls("delete_note")[dry_runs..], [json!({"name": "a", "dry_run": true}), note("a")]);
        assert_eq!(mock.note("a"), None);
    }
}

#[test]
fn a_recipe_whose_inverse_could_not_work_fails_before_anyone_is_asked() {
    let (home, mock) = guarded(Dialect::STDIO);
    mock.on("get_note", |_, _| Act::Result(r#"{"content": [], "structuredContent": {"text": "first"}}"#.into()));
    home.client().call(PUT, noted("a", "second")).is("failed").changed(false).says("`at`");
    assert!(mock.writes().is_empty());
}

#[test]
fn a_plan_goes_stale_when_its_read_or_its_dry_run_says_something_else() {
    let (home, mock) = guarded(Dialect::STDIO);
    let client = home.client();
    for changed in ["a", "another"] {
        let plan = home.approved(&client, DELETE, note("a"));
        mock.put_note(changed, "edited");
        client.confirm(&plan).is("stale");
    }
    assert!(mock.writes().is_empty());
}

#[test]
fn a_read_or_a_dry_run_that_fails_in_another_way_makes_no_plan() {
    let (home, mock) = guarded(Dialect::STDIO);
    let client = home.client();
    mock.on("get_note", |_, _| Act::Result(text("permission denied", true).to_string()));
    client.call(DELETE, note("a")).is("failed").says("permission denied");
    mock.on("get_note", |_, _| Act::Error(-32603, "out of memory"));
    client.call(DELETE, note("a")).is("failed").says("out of memory");
    mock.on("archive", |_, _| Act::Result(text("the archive is full", true).to_string()));
    client.call("notes_archive", note("a")).is("refused").says("the archive is full");
    assert!(home.records("planned").is_empty() && mock.writes().is_empty());
}

#[test]
fn each_plan_says_what_its_preview_rests_on() {
    let (home, mock) = guarded(Dialect::STDIO);
    let client = home.client();
    for (tool, arguments, evidence, words) in [
        (PUT, noted("a", "second"), "live_state", "live state"),
        ("notes_archive", note("a"), "dry_run", "own dry run"),
        ("notes_reboot", json!({}), "arguments", "nothing was previewed"),
    ] {
        let plan = client.request(tool, arguments);
        assert_eq!(plan.preview["evidence"], evidence);
        assert_mentions(&home.pawl(&["approvals"]).ok().stdout, &[words]);
        home.deny(&plan).ok();
    }
    assert!(mock.writes().is_empty());
    assert_eq!(home.planned_removal(&client, "KEY").preview["evidence"], "live_state");
}

#[test]
fn unlisted_arguments_and_the_dry_run_flag_are_invalid() {
    let (home, mock) = guarded(Dialect::STDIO);
    let client = home.client();
    let listed = client.tools().into_iter().find(|tool| tool["name"] == DELETE).unwrap();
    assert!(!listed["inputSchema"].to_string().contains("dry_run"), "{listed:#}");
    for (extra, value) in [("force", true), ("dry_run", false), ("dry_run", true), ("dryRun", true)] {
        client.call(DELETE, json!({"name": "a", extra: value})).is("invalid").says(extra);
    }
    client.call("notes_reboot", json!({"now": true})).is("invalid");
    client.call(DELETE, json!({})).is("invalid");
    assert!(mock.received("tools/call").is_empty());
}

#[test]
fn a_dry_run_flag_that_the_schema_requires_is_turned_off_for_the_write() {
    let mock = Mock::start(Dialect::STDIO);
    mock.redefine("archive", |tool| tool["inputSchema"]["required"] = json!(["name", "dry_run"]));
    mock.redefine("delete_note", |tool| tool["inputSchema"]["properties"]["dry_run"]["default"] = true.into());
    let (home, mock) = super::guard(mock, &[]);
    let client = home.client();
    for tool in ["archive", "delete_note"] {
        client.redeem(&home.approved(&client, &format!("notes_{tool}"), note("a"))).is("executed");
        assert_eq!(mock.calls(tool).pop().unwrap(), json!({"name": "a", "dry_run": false}));
    }
    assert_eq!(mock.writes(), ["archive", "delete_note"]);
}

#[test]
fn only_a_high_risk_write_needs_a_reason_and_a_person() {
    let (home, mock) = guarded(Dialect::STDIO);
    let plan = home.request("notes_archive", note("a"));
    assert_eq!((&plan.preview["risk"], &plan.preview["reversible"]), (&json!("medium"), &json!(false)));
    home.pawl_as(&home.admin, &["approve", &plan.id]).ok();
    home.redeem(&plan).is("executed");

    home.append_config("[[rules]]\ntools = ['notes_*']\napprovals = 0");
    home.redeem(&home.plan("notes_archive", note("b"))).is("executed");
    let plan = home.request("notes_reboot", json!({}));
    assert_mentions(&home.pawl_as(&home.admin, &["approve", &plan.id]).refused().text(), &["reason"]);
    assert_eq!(mock.writes(), ["archive", "archive"]);
    home.approve(&plan).ok();
    home.redeem(&plan).is("executed");
    assert_eq!(mock.calls("reboot"), [json!({})]);
}

#[test]
fn an_error_from_the_server_fails_the_plan() {
    let (home, mock) = guarded(Dialect::STATELESS_HTTP);
    let client = home.client();
    let outcome = |act: fn() -> Act| {
        mock.on("reboot", move |_, _| act());
        client.redeem(&home.approved(&client, "notes_reboot", json!({}))).is("failed")
    };
    let failed = outcome(|| Act::Result(text("the disk is full", true).to_string())).says("the disk is full");
    assert_eq!(failed.changed(Value::Null)["output"]["isError"], true);
    outcome(|| Act::Error(-32603, "it broke")).says("it broke").changed(Value::Null);
    outcome(|| Act::Error(-32601, "no such method")).changed(false);
    outcome(|| Act::Result(r#"{"resultType":"input_required","requestState":"x"}"#.into())).says("input_required");
    assert_eq!(mock.writes().len(), 4);
}

#[test]
fn a_lost_reply_is_unknown_and_the_write_is_never_sent_again() {
    for dialect in [Dialect::STDIO, Dialect::SESSIONS, Dialect::PLAIN_HTTP, Dialect::STATELESS_HTTP] {
        let (home, mock) = guarded(dialect);
        mock.on("put_note", |_, _| Act::LoseReply);
        let client = home.client();
        let plan = home.approved(&client, PUT, noted("a", "second"));
        client.redeem(&plan).is("unknown").changed(Value::Null);
        assert_eq!(read(&client, GET, note("a")), "second");
        client.confirm(&plan).is("unknown");
        home.confirm(&plan).is("unknown");
        assert_eq!(mock.writes(), ["put_note"]);
    }
}

#[test]
fn a_write_that_is_never_answered_is_unknown_at_its_limit() {
    let (home, mock) = guarded(Dialect::STDIO);
    configure(&home, "limits.execute = '5s'");
    mock.on("reboot", |_, _| Act::Silence);
    let client = home.client();
    client.redeem(&home.approved(&client, "notes_reboot", json!({}))).is("unknown");
    assert_eq!(mock.writes(), ["reboot"]);
}

#[test]
fn with_no_recipes_a_write_is_still_sent_only_once_approved() {
    let (home, mock) = (Home::new(), Mock::start(Dialect::PLAIN_HTTP));
    add(&home, "notes", &mock, &[]).ok();
    let plan = home.request(DELETE, note("a"));
    assert!(mock.received("tools/call").is_empty());
    home.approve(&plan).ok();
    home.redeem(&plan).is("executed");
    assert_eq!(mock.calls("delete_note"), [note("a")]);
}

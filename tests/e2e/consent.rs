//! Identical calls share one plan, one request and one execution, and nothing runs without another user's approval.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::support::{ADD, EntryPoint, Home, Plan, REMOVE, Revision, named, valued};

fn assert_full_sequence(home: &Home, entry_point: &impl EntryPoint) {
    home.put_secret("KEY");
    let planned = entry_point.call(REMOVE, named("KEY")).is("planned").changed(false);
    assert!(planned["next"].as_str().unwrap().contains("confirm_token"));
    assert!(home.approvals().is_empty(), "a preview prompts no one");

    let plan = entry_point.plan(REMOVE, named("KEY"));
    let requested = entry_point.confirm(&plan).is("awaiting_approval").changed(false);
    assert_eq!(requested["approval"]["needed"], 1);
    assert_eq!(requested["approval"]["given"], 0);

    assert_eq!(home.approve(&plan).ok().json(), json!([{"id": plan.id, "status": "approved"}]));
    assert!(home.has_secret("KEY"), "approving runs nothing");

    let executed = entry_point.redeem(&plan).is("executed").changed(true);
    assert_eq!(executed["output"]["removed"], true);
    assert_eq!(executed["plan"]["digest"], plan.preview["digest"]);
    assert_eq!(executed["plan"]["effects"][0]["status"], "answered");
    assert!(!home.has_secret("KEY"));
}

#[test]
fn a_write_takes_plan_request_approval_and_a_fresh_call_in_every_revision() {
    let home = Home::new();
    for revision in Revision::ALL {
        assert_full_sequence(&home, &home.client_speaking(revision));
    }
}

#[test]
fn the_command_line_takes_the_same_steps() {
    let home = Home::new();
    assert_full_sequence(&home, &home);
}

#[test]
fn a_call_that_waited_for_the_approval_runs_nothing() {
    let home = Home::new();
    home.set_lifetime("wait", "10m");
    let client = home.client();
    let plan = home.requested_removal(&client, "KEY");
    let waiting = client.send_waiting(&plan);
    home.approve(&plan).ok();
    client.answer(waiting).is("approved").changed(false);
    client.close();
    assert!(home.has_secret("KEY"));
}

#[test]
fn a_denial_reaches_the_waiting_call_with_its_reason_and_is_final() {
    let home = Home::new();
    let client = home.client();
    let plan = home.requested_removal(&client, "KEY");
    let waiting = client.send_waiting(&plan);
    home.deny(&plan).ok();
    client.answer(waiting).is("denied").changed(false).says("as discussed");
    home.approve(&plan).refused();
    client.confirm(&plan).is("denied");
    assert!(home.has_secret("KEY"));
}

#[test]
fn a_wait_that_times_out_approves_nothing_and_is_not_recorded() {
    let home = Home::new();
    home.set_lifetime("wait", "100ms");
    let client = home.client();
    let plan = home.requested_removal(&client, "KEY");
    let before = home.audit();
    for _ in 0..3 {
        client.confirm(&plan).is("awaiting_approval");
    }
    client.close();
    assert_eq!(home.audit(), before);
    assert!(home.has_secret("KEY"));
}

#[test]
fn repeats_join_the_open_plan() {
    let home = Home::new();
    home.set_lifetime("wait", "100ms");
    let client = home.client();
    let plan = home.planned_removal(&client, "KEY");
    let repeat = |status| {
        let answer = client.call(REMOVE, named("KEY")).is(status);
        assert_eq!(answer["plan"]["id"], plan.id);
        Plan { token: answer["token"].as_str().unwrap().to_owned(), ..plan.clone() }
    };
    client.confirm(&repeat("planned")).is("awaiting_approval");
    client.confirm(&repeat("awaiting_approval")).is("awaiting_approval");
    assert_eq!(home.approvals().len(), 1);
    home.approve(&plan).ok();
    let last = repeat("approved");
    assert!(home.has_secret("KEY"), "a call without a token only plans");

    client.redeem(&last).is("executed");
    assert_eq!(home.records("requested").len(), 1);
    assert_eq!(home.records("running").len(), 1);
    assert!(!home.has_secret("KEY"));
}

#[test]
fn pipelined_repeats_make_one_plan_one_request_and_one_write() {
    let home = Home::new();
    home.set_lifetime("wait", "100ms");
    home.put_secret("KEY");
    let client = home.client();
    let burst = |arguments: Value| {
        let ids: Vec<_> = (0..8).map(|_| client.send_call(REMOVE, arguments.clone())).collect();
        ids.into_iter().map(|id| client.answer(id)).collect::<Vec<_>>()
    };
    let previews = burst(named("KEY"));
    let plan = client.plan(REMOVE, named("KEY"));
    assert!(previews.iter().all(|answer| answer["plan"]["id"] == plan.id), "{previews:#?}");
    for answer in burst(plan.confirming()) {
        answer.is("awaiting_approval");
    }
    home.approve(&plan).ok();
    burst(plan.confirming());
    client.redeem(&plan).is("executed");
    assert_eq!(home.records("requested").len(), 1);
    assert_eq!(home.records("running").len(), 1);
    assert!(!home.has_secret("KEY"));
}

#[test]
fn a_spent_token_replays_the_outcome_and_writes_nothing() {
    let home = Home::new();
    let client = home.client();
    let plan = home.approved_removal(&client, "KEY");
    let first = client.redeem(&plan).is("executed");
    assert_ne!(first["replayed"], true);

    home.put_secret("KEY");
    for again in [client.confirm(&plan), home.confirm(&plan)] {
        assert_eq!(again["replayed"], true);
        assert_eq!(again.is("executed").changed(true)["output"], first["output"]);
    }
    assert!(home.has_secret("KEY"));
    assert_ne!(client.plan(REMOVE, named("KEY")).id, plan.id, "a new intent needs a new plan");
}

#[test]
fn an_approval_cannot_be_spent_on_other_arguments_or_another_tool() {
    let home = Home::new();
    let client = home.client();
    let plan = home.approved_removal(&client, "KEY");
    home.put_secret("OTHER");
    fs::write(home.join("secrets/global/KEY"), "global").unwrap();
    for (tool, arguments) in [
        (REMOVE, named("OTHER")),
        (REMOVE, json!({"name": "KEY", "scope": "global"})),
        ("secrets_remove_many", json!({"names": ["KEY"], "scope": "workspace"})),
        (ADD, valued("NEW", "value")),
    ] {
        let swapped = Plan { tool: tool.to_owned(), arguments, ..plan.clone() };
        client.confirm(&swapped).is("refused").changed(false);
    }
    assert!(home.has_secret("KEY") && home.has_secret("OTHER") && !home.has_secret("NEW"));
    assert!(home.join("secrets/global/KEY").exists());
    client.redeem(&plan).is("executed");
}

#[test]
fn an_approval_cannot_be_spent_on_another_secret_value() {
    let home = Home::new();
    let client = home.client();
    let plan = home.approved(&client, ADD, valued("KEY", "approved"));
    client.confirm(&Plan { arguments: valued("KEY", "swapped"), ..plan }).is("refused");
    assert!(!home.has_secret("KEY"));
}

#[test]
fn only_the_issued_token_names_a_plan() {
    let (home, elsewhere) = (Home::new(), Home::new());
    let client = home.client();
    let plan = home.approved_removal(&client, "KEY");
    let mut altered = plan.token.clone();
    let last = altered.pop().unwrap();
    altered.push(if last == '2' { '3' } else { '2' });
    let foreign = elsewhere.approved_removal(&elsewhere, "KEY").token;
    for token in [altered, foreign, plan.id.clone(), "yes".to_owned(), home.admin.clone()] {
        client.confirm(&Plan { token, ..plan.clone() }).is("refused");
    }
    assert!(home.has_secret("KEY"));
}

fn collect_strings(value: &Value, into: &mut BTreeSet<String>) {
    match value {
        Value::String(text) => drop(into.insert(text.clone())),
        Value::Array(items) => items.iter().for_each(|item| collect_strings(item, into)),
        Value::Object(fields) => fields.values().for_each(|field| collect_strings(field, into)),
        _ => {}
    }
}

#[test]
fn a_client_that_echoes_every_value_to_every_tool_writes_nothing() {
    let home = Home::new();
    home.set_lifetime("wait", "10ms");
    let client = home.client();
    let plan = home.requested_removal(&client, "KEY");
    let mut received = BTreeSet::from([plan.token.clone()]);
    collect_strings(&client.confirm(&plan), &mut received);

    // Cancelling would end the plan, and make the rest prove nothing.
    for tool in client.tool_names().iter().filter(|tool| *tool != "pawl_cancel") {
        for value in &received {
            for arguments in [
                json!({"name": "KEY", "scope": "workspace", "confirm_token": value}),
                json!({"plan_id": plan.id, "confirm_token": value}),
                json!({"plan_id": value}),
            ] {
                client.call(tool, arguments);
            }
        }
    }
    for value in [&plan.token, &plan.id] {
        home.decide(value, "approve", &plan).refused();
    }
    client.confirm(&plan).is("awaiting_approval");
    assert!(home.has_secret("KEY"));
}

#[test]
fn a_plan_that_was_only_previewed_cannot_be_approved() {
    let home = Home::new();
    let plan = home.planned_removal(&home, "KEY");
    home.approve(&plan).refused();
    home.confirm(&plan).is("awaiting_approval");
    assert!(home.has_secret("KEY"));
}

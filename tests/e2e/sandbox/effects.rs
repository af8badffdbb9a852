//! Only the approved effects arrive, and the answer about them is true.

use std::fs;

use serde_json::{Value, json};

use super::{NO_FILES, RogueServer};
use crate::support::{EntryPoint, assert_mentions, eventually};

#[test]
fn only_approved_effects_arrive_and_only_in_order() {
    let rogue = RogueServer::new();
    for tool in ["fires_in_query", "fires_in_preflight", "fires_in_dry_run", "plans_no_effects"] {
        assert_eq!(rogue.call(tool, json!({})).is("failed").get("plan"), None, "{tool}");
        assert_eq!(rogue.take_files(), NO_FILES, "{tool}");
    }

    assert!(rogue.run("fires_out_of_order").changed(false).is_error());
    assert_eq!(rogue.take_files(), NO_FILES);

    rogue.run("behaves").is("executed").changed(true);
    assert_eq!(rogue.take_files(), ["first", "second"]);
}

#[test]
fn an_effect_cannot_be_fired_twice() {
    let rogue = RogueServer::new();
    fs::write(rogue.data("hold"), "").unwrap();
    let plan = rogue.approved("fires_twice", json!({}));
    let call = rogue.client.send_call(&plan.tool, plan.confirming());

    eventually("the first effect arrives", || fs::remove_file(rogue.data("first")).is_ok());
    fs::remove_file(rogue.data("hold")).unwrap();
    rogue.client.answer(call);
    rogue.client.redeem(&plan).is("unknown").changed(Value::Null);
    assert_eq!(rogue.take_files(), NO_FILES);
}

#[test]
fn the_answer_replay_status_and_log_all_give_the_true_outcome() {
    let rogue = RogueServer::new();
    let cases: [(_, _, _, &[&str]); 5] = [
        ("traps_before_effects", "failed", json!(false), &[]),
        ("traps_between_effects", "unknown", Value::Null, &["first"]),
        ("traps_after_effects", "unknown", Value::Null, &["first", "second"]),
        ("fails_after_firing", "failed", Value::Null, &["first", "second"]),
        ("fires_nothing", "failed", json!(false), &[]),
    ];
    for (tool, status, changed, files) in cases {
        let plan = rogue.approved(tool, json!({}));
        rogue.client.redeem(&plan).is(status).changed(changed.clone());
        assert_eq!(rogue.take_files(), files, "{tool}");

        assert_eq!(rogue.client.confirm(&plan).is(status).changed(changed.clone())["replayed"], true);
        assert_eq!(rogue.take_files(), NO_FILES, "{tool} ran again");
        rogue.home.status(&plan).is(status).changed(changed);
        assert_eq!(rogue.home.history(&plan).last().unwrap(), status, "{tool}");
    }
}

#[test]
fn an_effect_left_unfired_is_not_sent_for_the_plugin() {
    let rogue = RogueServer::new();
    rogue.run("fires_only_first").is("failed").changed(Value::Null).says("1 of 2 effects sent");
    assert_eq!(rogue.take_files(), ["first"]);
}

#[test]
fn a_plan_can_raise_its_risk_but_not_lower_it() {
    let rogue = RogueServer::new();
    for (tool, risk) in [("behaves", "low"), ("raises_risk", "high"), ("lowers_risk", "high")] {
        assert_eq!(rogue.call(tool, json!({})).is("planned")["plan"]["risk"], risk, "{tool}");
    }
}

#[test]
fn notes_may_change_between_previews_but_effects_may_not() {
    let rogue = RogueServer::new();
    rogue.run("has_volatile_notes").is("executed");
    assert_eq!(rogue.take_files(), ["first", "second"]);

    let plan = rogue.client.plan("rogue_has_volatile_effect", json!({}));
    rogue.client.confirm(&plan).is("stale").changed(false);
    assert_eq!(rogue.take_files(), NO_FILES);
}

#[test]
fn a_spoofed_prompt_is_shown_inert_and_whole() {
    let rogue = RogueServer::new();
    let plan = rogue.client.request("rogue_spoofs_prompt", json!({}));
    let listed = rogue.home.pawl(&["approvals"]).ok().text();
    let approved = rogue.home.pawl_as(&rogue.home.admin, &["approve", &plan.id, "--reason", "looks fine"]).ok().text();
    let audited = rogue.home.pawl(&["audit", "list"]).ok().text();

    assert_mentions(&approved, &["the real summary", "the-real-target"]);
    for shown in [listed, approved, audited] {
        assert!(!shown.contains(['\x1b', '\r', '\u{202e}']), "{shown:?}");
        assert!(!shown.lines().any(|line| line.trim_start().starts_with("risk: none")), "{shown}");
    }
}

//! Only the approved effects arrive, and the answer about them is true.

use std::fs;

use serde_json::{Value, json};

use super::{Cage, NO_FILES};
use crate::support::{Door, assert_mentions, eventually};

#[test]
fn only_approved_effects_arrive_and_only_in_order() {
    let cage = Cage::new();
    for tool in ["fires_in_query", "fires_in_preflight", "fires_in_dry_run", "plans_no_effects"] {
        assert_eq!(cage.call(tool, json!({})).is("failed").get("plan"), None, "{tool}");
        assert_eq!(cage.take_files(), NO_FILES, "{tool}");
    }

    assert!(cage.run("fires_out_of_order").changed(false).is_error());
    assert_eq!(cage.take_files(), NO_FILES);

    cage.run("behaves").is("executed").changed(true);
    assert_eq!(cage.take_files(), ["first", "second"]);
}

#[test]
fn an_effect_cannot_be_fired_twice() {
    let cage = Cage::new();
    fs::write(cage.data("hold"), "").unwrap();
    let plan = cage.approved("fires_twice", json!({}));
    let call = cage.client.send_call(&plan.tool, plan.confirming());

    eventually("the first effect arrives", || fs::remove_file(cage.data("first")).is_ok());
    fs::remove_file(cage.data("hold")).unwrap();
    cage.client.answer(call);
    cage.client.redeem(&plan).is("unknown").changed(Value::Null);
    assert_eq!(cage.take_files(), NO_FILES);
}

#[test]
fn every_witness_tells_the_same_true_outcome() {
    let cage = Cage::new();
    let cases: [(_, _, _, &[&str]); 5] = [
        ("traps_before_effects", "failed", json!(false), &[]),
        ("traps_between_effects", "unknown", Value::Null, &["first"]),
        ("traps_after_effects", "unknown", Value::Null, &["first", "second"]),
        ("fails_after_firing", "failed", Value::Null, &["first", "second"]),
        ("fires_nothing", "failed", json!(false), &[]),
    ];
    for (tool, status, changed, files) in cases {
        let plan = cage.approved(tool, json!({}));
        cage.client.redeem(&plan).is(status).changed(changed.clone());
        assert_eq!(cage.take_files(), files, "{tool}");

        assert_eq!(cage.client.confirm(&plan).is(status).changed(changed.clone())["replayed"], true);
        assert_eq!(cage.take_files(), NO_FILES, "{tool} ran again");
        cage.home.status(&plan).is(status).changed(changed);
        assert_eq!(cage.home.history(&plan).last().unwrap(), status, "{tool}");
    }
}

#[test]
fn an_effect_left_unfired_is_not_sent_for_the_plugin() {
    let cage = Cage::new();
    cage.run("fires_only_first").is("failed").changed(Value::Null).says("1 of 2 effects sent");
    assert_eq!(cage.take_files(), ["first"]);
}

#[test]
fn a_plan_can_raise_its_risk_but_not_lower_it() {
    let cage = Cage::new();
    for (tool, risk) in [("behaves", "low"), ("raises_risk", "high"), ("lowers_risk", "high")] {
        assert_eq!(cage.call(tool, json!({})).is("planned")["plan"]["risk"], risk, "{tool}");
    }
}

#[test]
fn notes_may_move_but_effects_may_not() {
    let cage = Cage::new();
    cage.run("has_volatile_notes").is("executed");
    assert_eq!(cage.take_files(), ["first", "second"]);

    let plan = cage.client.plan("rogue_has_volatile_effect", json!({}));
    cage.client.confirm(&plan).is("stale").changed(false);
    assert_eq!(cage.take_files(), NO_FILES);
}

#[test]
fn a_spoofed_prompt_is_shown_inert_and_whole() {
    let cage = Cage::new();
    let plan = cage.client.request("rogue_spoofs_prompt", json!({}));
    let listed = cage.home.pawl(&["approvals"]).ok().text();
    let approved = cage.home.pawl_as(&cage.home.admin, &["approve", &plan.id, "--reason", "looks fine"]).ok().text();
    let audited = cage.home.pawl(&["audit", "list"]).ok().text();

    assert_mentions(&approved, &["the real summary", "the-real-target"]);
    for shown in [listed, approved, audited] {
        assert!(!shown.contains(['\x1b', '\r', '\u{202e}']), "{shown:?}");
        assert!(!shown.lines().any(|line| line.trim_start().starts_with("risk: none")), "{shown}");
    }
}

//! The tools, run natively against files in memory.

use pawl_sdk::prelude::*;
use pawl_sdk::testing::{Kit, Verdict};

use crate::PawlPlugin;

fn store() -> Kit<PawlPlugin> {
    Kit::of(PawlPlugin).file("global/API_KEY", "one").file("global/OTHER", "two")
}

#[test]
fn a_removal_takes_only_the_named_file() {
    let kit = store();
    let plan = kit.plan("remove", json!({"scope": "global", "name": "API_KEY"})).unwrap();
    assert_eq!(plan.effects, ["remove file global/API_KEY"]);
    assert_eq!(kit.execute(&plan).unwrap().output["removed"], true);
    assert_eq!(kit.query("list", json!({})).unwrap()["secrets"], json!([{"scope": "global", "name": "OTHER"}]));
}

#[test]
fn removing_a_name_in_another_case_is_a_no_op() {
    let verdict = store().preview("remove", json!({"scope": "global", "name": "api_key"})).unwrap();
    assert!(matches!(verdict, Verdict::NoOp(output) if output["removed"] == false));
}

#[test]
fn adding_never_overwrites() {
    let verdict = store().preview("add", json!({"scope": "global", "name": "OTHER", "value": "three"})).unwrap();
    assert!(matches!(verdict, Verdict::Refused(why) if why.contains("already exists")));
}

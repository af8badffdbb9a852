//! The tools, run natively against scripted replies.

use pawl_sdk::prelude::*;
use pawl_sdk::testing::{Kit, Verdict};

use crate::PawlPlugin;

const QUERY: &str = "pool.snapshot.query";
const DELETE: &str = "pool.snapshot.delete";

fn monday() -> Value {
    json!({"id": "tank/data@monday"})
}

fn nas(holds: &str) -> Kit<PawlPlugin> {
    let one = json!({"rawvalue": "1"});
    let mut snapshot = monday();
    snapshot["properties"] =
        json!({"guid": one, "creation": one, "used": one, "referenced": one, "userrefs": {"rawvalue": holds}});
    Kit::of(PawlPlugin)
        .rpc("system.version_short", json!("25.10.1"))
        .rpc("pool.dataset.query", json!([]))
        .rpc(QUERY, json!([snapshot]))
        .rpc(DELETE, json!(true))
}

#[test]
fn a_deletion_is_neither_deferred_nor_recursive() {
    let kit = nas("0").after_effect().rpc(QUERY, json!([]));
    let plan = kit.plan("snapshot_delete", monday()).unwrap();
    assert_eq!(plan.effects, [r#"call pool.snapshot.delete ["tank/data@monday",{"defer":false,"recursive":false}]"#]);
    assert_eq!(kit.execute(&plan).unwrap().output["deleted"], true);
    assert_eq!(kit.fired(), plan.effects);
}

#[test]
fn a_held_snapshot_is_refused() {
    let verdict = nas("1").preview("snapshot_delete", monday()).unwrap();
    assert!(matches!(verdict, Verdict::Refused(why) if why.contains("is held")));
}

#[test]
fn a_lost_reply_is_settled_by_reading_back() {
    let delete = |kit: Kit<_>| kit.execute(&kit.plan("snapshot_delete", monday()).unwrap());
    assert!(matches!(delete(nas("0").lose(DELETE)), Err(Error::Unavailable(_))));
    assert_eq!(delete(nas("0").lose(DELETE).after_effect().rpc(QUERY, json!([]))).unwrap().output["deleted"], true);
}

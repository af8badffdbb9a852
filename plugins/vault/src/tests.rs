//! The tools, run natively against scripted replies.

use pawl_sdk::prelude::*;
use pawl_sdk::testing::{Kit, Verdict};

use crate::PawlPlugin;

const READ: &str = "GET /v1/secret/metadata/db";
const DELETE: &str = "DELETE /v1/secret/metadata/db";

fn vault() -> Kit<PawlPlugin> {
    let mount = json!({"path": "secret/", "type": "kv", "options": {"version": "2"}});
    let time = "2024-01-01T00:00:00Z";
    let secret = json!({
        "created_time": time, "updated_time": time, "current_version": 1, "max_versions": 0,
        "cas_required": false, "delete_version_after": "0s",
        "versions": {"1": {"created_time": time, "deletion_time": "", "destroyed": false}},
    });
    Kit::of(PawlPlugin)
        .http("GET /v1/sys/internal/ui/mounts/secret", 200, json!({"data": mount}))
        .http(READ, 200, json!({"data": secret}))
        .http(DELETE, 204, json!(null))
}

#[test]
fn a_removal_deletes_the_metadata_and_reads_back() {
    let kit = vault().after_effect().http(READ, 404, json!({"errors": []}));
    let plan = kit.plan("secret_remove", json!({"path": "db"})).unwrap();
    assert_eq!(plan.effects, [DELETE]);
    assert_eq!(kit.execute(&plan).unwrap().output["removed"], true);
    assert_eq!(kit.fired(), [DELETE]);
}

#[test]
fn removing_an_absent_secret_is_a_no_op() {
    let verdict = vault().http(READ, 404, json!({"errors": []})).preview("secret_remove", json!({"path": "db"}));
    assert!(matches!(verdict, Ok(Verdict::NoOp(output)) if output["removed"] == false));
}

#[test]
fn a_secret_that_stays_is_a_failure_or_unknown_if_the_reply_was_lost() {
    let remove = |kit: Kit<_>| kit.execute(&kit.plan("secret_remove", json!({"path": "db"})).unwrap());
    assert!(matches!(remove(vault()), Err(Error::Failed(why)) if why.contains("does not show")));
    assert!(matches!(remove(vault().lose(DELETE)), Err(Error::Unavailable(_))));
}

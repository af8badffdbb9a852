//! A tour of every status that a tool can answer with.

use std::fs;

use serde_json::{Value, json};

use super::{Answer, Door, Home, Plan, REMOVE, named};

/// A home for [`tour_every_status`], to be configured before its server starts.
pub fn home_for_tour() -> Home {
    let home = Home::new();
    home.set_lifetime("wait", "200ms");
    home
}

/// Provokes each status through `door`, and holds each answer to its tool's output schema.
pub fn tour_every_status(home: &Home, door: &impl Door, tools: &[Value]) {
    let door = Validating { door, tools };

    door.call("secrets_list", json!({})).is("ok");
    door.call("secrets_list", json!({"scop": 1})).is("invalid");
    door.call("pawl_status", json!({})).is("ok");
    door.call(REMOVE, named("MISSING")).is("noop");
    door.call(REMOVE, json!({})).is("invalid");
    door.call("pawl_undo", json!({"plan_id": "nonesuch"}));

    let plan = home.approved_removal(&door, "EXECUTED");
    door.call(REMOVE, named("EXECUTED")).is("approved");
    door.confirm(&Plan { token: "wrong".into(), ..plan.clone() }).is("refused");
    home.break_store();
    door.confirm(&plan).is("failed");
    home.mend_store();
    assert!(home.has_secret("EXECUTED"));
    door.redeem(&plan).is("executed");
    assert!(!home.has_secret("EXECUTED"));
    assert_eq!(door.confirm(&plan)["replayed"], true);
    door.status(&plan).is("executed");

    let plan = home.requested_removal(&door, "DENIED");
    home.deny(&plan).ok();
    door.confirm(&plan).is("denied");

    let plan = home.requested_removal(&door, "WITHDRAWN");
    door.call("pawl_cancel", json!({"plan_id": plan.id}));
    door.confirm(&plan).is("withdrawn");

    let plan = home.approved_removal(&door, "STALE");
    fs::remove_file(home.secret_path("STALE")).unwrap();
    door.confirm(&plan).is("stale");

    // Other processes, with other lifetimes, leave the last three behind.
    for (lease, status) in [("1h", "running"), ("1s", "unknown")] {
        home.set_lifetime("lease", lease);
        let plan = home.approved_removal(&door, status);
        home.strand(&plan);
        door.await_status(&plan, status);
        door.confirm(&plan).is(status);
    }

    home.set_lifetime("plan", "300ms");
    let plan = home.planned_removal(home, "EXPIRED");
    door.await_status(&plan, "expired");
    door.confirm(&plan).is("expired");

    assert!(["DENIED", "WITHDRAWN", "EXPIRED"].iter().all(|name| home.has_secret(name)));
}

struct Validating<'a, D> {
    door: &'a D,
    tools: &'a [Value],
}

impl<D: Door> Door for Validating<'_, D> {
    fn call(&self, tool: &str, arguments: Value) -> Answer {
        let answer = self.door.call(tool, arguments);
        let listed = self.tools.iter().find(|listed| listed["name"] == tool).unwrap();
        if let Err(error) = jsonschema::validate(&listed["outputSchema"], &answer) {
            panic!("{tool} broke its output schema ({error}): {:#}", *answer);
        }
        answer
    }
}

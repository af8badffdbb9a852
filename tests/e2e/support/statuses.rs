//! Provokes every status that a tool can answer with.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use super::{Answer, EntryPoint, Home, Plan, REMOVE, named};

/// A home for [`check_every_status`], to be configured before its server starts.
pub fn home_for_every_status() -> Home {
    let home = Home::new();
    home.set_lifetime("wait", "200ms");
    home
}

/// Provokes each status through `entry_point`, and validates each answer against its tool's output schema.
/// Fails if the schemas of `tools` declare a status that no answer had.
pub fn check_every_status(home: &Home, entry_point: &impl EntryPoint, tools: &[Value]) {
    let entry_point = Validating { entry_point, tools, seen: RefCell::default() };

    entry_point.call("secrets_list", json!({})).is("ok");
    entry_point.call("secrets_list", json!({"scop": 1})).is("invalid");
    entry_point.call("pawl_status", json!({})).is("ok");
    entry_point.call(REMOVE, named("MISSING")).is("noop");
    entry_point.call(REMOVE, json!({})).is("invalid");
    entry_point.call("pawl_undo", json!({"plan_id": "nonesuch"})).is("invalid");

    let plan = home.approved_removal(&entry_point, "EXECUTED");
    entry_point.call(REMOVE, named("EXECUTED")).is("approved");
    entry_point.confirm(&Plan { token: "wrong".into(), ..plan.clone() }).is("refused");
    home.break_store();
    entry_point.confirm(&plan).is("failed");
    home.repair_store();
    assert!(home.has_secret("EXECUTED"));
    entry_point.redeem(&plan).is("executed");
    assert!(!home.has_secret("EXECUTED"));
    assert_eq!(entry_point.confirm(&plan).is("executed")["replayed"], true);
    entry_point.status(&plan).is("executed");

    let plan = home.requested_removal(&entry_point, "DENIED");
    home.deny(&plan).ok();
    entry_point.confirm(&plan).is("denied");

    let plan = home.requested_removal(&entry_point, "WITHDRAWN");
    entry_point.call("pawl_cancel", json!({"plan_id": plan.id})).is("withdrawn");
    entry_point.confirm(&plan).is("withdrawn");

    let plan = home.approved_removal(&entry_point, "STALE");
    fs::remove_file(home.secret_path("STALE")).unwrap();
    entry_point.confirm(&plan).is("stale");

    // The last three statuses need other lifetimes, so their plans are run or made by newly started processes.
    for (lease, status) in [("1h", "running"), ("1s", "unknown")] {
        home.set_lifetime("lease", lease);
        let plan = home.approved_removal(&entry_point, status);
        home.crash_while_running(&plan);
        entry_point.await_status(&plan, status);
        entry_point.confirm(&plan).is(status);
    }

    home.set_lifetime("plan", "300ms");
    let plan = home.planned_removal(home, "EXPIRED");
    entry_point.await_status(&plan, "expired");
    entry_point.confirm(&plan).is("expired");

    assert!(["DENIED", "WITHDRAWN", "EXPIRED"].iter().all(|name| home.has_secret(name)));
    assert_eq!(entry_point.seen.into_inner(), declared_statuses(), "the statuses seen are not those declared");
}

/// Every status in the manual's table of results.
fn declared_statuses() -> BTreeSet<String> {
    let (_, table) = include_str!("../../../docs/concepts.md").split_once("| Status | `isError` |").unwrap();
    let first_cells =
        table.lines().take_while(|line| !line.is_empty()).filter_map(|row| row.strip_prefix("| ")?.split('|').next());
    first_cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(Into::into).collect()
}

/// Passes calls on, validates each answer against its tool's output schema, and records its status.
struct Validating<'a, E> {
    entry_point: &'a E,
    tools: &'a [Value],
    seen: RefCell<BTreeSet<String>>,
}

impl<E: EntryPoint> EntryPoint for Validating<'_, E> {
    fn call(&self, tool: &str, arguments: Value) -> Answer {
        let answer = self.entry_point.call(tool, arguments);
        let listed = self.tools.iter().find(|listed| listed["name"] == tool).unwrap();
        if let Err(error) = jsonschema::validate(&listed["outputSchema"], &answer) {
            panic!("{tool} broke its output schema ({error}): {:#}", *answer);
        }
        self.seen.borrow_mut().insert(answer.status().to_owned());
        answer
    }
}

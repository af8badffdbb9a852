//! Several processes on one home, and processes that die.

use std::collections::BTreeSet;
use std::thread;

use serde_json::{Value, json};

use crate::support::{Client, EntryPoint, Home, REMOVE, named};

/// Makes the same call on every server at once.
fn call_all(clients: &[Client], tool: &str, arguments: &Value) -> Vec<Value> {
    let ids: Vec<_> = clients.iter().map(|it| it.send_call(tool, arguments.clone())).collect();
    clients.iter().zip(ids).map(|(client, id)| client.answer(id).0).collect()
}

#[test]
fn each_step_can_be_taken_in_another_process() {
    let home = Home::new();
    let [first, second, third] = [home.client(), home.client(), home.client()];
    let plan = home.planned_removal(&first, "KEY");
    second.confirm(&plan).is("awaiting_approval");
    home.approve(&plan).ok();
    third.redeem(&plan).is("executed");
    assert!(!home.has_secret("KEY"));
    assert_eq!(first.confirm(&plan).is("executed")["replayed"], true);
}

#[test]
fn servers_that_race_through_the_sequence_plan_ask_and_execute_once() {
    let home = Home::new();
    let clients = [home.client(), home.client(), home.client()];
    for round in 0..4 {
        let name = format!("KEY_{round}");
        home.put_secret(&name);
        let previews = call_all(&clients, REMOVE, &named(&name));
        let ids: BTreeSet<_> = previews.iter().map(|it| it["plan"]["id"].as_str()).collect();
        assert_eq!(ids.len(), 1, "{previews:#?}");

        let plan = home.approved(&clients[0], REMOVE, named(&name));
        call_all(&clients, REMOVE, &plan.confirming());
        clients[0].redeem(&plan).is("executed");
        assert_eq!(home.history(&plan).iter().filter(|kind| *kind == "running").count(), 1);
        assert!(!home.has_secret(&name));
    }
    home.pawl(&["audit", "verify"]).ok();
}

#[test]
fn of_two_approved_plans_for_one_resource_only_one_runs() {
    let home = Home::new();
    let (first, second) = (home.client(), home.client());
    let one = home.approved_removal(&first, "KEY");
    let many = json!({"names": ["KEY"], "scope": "workspace"});
    let other = home.approved(&second, "secrets_remove_many", many);
    thread::scope(|scope| {
        scope.spawn(|| first.redeem(&one));
        second.redeem(&other);
    });
    let ends = [first.redeem(&one), second.redeem(&other)];
    assert_eq!(BTreeSet::from_iter(ends.iter().map(|it| it.status())), ["executed", "stale"].into());
    assert_eq!(home.records("running").len(), 1);
    assert!(!home.has_secret("KEY"));
}

#[test]
fn concurrent_processes_keep_one_chain_and_lose_no_record() {
    let home = Home::new();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                let client = home.client();
                for _ in 0..25 {
                    client.call("secrets_list", json!({})).is("ok");
                }
                assert!(client.close().success(), "{}", client.stderr());
            });
        }
    });
    assert_eq!(home.records("read").len(), 100);
    home.pawl(&["audit", "verify"]).ok();
}

#[test]
fn a_crash_forgets_no_plan_and_runs_none() {
    let home = Home::new();
    let client = home.client();
    let planned = home.planned_removal(&client, "PLANNED");
    let requested = home.requested_removal(&client, "REQUESTED");
    let approved = home.approved_removal(&client, "APPROVED");
    let denied = home.requested_removal(&client, "DENIED");
    home.deny(&denied).ok();
    let executed = home.approved_removal(&client, "EXECUTED");
    client.redeem(&executed).is("executed");
    home.put_secret("EXECUTED");
    client.kill();

    let client = home.client();
    client.status(&planned).is("planned");
    client.status(&requested).is("awaiting_approval");
    client.status(&approved).is("approved");
    client.confirm(&denied).is("denied");
    assert_eq!(client.confirm(&executed).is("executed")["replayed"], true);
    for name in ["PLANNED", "REQUESTED", "APPROVED", "DENIED", "EXECUTED"] {
        assert!(home.has_secret(name), "{name} was removed unasked");
    }
    client.redeem(&approved).is("executed");
    assert!(!home.has_secret("APPROVED"));
}

#[test]
fn approving_the_request_of_a_killed_server_runs_nothing() {
    let home = Home::new();
    let client = home.client();
    let plan = home.requested_removal(&client, "KEY");
    client.send_waiting(&plan);
    client.kill();
    home.approve(&plan).ok();
    home.client().close();
    assert!(home.has_secret("KEY"));
}

#[test]
fn a_plan_whose_executor_died_becomes_unknown_and_never_runs_again() {
    let home = Home::new();
    home.set_lifetime("lease", "1s");
    let plan = home.approved_removal(&home, "KEY");
    home.crash_while_running(&plan);
    home.put_secret("KEY");

    let client = home.client();
    client.redeem(&plan).is("unknown").changed(Value::Null);
    client.confirm(&plan).is("unknown");
    assert!(home.history(&plan).ends_with(&["running".into(), "unknown".into()]));
    assert!(home.has_secret("KEY"));

    home.set_lifetime("lease", "1m");
    let fresh = home.approved(&home, REMOVE, named("KEY"));
    home.redeem(&fresh).is("executed");
    assert!(!home.has_secret("KEY"), "the dead executor's hold on the secret has lapsed");
}

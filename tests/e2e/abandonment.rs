//! Cancelling or disconnecting a call withdraws its plan, so a late approval runs nothing.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Client, EntryPoint, Home, Plan, REMOVE, Revision, assert_mentions, named};

/// A home that holds a waiting call for longer than any test runs.
fn home_with_long_wait() -> Home {
    let home = Home::new();
    home.set_lifetime("wait", "10m");
    home
}

#[track_caller]
fn assert_withdrawn(home: &Home, plan: &Plan, why: &str) {
    assert!(home.approvals().is_empty());
    assert_mentions(&home.approve(plan).refused().stdout, &["withdrawn", why]);
    home.confirm(plan).is("withdrawn").changed(false);
    assert!(home.has_secret("KEY"));
}

#[test]
fn cancelling_a_waiting_call_withdraws_its_plan() {
    let home = home_with_long_wait();
    for revision in Revision::ALL {
        let client = home.client_speaking(revision);
        let plan = home.requested_removal(&client, "KEY");
        client.cancel(client.send_waiting(&plan));
        client.await_status(&plan, "withdrawn");
        assert_withdrawn(&home, &plan, "cancel");
    }
}

#[test]
fn a_cancel_right_after_the_confirming_call_withdraws_its_plan() {
    let home = home_with_long_wait();
    let client = home.client();
    let plan = home.planned_removal(&client, "KEY");
    client.cancel(client.send_call(REMOVE, plan.confirming()));
    client.await_status(&plan, "withdrawn");
    assert_withdrawn(&home, &plan, "cancel");
}

#[test]
fn a_cancel_that_crosses_the_answer_withdraws_its_plan() {
    let home = home_with_long_wait();
    let client = home.client();
    let plan = home.planned_removal(&client, "KEY");
    let id = client.send_call(REMOVE, plan.confirming());
    client.answer(id).is("awaiting_approval");
    client.cancel(id);
    client.await_status(&plan, "withdrawn");
    assert_withdrawn(&home, &plan, "cancel");
}

#[test]
fn a_cancel_touches_no_other_plan() {
    let home = home_with_long_wait();
    let client = home.client();
    let kept = home.requested_removal(&client, "OTHER");
    let plan = home.requested_removal(&client, "KEY");
    client.cancel(9999);
    client.cancel(client.send_call(REMOVE, named("OTHER")));
    client.cancel(client.send_waiting(&plan));
    client.await_status(&plan, "withdrawn");
    home.approve(&kept).ok();
    client.redeem(&kept).is("executed");
    assert!(home.has_secret("KEY") && !home.has_secret("OTHER"));
}

#[test]
fn a_cancel_racing_the_redemption_leaves_a_state_that_agrees_with_the_disk() {
    let home = home_with_long_wait();
    let client = home.client();
    let plan = home.approved_removal(&client, "KEY");
    client.cancel(client.send_call(REMOVE, plan.confirming()));
    client.close();
    let status = if home.has_secret("KEY") { "withdrawn" } else { "executed" };
    home.status(&plan).is(status);
}

#[test]
fn closing_stdin_withdraws_the_plan_of_a_waiting_call() {
    let home = home_with_long_wait();
    for connect in [Client::over_pipes, Client::over_sockets] {
        for revision in Revision::ALL {
            let client = connect(home.command(&["serve"]), revision);
            let plan = home.requested_removal(&client, "KEY");
            client.send_waiting(&plan);
            assert!(client.close().success(), "{}", client.stderr());
            assert_withdrawn(&home, &plan, "");
        }
    }
}

#[test]
fn a_signal_withdraws_the_plan_of_a_waiting_call() {
    let home = home_with_long_wait();
    for signal in [Signal::TERM, Signal::INT] {
        let client = home.client();
        let plan = home.requested_removal(&client, "KEY");
        client.send_waiting(&plan);
        client.signal(signal);
        client.await_exit();
        assert_withdrawn(&home, &plan, "");
    }
}

#[test]
fn an_idle_exit_withdraws_nothing() {
    let home = home_with_long_wait();
    let client = home.client();
    let plan = home.requested_removal(&client, "KEY");
    assert!(client.close().success());
    home.approve(&plan).ok();
    home.client().redeem(&plan).is("executed");
    assert!(!home.has_secret("KEY"));
}

#[test]
fn the_caller_can_withdraw_a_plan_in_each_open_state() {
    let home = home_with_long_wait();
    let client = home.client();
    for open in [Home::planned_removal, Home::requested_removal, Home::approved_removal] {
        let plan = open(&home, &client, "KEY");
        client.call("pawl_cancel", json!({"plan_id": plan.id}));
        assert_withdrawn(&home, &plan, "cancel");
    }
}

//! Lifetimes, and decisions that race each other.

use std::thread;

use serde_json::json;

use crate::support::{EntryPoint, Home, REMOVE, assert_mentions, named};

#[test]
fn a_plan_expires_unconfirmed() {
    let home = Home::new();
    home.set_lifetime("plan", "300ms");
    let client = home.client();
    let plan = home.planned_removal(&client, "KEY");
    client.await_status(&plan, "expired");
    client.confirm(&plan).is("expired").changed(false);
    assert!(home.records("requested").is_empty());
    assert_ne!(client.plan(REMOVE, named("KEY")).id, plan.id);
}

#[test]
fn a_request_expires_undecided_and_cannot_be_approved_afterwards() {
    let home = Home::new();
    home.set_lifetime("approval", "300ms");
    home.set_lifetime("wait", "10m");
    let client = home.client();
    let plan = home.requested_removal(&client, "KEY");
    client.confirm(&plan).is("expired");
    assert!(home.approvals().is_empty());
    assert_mentions(&home.approve(&plan).refused().stdout, &["expired"]);
    client.confirm(&plan).is("expired");
    assert_eq!(home.history(&plan), ["planned", "requested", "expired"]);
    assert!(home.has_secret("KEY"));
}

#[test]
fn an_approval_expires_unredeemed() {
    let home = Home::new();
    home.set_lifetime("redeem", "300ms");
    let client = home.client();
    let plan = home.approved_removal(&client, "KEY");
    client.await_status(&plan, "expired");
    client.confirm(&plan).is("expired").changed(false);
    assert!(home.has_secret("KEY"));
}

#[test]
fn a_call_that_cannot_claim_in_time_leaves_the_approval_for_the_next() {
    let home = Home::new();
    let plan = home.approved_removal(&home, "KEY");
    home.set_lifetime("start", "1ms");
    home.client().confirm(&plan).changed(false);
    assert!(home.has_secret("KEY"));

    home.set_lifetime("start", "1m");
    home.redeem(&plan).is("executed");
    assert!(!home.has_secret("KEY"));
}

#[test]
fn racing_approve_deny_and_cancel_end_in_one_state_that_agrees_with_the_disk() {
    let home = Home::new();
    let client = home.client();
    for round in 0..8 {
        let name = format!("KEY_{round}");
        let plan = home.requested_removal(&client, &name);
        let denied = thread::scope(|scope| {
            scope.spawn(|| home.approve(&plan).status.success().then(|| client.redeem(&plan)));
            // A cancel tends to win, so leave it out of every other round.
            if round % 2 == 0 {
                scope.spawn(|| home.call("pawl_cancel", json!({"plan_id": plan.id})));
            }
            home.deny(&plan).status.success()
        });
        let end = client.redeem(&plan);
        let mut endings = home.history(&plan);
        endings.retain(|kind| ["executed", "denied", "withdrawn"].contains(&kind.as_str()));
        assert_eq!(endings, [end.status()]);
        assert_eq!(denied, end.status() == "denied");
        assert_eq!(home.has_secret(&name), end.status() != "executed");
    }
}

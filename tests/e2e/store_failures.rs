//! No step takes effect unless the store commits its record.

use std::fs;

use serde_json::json;

use crate::support::{EntryPoint, Home, REMOVE, assert_mentions, named};

#[test]
fn no_step_is_taken_while_the_store_is_unwritable_and_each_works_afterwards() {
    let home = Home::new();
    let client = home.client();
    home.put_secret("KEY");

    home.break_store();
    let unplanned = client.call(REMOVE, named("KEY")).is("failed").changed(false);
    assert!(unplanned.get("token").is_none());
    home.repair_store();
    let plan = client.plan(REMOVE, named("KEY"));

    home.break_store();
    client.confirm(&plan).is("failed").changed(false);
    assert!(home.approvals().is_empty());
    home.repair_store();
    client.confirm(&plan).is("awaiting_approval");

    home.break_store();
    home.approve(&plan).refused();
    home.repair_store();
    client.status(&plan).is("awaiting_approval");
    home.approve(&plan).ok();

    home.break_store();
    client.confirm(&plan).is("failed").changed(false);
    home.confirm(&plan).is("failed").changed(false);
    assert!(home.has_secret("KEY"));
    home.repair_store();
    client.redeem(&plan).is("executed");
    assert!(!home.has_secret("KEY"));
    home.pawl(&["audit", "verify"]).ok();
}

#[test]
fn a_vote_is_not_kept_without_the_approval_that_it_makes() {
    let home = Home::new();
    let plan = home.requested_removal(&home, "KEY");
    home.break_store_when("NEW.kind = 'approved'");
    home.approve(&plan).refused();
    assert_eq!(home.history(&plan), ["planned", "requested"]);
    assert_eq!(home.approvals()[0]["votes"], json!([]));
}

#[test]
fn the_mode_and_the_users_change_only_with_their_record() {
    let home = Home::initialized();
    home.add_user("ana", "approver");
    let state = || {
        let users = home.pawl_as(&home.admin, &["user", "list", "--json"]).ok().json();
        (users, home.pawl(&["read-only", "--json"]).ok().json())
    };
    let before = state();
    home.break_store();
    for change in [&["read-only", "off"][..], &["user", "add", "ben", "--role", "admin"], &["user", "remove", "ana"]] {
        home.pawl_as(&home.admin, change).refused();
    }
    assert_eq!(state(), before);
}

#[test]
fn a_store_that_is_not_a_database_is_refused_untouched() {
    let home = Home::new();
    let rubbish = "not a database\n".repeat(500);
    fs::write(home.join("pawl.db"), &rubbish).unwrap();
    assert_mentions(&home.pawl(&["serve"]).refused().stderr, &["pawl.db"]);
    assert_eq!(fs::read_to_string(home.join("pawl.db")).unwrap(), rubbish);
}

//! Who may decide and administer, and how votes count.

use crate::support::{EntryPoint, Home, REMOVE, assert_mentions, named};

#[test]
fn users_are_added_listed_and_removed_on_the_record() {
    let home = Home::new();
    let list = || home.pawl_as(&home.admin, &["user", "list", "--json"]).ok().json().to_string();
    let token = home.add_user("ana", "approver");
    assert_mentions(&list(), &["admin", "ana", "approver"]);
    assert!(!list().contains(&token));

    home.pawl_as(&home.admin, &["user", "remove", "ana"]).ok();
    assert!(!list().contains("ana"));
    for kind in ["user_added", "user_removed"] {
        let record = home.records(kind).pop().unwrap();
        assert_eq!(record["actor"], "admin");
        assert_mentions(&record.to_string(), &["ana"]);
    }
}

#[test]
fn a_name_that_is_taken_reserved_or_unprintable_is_refused() {
    let home = Home::new();
    home.add_user("ana", "agent");
    let before = home.audit();
    for name in ["ana", "local", "", "ana\n", "\u{1b}[2Jana"] {
        home.pawl_as(&home.admin, &["user", "add", name, "--role", "admin"]).refused();
    }
    home.pawl_as(&home.admin, &["user", "add", "ben", "--role", "king"]).refused();
    home.pawl_as(&home.admin, &["user", "remove", "nobody"]).refused();
    assert_eq!(home.audit(), before);
}

#[test]
fn only_an_admin_manages_users() {
    let home = Home::new();
    for token in [home.add_user("ana", "approver"), home.add_user("bot", "agent"), "guess".into()] {
        home.pawl_as(&token, &["user", "add", "mole", "--role", "admin"]).refused();
        home.pawl_as(&token, &["user", "remove", "ana"]).refused();
    }
    let unsigned = home.pawl(&["user", "add", "mole", "--role", "admin"]).refused();
    assert_mentions(&unsigned.stderr, &["PAWL_TOKEN"]);
    assert!(home.records("user_removed").is_empty());
    assert!(!format!("{:?}", home.records("user_added")).contains("mole"));
}

#[test]
fn an_agent_a_stranger_and_a_removed_approver_cannot_decide() {
    let home = Home::new();
    let outsiders = [home.add_user("bot", "agent"), home.add_user("ana", "approver"), "guess".into()];
    home.pawl_as(&home.admin, &["user", "remove", "ana"]).ok();
    let plan = home.requested_removal(&home, "KEY");
    for verb in ["approve", "deny"] {
        home.pawl(&[verb, &plan.id, "--reason", "trust me"]).refused();
        for token in &outsiders {
            home.decide(token, verb, &plan).refused();
        }
    }
    home.status(&plan).is("awaiting_approval");
    assert!(home.has_secret("KEY"));
}

#[test]
fn one_person_votes_once() {
    let home = Home::new();
    let plan = home.approved_removal(&home, "KEY");
    let _ = home.approve(&plan);
    assert_eq!(home.records("vote").len(), 1);
    assert_eq!(home.status(&plan).is("approved")["approval"]["given"], 1);
}

#[test]
fn removing_an_approver_voids_their_approval_even_if_the_name_is_reused() {
    for successor in ["ben", "ana"] {
        let home = Home::new();
        let ana = home.add_user("ana", "approver");
        let plan = home.requested_removal(&home, "KEY");
        home.decide(&ana, "approve", &plan).ok();
        home.pawl_as(&home.admin, &["user", "remove", "ana"]).ok();
        home.add_user(successor, "approver");
        home.redeem(&plan).is("withdrawn").changed(false);
        assert!(home.has_secret("KEY"));
    }
}

#[test]
fn a_caller_is_told_at_once_when_nobody_could_approve() {
    let home = Home::new();
    home.put_secret("KEY");
    home.add_user("bot", "agent");
    home.sql("DELETE FROM users WHERE name = 'admin'");
    home.call(REMOVE, named("KEY")).is("refused").says("approv");
    assert!(home.records("planned").is_empty());
}

#[test]
fn an_owner_must_be_someone_who_can_approve() {
    let home = Home::new();
    home.add_user("ana", "approver");
    let add = |owner| home.pawl_as(&home.admin, &["user", "add", "bot", "--role", "agent", "--owner", owner]);
    assert!(add("anna").refused().stderr.contains("`anna`"));
    add("Ana").ok();
}

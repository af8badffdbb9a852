//! What a person at a terminal is shown and asked, and in which order.

use crate::support::{ADD, EntryPoint, Home, REMOVE, Terminal, assert_mentions, named, valued};

const APPROVE: &str = "Approve this plan?";
const RUN: &str = "Approve and run it?";
const TOKEN: &str = "Your Pawl token:";

#[test]
fn approve_walks_through_the_inbox_showing_each_plan_first_and_asks_for_the_token_once() {
    let home = Home::new();
    let [left, risky, gone, denied] = ["A", "B", "C", "D"].map(|key| home.requested_removal(&home, key));
    let [plain, unseen] = ["E", "F"].map(|key| home.request(ADD, valued(key, "value")));
    let mut terminal = Terminal::run(&home.command(&["approve"]));
    assert_mentions(&terminal.answer(APPROVE, ""), &["1 of 6", &left.id, "workspace/A"]);
    home.deny(&gone).ok();
    assert_mentions(&terminal.answer(APPROVE, "y"), &[&risky.id]);
    terminal.answer("Reason:", "rotated");
    terminal.answer(TOKEN, &home.admin);
    assert_mentions(&terminal.answer(APPROVE, "d"), &["is now denied", &denied.id]);
    assert_mentions(&terminal.answer(APPROVE, "yes"), &[&plain.id]);
    terminal.answer(APPROVE, "q");

    assert_eq!(terminal.finish().ok().stdout.matches(TOKEN).count(), 1);
    let statuses = [&left, &risky, &denied, &plain, &unseen].map(|plan| home.status(plan).status().to_owned());
    assert_eq!(statuses, ["awaiting_approval", "approved", "denied", "approved", "awaiting_approval"]);
}

#[test]
fn an_empty_inbox_asks_nothing_and_without_a_terminal_nothing_is_decided() {
    let home = Home::new();
    assert_mentions(&Terminal::run(&home.command(&["approve"])).finish().ok().stdout, &["No plan awaits"]);
    let plan = home.requested_removal(&home, "KEY");
    assert_mentions(&home.pawl_as(&home.admin, &["approve", "--reason", "all"]).refused().stderr, &["approve ID"]);
    assert_eq!(home.pawl_as(&home.admin, &["deny"]).status.code(), Some(2));
    home.status(&plan).is("awaiting_approval");
}

#[test]
fn a_named_plan_is_shown_before_the_token_is_asked_for_and_a_wrong_token_ends_the_command() {
    let home = Home::new();
    let [first, second] = ["A", "B"].map(|key| home.request(ADD, valued(key, "value")));
    let mut terminal = Terminal::run(&home.command(&["approve", &first.id, &second.id]));
    assert_mentions(&terminal.answer(APPROVE, "y"), &["workspace/A"]);
    (0..3).for_each(|_| _ = terminal.answer(TOKEN, "wrong"));
    terminal.finish().refused();
    assert_eq!(home.approvals().len(), 2);
}

fn call_removal(home: &Home) -> Terminal {
    home.put_secret("KEY");
    Terminal::run(&home.command(&["call", REMOVE, &named("KEY").to_string()]))
}

#[test]
fn call_asks_once_and_the_approval_still_takes_a_token() {
    let home = Home::new();
    let mut terminal = call_removal(&home);
    assert_mentions(&terminal.answer(RUN, "y"), &["workspace/KEY"]);
    terminal.answer("Reason:", "rotated");
    assert!(home.has_secret("KEY"));
    terminal.answer(TOKEN, &home.admin);
    let screen = terminal.finish().ok().stdout;
    assert!(screen.matches("? [").count() == 1 && screen.contains("executed"), "{screen}");
    assert!(!home.has_secret("KEY"));
}

#[test]
fn call_can_be_declined_or_wait_for_another_approver() {
    let home = Home::new();
    let mut declining = call_removal(&home);
    declining.answer(RUN, "");
    assert_mentions(&declining.finish().refused().stdout, &["withdrawn"]);
    assert!(home.has_secret("KEY") && home.records("requested").is_empty());

    let mut waiting = call_removal(&home);
    waiting.answer(RUN, "w");
    waiting.expect("Waiting for");
    home.pawl_as(&home.admin, &["approve", home.approvals()[0]["id"].as_str().unwrap(), "--reason", "rotated"]).ok();
    waiting.finish().ok();
    assert!(!home.has_secret("KEY"));
}

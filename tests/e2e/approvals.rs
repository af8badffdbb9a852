//! What an approver sees, and the commands that decide.

use serde_json::json;

use crate::support::{ADD, EntryPoint, Home, REMOVE, assert_mentions, named, valued};

#[test]
fn the_inbox_holds_exactly_the_plans_that_await_a_decision() {
    let home = Home::new();
    assert!(home.approvals().is_empty());
    let client = home.client();
    home.planned_removal(&client, "PLANNED");
    home.approved_removal(&client, "APPROVED");
    let plan = home.requested_removal(&client, "KEY");

    let [item] = home.approvals().try_into().unwrap();
    for field in ["id", "digest", "summary", "risk", "reversible", "changes", "effects"] {
        assert_eq!(item[field], plan.preview[field], "{field}");
    }
    assert_eq!((&item["caller"], &item["tool"]), (&json!("local"), &json!(REMOVE)));
    assert_eq!(item["arguments"], named("KEY"));
    assert_eq!(item["status"], "awaiting_approval");
    assert!(!item.to_string().contains(&plan.token));
}

#[test]
fn the_approver_is_shown_who_asks_for_what() {
    let home = Home::new();
    let plan = home.requested_removal(&home, "KEY");
    let summary = plan.preview["summary"].as_str().unwrap();
    let facts = [&plan.id, "local", REMOVE, summary, "high", "workspace/KEY"];
    assert_mentions(&home.pawl(&["approvals"]).ok().stdout, &facts);
    let approving = home.pawl_as(&home.admin, &["approve", &plan.id, "--reason", "rotated"]);
    assert_mentions(&approving.ok().text(), &facts);
}

#[test]
fn a_high_risk_plan_needs_a_written_reason() {
    let home = Home::new();
    let plan = home.requested_removal(&home, "KEY");
    let bare = home.pawl_as(&home.admin, &["approve", &plan.id]).refused();
    assert_mentions(&bare.stderr, &["--reason"]);
    home.pawl_as(&home.admin, &["approve", &plan.id, "--reason", "  "]).refused();
    home.status(&plan).is("awaiting_approval");

    home.pawl_as(&home.admin, &["deny", &plan.id]).ok();
    home.status(&plan).is("denied");
}

#[test]
fn several_plans_are_decided_each_on_its_own() {
    let home = Home::new();
    let [first, second] = ["A", "B"].map(|name| home.request(ADD, valued(name, "value")));
    let run = home.pawl_as(&home.admin, &["approve", &first.id, "nonesuch", &second.id, "--json"]);
    let report = run.refused().json();
    assert_eq!(report[0], json!({"id": first.id, "status": "approved"}));
    assert_eq!(report[1]["id"], "nonesuch");
    assert!(report[1]["error"].is_string());
    assert_eq!(report[2], json!({"id": second.id, "status": "approved"}));
}

#[track_caller]
fn assert_inert(text: &str) {
    let live = |c: char| c.is_control() && c != '\n' || "\u{202e}\u{2066}\u{200b}\u{2028}".contains(c);
    assert!(!text.contains(live), "{text:?}");
    assert!(!text.lines().any(|line| line.trim_start().starts_with("FORGED")), "{text}");
}

#[test]
fn a_disguised_target_is_shown_inert_and_whole() {
    let home = Home::new();
    let name = format!("TEST\u{202e}\u{2066}\u{200b}\u{2028}<b>{}PRODUCTION", " ".repeat(200));
    let plan = home.requested_removal(&home, &name);
    for run in [
        home.pawl(&["call", REMOVE, &named(&name).to_string()]),
        home.pawl(&["approvals"]),
        home.pawl_as(&home.admin, &["approve", &plan.id, "--reason", "rotated"]),
    ] {
        let text = run.ok().text();
        assert_inert(&text);
        assert_mentions(&text, &["TEST", "PRODUCTION"]);
    }
    assert_inert(&home.pawl(&["audit", "list"]).ok().text());
}

#[test]
fn escapes_and_line_breaks_in_arguments_and_reasons_are_shown_inert() {
    const HOSTILE: &str = "\u{1b}[2J\u{9b}1A\r\nFORGED approved by admin";
    let home = Home::new();
    let plan = home.requested_removal(&home, "KEY");
    for run in [
        home.pawl_as(&home.admin, &["deny", &plan.id, "--reason", HOSTILE]).ok(),
        home.pawl(&["call", REMOVE, &plan.confirming().to_string()]).refused(),
        home.pawl(&["call", "secrets_list", &json!({HOSTILE: 1}).to_string()]).refused(),
        home.pawl(&["call", HOSTILE, "{}"]).refused(),
        home.pawl(&["audit", "list"]).ok(),
    ] {
        assert_inert(&run.text());
    }
}

#[test]
fn a_prefix_names_a_plan_with_or_without_its_zeros_at_home_and_through_a_server() {
    let home = Home::new();
    let server = home.server();
    let [a, b, c] = ["A", "B", "C"].map(|name| home.request(ADD, valued(name, "value")));
    let listed = home.pawl(&["approvals"]).ok().stdout;
    let suggested = listed.rsplit("pawl deny ").next().unwrap().split('`').next().unwrap();
    assert!(suggested.len() <= 4, "{suggested}");
    let report = home.pawl_as(&home.admin, &["approve", suggested, "--json"]).ok().json();
    assert_eq!(report, json!([{"id": a.id, "status": "approved"}]));

    let padded = b.id.get(..8).unwrap();
    home.pawl_as(&home.admin, &["deny", &padded.to_uppercase(), "--server", &server.url()]).ok();
    home.status(&b).is("denied");
    assert_mentions(&home.pawl(&["audit", "list", "--plan", padded]).ok().stdout, &["planned", "denied"]);
    let resolving = home.pawl_as(&home.admin, &["unknown", "resolve", padded, "--finding", "none"]);
    assert_mentions(&resolving.refused().stderr, &[&b.id]);
    home.status(&c).is("awaiting_approval");
}

#[test]
fn an_ambiguous_prefix_names_the_candidates_and_decides_nothing_even_if_only_one_is_open() {
    let home = Home::new();
    let server = home.server();
    let [ended, open] = ["A", "B"].map(|name| home.request(ADD, valued(name, "value")));
    home.deny(&ended).ok();
    for flags in [&[][..], &["--server", &server.url()]] {
        let run = home.pawl_as(&home.admin, &[&["approve", "000"], flags].concat()).refused();
        assert_mentions(&run.stderr, &[&ended.id, "denied", &open.id, "awaiting_approval", "more of the id"]);
    }
    home.sql(&format!("DELETE FROM plans WHERE id = '{}'", ended.id));
    for prefix in ["000", "", "%", "ffff"] {
        home.pawl_as(&home.admin, &["approve", prefix]).refused();
    }
    home.status(&open).is("awaiting_approval");
}

//! `[[rules]]`: denials, quorum, named approvers, separation of duty and lifetimes.

use serde_json::{Value, json};

use crate::support::{ADD, EntryPoint, Home, REMOVE, Revision, assert_mentions, fixture, named, valued};

fn home_with_rules(rules: &[&str]) -> Home {
    let home = Home::new();
    rules.iter().for_each(|rule| home.append_config(&format!("[[rules]]\n{rule}")));
    home
}

fn explain(home: &Home, tool: &str, arguments: Value) -> Value {
    home.pawl(&["policy", "explain", tool, &arguments.to_string(), "--caller", "local", "--json"]).ok().json()
}

#[test]
fn a_denial_names_its_rule_and_prompts_no_one() {
    let home = home_with_rules(&[
        "name = \"production\"\nresources = [\"workspace/PROD_*\"]\ndeny = true",
        "tools = [\"secrets_list\"]\ndeny = true",
    ]);
    ["PROD_KEY", "KEY"].iter().for_each(|name| home.put_secret(name));
    home.call(REMOVE, named("PROD_KEY")).is("refused").says("production");
    home.call("secrets_remove_many", json!({"names": ["KEY", "PROD_KEY"], "scope": "workspace"}))
        .is("refused")
        .says("production");
    let line = 1 + home.config().lines().collect::<Vec<_>>().iter().rposition(|line| *line == "[[rules]]").unwrap();
    home.call("secrets_list", json!({})).is("refused").says(&format!("pawl.toml:{line}"));
    assert!(home.records("planned").is_empty());
    home.plan(REMOVE, named("KEY"));
}

#[test]
fn a_quorum_is_of_different_people_who_are_still_approvers() {
    let home = home_with_rules(&["approvals = 2"]);
    let [ana, ben, _] = ["ana", "ben", "cy"].map(|name| home.add_user(name, "approver"));
    let plan = home.requested_removal(&home, "KEY");
    home.decide(&ana, "approve", &plan).ok();
    home.decide(&ana, "approve", &plan).refused();
    home.pawl_as(&home.admin, &["user", "remove", "ana"]).ok();
    home.decide(&ben, "approve", &plan).ok();
    assert_eq!(home.status(&plan).is("awaiting_approval")["approval"], json!({"needed": 2, "given": 1}));
    home.approve(&plan).ok();
    assert!(home.has_secret("KEY"));
    home.redeem(&plan).is("executed");

    let plan = home.requested_removal(&home, "KEY");
    home.decide(&ben, "approve", &plan).ok();
    home.deny(&plan).ok();
    home.confirm(&plan).is("denied");
    assert!(home.has_secret("KEY"));
}

#[test]
fn of_several_matches_the_strictest_wins() {
    let home = home_with_rules(&[
        "approvals = 0",
        "name = \"dba\"\napprovers = [\"ana\", \"ben\"]",
        "risk = \"low\"\napprovers = [\"ben\", \"admin\"]",
    ]);
    let [ana, ben] = ["ana", "ben"].map(|name| home.add_user(name, "approver"));
    let plan = home.request(ADD, valued("NEW", "value"));
    for outsider in [&ana, &home.admin] {
        assert_mentions(&home.decide(outsider, "approve", &plan).refused().stdout, &["dba"]);
    }
    home.decide(&ben, "approve", &plan).ok();
    home.redeem(&plan).is("executed");
}

#[test]
fn an_opt_out_is_audited_and_never_covers_a_high_risk_plan_or_another_resource() {
    let home = home_with_rules(&["name = \"scratch\"\nresources = [\"workspace/TMP_*\"]\napprovals = 0"]);
    let plan = home.plan(ADD, valued("TMP_A", "value"));
    assert!(!home.has_secret("TMP_A"), "the preview still comes first");
    home.confirm(&plan).is("executed");
    assert_eq!(home.history(&plan), ["planned", "approved", "running", "executed"]);
    assert_mentions(&home.records("approved")[0].to_string(), &["opt_out", "scratch"]);
    home.request(REMOVE, named("TMP_A"));
    home.request(ADD, valued("KEPT", "value"));
    assert!(home.has_secret("TMP_A") && !home.has_secret("KEPT"));
}

#[test]
fn a_longer_lifetime_needs_every_resource_to_have_it() {
    let home = home_with_rules(&["resources = [\"data/first\", \"workspace/*\"]\nlifetimes = { approval = \"3h\" }"]);
    home.add_plugin("rogue", &fixture("rogue"), "dirs = { data = \"secrets/global\" }");
    assert_mentions(&explain(&home, ADD, valued("NEW", "v")).to_string(), &["3h to decide"]);
    assert_mentions(&explain(&home, "rogue_behaves", json!({})).to_string(), &["30m to decide"]);
    home.request(ADD, valued("NEW", "v"));
    assert_mentions(&home.pawl(&["approvals"]).ok().stdout, &["2h 59m"]);
}

#[test]
fn an_independent_rule_keeps_the_agents_owner_from_approving() {
    let home = home_with_rules(&["name = \"four eyes\"\nindependent = true"]);
    let ana = home.add_user("ana", "approver");
    let bot =
        home.pawl_as(&home.admin, &["user", "add", "bot", "--role", "agent", "--owner", "ana", "--json"]).ok().json();
    let server = home.server();
    let agent = server.agent(bot["token"].as_str().unwrap(), Revision::July2026);
    let plan = home.requested_removal(&agent, "KEY");
    assert_mentions(&home.decide(&ana, "approve", &plan).refused().stdout, &["four eyes"]);
    home.approve(&plan).ok();
    agent.redeem(&plan).is("executed");
}

#[test]
fn a_rule_made_stricter_after_the_approval_still_holds() {
    for stricter in ["approvals = 2", "deny = true", "approvers = [\"ana\"]"] {
        let home = Home::new();
        home.add_user("ana", "approver");
        let plan = home.approved_removal(&home, "KEY");
        home.append_config(&format!("[[rules]]\n{stricter}"));
        assert!(home.confirm(&plan).changed(false).says("pawl.toml:").is_error());
        assert!(home.has_secret("KEY"));
    }
}

#[test]
fn the_caller_and_doctor_say_at_once_that_too_few_could_approve() {
    let home = home_with_rules(&["name = \"three\"\napprovals = 3"]);
    home.put_secret("KEY");
    home.call(REMOVE, named("KEY")).is("refused").says("three");
    assert_mentions(&home.pawl(&["doctor"]).refused().stdout, &["three", "only 1"]);
    assert_eq!(explain(&home, REMOVE, named("KEY"))["outcome"], "refused");
}

#[test]
fn a_rule_that_could_do_nothing_stops_the_server() {
    for (rule, words) in [
        ("tools = [\"secrets_remov\"]\ndeny = true", "secrets_remove"),
        ("tools = [\"secrets_list\"]\napprovals = 2", "no write tool"),
        ("tools = []\ndeny = true", "empty"),
        ("tools = [\"secrets_add\"]", "does nothing"),
        ("aprovals = 2", "approvals"),
        ("risk = \"severe\"\ndeny = true", "high"),
        ("deny = true\napprovals = 1", "both"),
        ("approvals = 2\napprovers = [\"ana\"]", "more approvals"),
    ] {
        assert_mentions(&home_with_rules(&[rule]).pawl(&["serve"]).refused().stderr, &["pawl.toml:", words, "help: "]);
    }
}

#[test]
fn explain_says_what_would_happen_and_leaves_no_trace() {
    let home = home_with_rules(&["name = \"pair\"\ntools = [\"secrets_remove\"]\napprovals = 2"]);
    home.add_user("ana", "approver");
    home.put_secret("KEY");
    let before = home.audit();
    let explained = explain(&home, REMOVE, named("KEY"));
    assert_eq!((&explained["outcome"], &explained["approvals"]), (&json!("needs_approval"), &json!(2)));
    assert_mentions(&explained["reasons"].to_string(), &["pair", "workspace/KEY", "reason"]);
    assert_eq!(explain(&home, REMOVE, named("GONE"))["outcome"], "noop");
    assert_eq!(explain(&home, REMOVE, json!({}))["outcome"], "invalid");
    assert_eq!(explain(&home, "secrets_list", json!({}))["outcome"], "allowed");
    assert_eq!(home.audit(), before);
}

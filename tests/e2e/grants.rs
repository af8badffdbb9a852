//! Standing grants: what they cover, how they end, and that every process enforces just what the store has.

use std::thread;

use crate::support::{ADD, EntryPoint, Home, REMOVE, Revision, Run, assert_mentions, eventually, valued};

fn try_grant(home: &Home, tool: &str, resource: &str, span: &str, uses: &str) -> Run {
    let terms = ["--caller", "local", "--tool", tool, "--resource", resource, "--for", span, "--uses", uses];
    home.pawl_as(&home.admin, &[&["grant", "add", "--json"], &terms[..]].concat())
}

fn grant(home: &Home, resource: &str, uses: &str) -> String {
    try_grant(home, ADD, resource, "1h", uses).ok().json()["id"].as_str().unwrap().into()
}

/// Whether adding this secret runs with no approval, judged by whether its file exists.
fn runs_without_approval(home: &Home, entry_point: &impl EntryPoint, name: &str) -> bool {
    entry_point.confirm(&entry_point.plan(ADD, valued(name, "value")));
    home.has_secret(name)
}

#[test]
fn a_grant_covers_one_caller_tool_and_pattern_for_its_uses() {
    let home = Home::new();
    let id = grant(&home, "workspace/TMP_*", "2");
    let server = home.server();
    assert!(!runs_without_approval(
        &home,
        &server.agent(&home.add_user("bot", "agent"), Revision::July2026),
        "TMP_BOT"
    ));
    assert!(!runs_without_approval(&home, &home, "OTHER"));
    assert_eq!(["TMP_1", "TMP_2", "TMP_3"].map(|name| runs_without_approval(&home, &home, name)), [true, true, false]);
    assert!(home.grants().is_empty());
    assert!(home.records("approved").iter().all(|record| record["grant"] == id && record["actor"] == "admin"));
}

#[test]
fn a_stale_plan_and_a_failed_claim_spend_nothing() {
    let home = Home::new();
    grant(&home, "*", "1");
    let stale = home.plan(ADD, valued("A", "value"));
    home.put_secret("A");
    home.confirm(&stale).is("stale");
    let plan = home.plan(ADD, valued("B", "value"));
    home.break_store_when("NEW.kind = 'running'");
    home.confirm(&plan).is("failed");
    home.repair_store();
    assert!(!home.has_secret("B") && home.grants()[0]["uses_left"] == 1);
    home.confirm(&plan).is("executed");
}

#[test]
fn a_grant_never_covers_an_irreversible_plan_a_quorum_or_named_approvers() {
    let home = Home::new();
    assert_mentions(&try_grant(&home, REMOVE, "*", "1h", "1").refused().stdout, &["irreversible"]);
    home.add_user("ana", "approver");
    home.append_config(
        "[[rules]]\nresources = [\"*PAIR\"]\napprovals = 2\n[[rules]]\nresources = [\"*ANA\"]\napprovers = [\"ana\"]",
    );
    grant(&home, "*", "9");
    assert_eq!(["PAIR", "ANA", "PLAIN"].map(|name| runs_without_approval(&home, &home, name)), [false, false, true]);
}

#[test]
fn a_grant_ends_when_it_expires_its_admin_is_removed_or_its_target_changes() {
    let home = Home::new();
    try_grant(&home, ADD, "*", "300ms", "9").ok();
    eventually("the grant lapses", || home.grants().is_empty());
    assert!(!runs_without_approval(&home, &home, "LATE"));

    let second = home.add_user("second", "admin");
    home.pawl_as(
        &second,
        &["grant", "add", "--caller", "local", "--tool", ADD, "--resource", "*", "--for", "1h", "--uses", "9"],
    )
    .ok();
    home.pawl_as(&home.admin, &["user", "remove", "second"]).ok();
    assert!(!runs_without_approval(&home, &home, "ORPHANED"));

    grant(&home, "*", "9");
    home.write_config(&home.config().replace("secrets/global", "secrets/workspace"));
    assert!(!runs_without_approval(&home, &home, "MOVED"));
}

#[test]
fn bad_terms_and_other_roles_give_no_grant() {
    let home = Home::new();
    for (tool, resource, span, uses) in [
        ("secrets_ad", "*", "1h", "1"),
        ("secrets_list", "*", "1h", "1"),
        (ADD, "[", "1h", "1"),
        (ADD, "*", "90d", "1"),
        (ADD, "*", "1h", "0"),
    ] {
        try_grant(&home, tool, resource, span, uses).refused();
    }
    let ana = home.add_user("ana", "approver");
    for (token, caller) in [(&ana, "local"), (&home.admin, "nobody"), (&home.admin, "ana")] {
        home.pawl_as(
            token,
            &["grant", "add", "--caller", caller, "--tool", ADD, "--resource", "*", "--for", "1h", "--uses", "1"],
        )
        .refused();
    }
    assert!(home.records("grant_added").is_empty());
}

#[test]
fn racing_processes_spend_each_use_once() {
    let home = Home::new();
    grant(&home, "*", "3");
    let clients = [(); 4].map(|()| home.client());
    let racers: Vec<_> =
        (0..12).map(|n| (&clients[n % 4], home.plan(ADD, valued(&format!("K{n}"), "value")))).collect();
    let calls: Vec<_> =
        racers.iter().map(|(client, plan)| (client, client.send_call(ADD, plan.confirming()))).collect();
    calls.into_iter().for_each(|(client, id)| drop(client.answer(id)));
    assert_eq!((0..12).filter(|n| home.has_secret(&format!("K{n}"))).count(), 3);
}

#[test]
fn overlapping_changes_with_either_commit_failing_invent_and_lose_nothing() {
    let home = Home::new();
    home.prepend_config("open_requests = 1000");
    let enforcers = [home.client(), home.client()];
    let cases = [false, true].into_iter().flat_map(|revoking| [0, 1].map(|failing| (revoking, failing)));
    for (round, ((revoking, failing), reversed)) in cases.flat_map(|case| [(case, false), (case, true)]).enumerate() {
        let [first, second] = ["LEFT", "RIGHT"].map(|side| format!("{side}{round}X"));
        let glob = |prefix: &str| format!("workspace/{prefix}*");
        let standing = revoking.then(|| grant(&home, &glob(&second), "9"));
        let marks = [&first, standing.as_ref().unwrap_or(&second)];
        home.break_store_when(&format!("NEW.detail LIKE '%{}%'", marks[failing]));
        let change = |side: usize| match (side, &standing) {
            (1, Some(id)) => home.pawl_as(&home.admin, &["grant", "revoke", id]),
            _ => try_grant(&home, ADD, &glob([&first, &second][side]), "1h", "9"),
        };
        thread::scope(|scope| {
            for side in if reversed { [1, 0] } else { [0, 1] } {
                scope.spawn(move || assert_eq!(change(side).status.success(), side != failing));
            }
        });
        home.repair_store();

        let stored = serde_json::json!(home.grants()).to_string();
        for (prefix, expected) in [(&first, failing != 0), (&second, (failing != 1) != revoking)] {
            assert_eq!(stored.contains(prefix), expected, "round {round}: {stored}");
            for (number, enforcer) in enforcers.iter().enumerate() {
                assert_eq!(
                    runs_without_approval(&home, enforcer, &format!("{prefix}{number}")),
                    expected,
                    "round {round}"
                );
            }
        }
    }
    home.pawl(&["audit", "verify"]).ok();
}

//! A spent approval stays spent, whatever is done to the store.

use std::fs;

use serde_json::Value;

use super::{BUMP, Backend, bump, grant_secret_adds};
use crate::support::{ADD, EntryPoint, Home, Plan, Revision, assert_mentions, eventually, valued};

const ONCE: [&str; 2] = ["t/1", "t/2"];

/// Asserts that the home was left as a restore leaves it, and that the plan does not run even with writes on.
#[track_caller]
fn assert_restored(home: &Home, entry_point: &impl EntryPoint, plan: &Plan) {
    assert!(entry_point.confirm(plan).is_error());
    assert!(home.is_read_only() && home.approvals().is_empty() && home.grants().is_empty());
    home.set_read_only(false);
    entry_point.confirm(plan).is("withdrawn").changed(Value::Null).says("restored");
    home.pawl(&["audit", "verify"]).ok();
}

#[test]
fn a_backup_opens_read_only_with_nothing_open() {
    let home = Home::new();
    let backend = Backend::for_home(&home, "/none", "");
    home.set_lifetime("lease", "1h");
    let running = home.approved_removal(&home, "RUNNING");
    home.crash_while_running(&running);
    let plan = home.approved(&home, BUMP, bump("t"));
    home.requested_removal(&home, "ASKED");
    grant_secret_adds(&home);
    let backup = home.backup();
    home.redeem(&plan).is("executed");

    let restored = home.restored_from(&backup);
    assert!(restored.is_read_only() && restored.approvals().is_empty() && restored.grants().is_empty());
    assert_restored(&restored, &restored, &plan);
    restored.confirm(&running).is("unknown");
    // A backup does not hold the key, and on PostgreSQL a secret argument needs the one that the store knows.
    if home.is_on_postgres() {
        fs::copy(home.join("pawl.key"), restored.join("pawl.key")).unwrap();
    }
    restored.confirm(&restored.plan(ADD, valued("NEW", "value"))).is("awaiting_approval");
    assert_eq!(backend.bumps(), ONCE);
    assert!(!home.is_read_only() && home.grants().len() == 1, "the backup changed the live store");
}

#[test]
fn a_store_that_is_rolled_back_under_a_server_runs_nothing_again() {
    let home = Home::new();
    let backend = Backend::for_home(&home, "/none", "");
    let (server, plan) = (home.client(), home.approved(&home, BUMP, bump("t")));
    grant_secret_adds(&home);
    home.dump();
    home.redeem(&plan).is("executed");
    home.roll_back();
    assert_restored(&home, &server, &plan);
    assert_eq!((backend.bumps(), home.records("restored").len()), (ONCE.map(String::from).into(), 1));
}

#[test]
fn replicas_that_each_saw_the_lost_records_restore_the_store_once() {
    let home = Home::new();
    let other = home.draft(|config| config);
    home.dump();
    other.add_user("ana", "approver");
    home.add_user("ben", "approver");
    home.roll_back();
    home.set_read_only(false);
    other.add_user("cy", "approver");
    assert!(!home.is_read_only() && home.records("restored").len() == 1);
}

#[test]
fn a_copy_of_the_whole_home_holds_no_approval() {
    let home = Home::on_sqlite();
    let backend = Backend::for_home(&home, "/none", "");
    let plan = home.approved(&home, BUMP, bump("t"));
    let copy = home.restored_from(&home.join("pawl.db"));
    fs::copy(home.join("last-commit"), copy.join("last-commit")).unwrap();
    home.redeem(&plan).is("executed");
    assert_restored(&copy, &copy, &plan);
    assert_eq!(backend.bumps(), ONCE);
}

#[test]
fn a_server_whose_files_are_removed_executes_nothing_and_is_not_ready() {
    for removed in [&["pawl.db", "pawl.db-wal", "pawl.db-shm"][..], &["pawl.db-wal", "pawl.db-shm"], &["pawl.db-shm"]] {
        let home = Home::on_sqlite();
        let backend = Backend::for_home(&home, "/none", "");
        home.set_lifetime("wait", "200ms");
        let (token, servers) = (home.add_user("bot", "agent"), [home.server(), home.server()]);
        let agents = servers.each_ref().map(|server| server.agent(&token, Revision::July2026));
        let plan = home.approved(&agents[0], BUMP, bump("t"));
        removed.iter().for_each(|name| fs::remove_file(home.join(name)).unwrap());
        if removed.contains(&"pawl.db") {
            home.pawl(&["init"]).ok();
        }
        for (server, agent) in servers.iter().zip(&agents) {
            assert!(!agent.send_call(BUMP, plan.confirming()).1.receive().body.contains("executed"));
            server.request("GET /readyz", &[], "").is(503);
        }
        assert!(backend.bumps().is_empty(), "{removed:?}");
    }
}

#[test]
fn losing_the_write_ahead_log_of_a_killed_server_does_not_bring_an_approval_back() {
    let home = Home::on_sqlite();
    let backend = Backend::for_home(&home, "/none", "");
    let plan = home.approved(&home, BUMP, bump("t"));
    let server = home.client();
    server.redeem(&plan).is("executed");
    server.kill();
    ["pawl.db-wal", "pawl.db-shm"].iter().for_each(|name| fs::remove_file(home.join(name)).unwrap());
    assert_restored(&home, &home, &plan);
    assert_eq!(backend.bumps(), ONCE);
}

#[test]
fn a_backup_that_is_copied_over_a_store_in_use_is_not_mixed_with_it() {
    let home = Home::on_sqlite();
    let backend = Backend::for_home(&home, "/none", "");
    home.set_lifetime("wait", "200ms");
    let (server, backup) = (home.client(), home.backup());
    let plan = home.approved(&server, BUMP, bump("t"));
    fs::copy(&backup, home.join("pawl.db")).unwrap();
    eventually("the server notices", || server.confirm(&plan)["message"].to_string().contains("replaced"));
    server.close();

    assert_mentions(&home.pawl(&["audit", "verify"]).refused().stderr, &["pawl.db-wal", "move"]);
    assert_eq!(fs::read(home.join("pawl.db")).unwrap(), fs::read(&backup).unwrap());
    ["pawl.db-wal", "pawl.db-shm"].iter().for_each(|name| fs::remove_file(home.join(name)).unwrap());
    home.pawl(&["audit", "verify"]).ok();
    assert!(home.is_read_only() && backend.bumps().is_empty());
}

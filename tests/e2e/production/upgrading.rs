//! Stores of other formats.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::{BUMP, Backend, bump};
use crate::support::mock::{HttpMock, Response};
use crate::support::postgres::{Cluster, new_schema};
use crate::support::{ADD, EntryPoint, Home, Plan, Revision, Run, Server, assert_mentions, eventually, valued};

fn format(home: &Home) -> String {
    home.text("SELECT value FROM meta WHERE name = 'format'")
}

#[track_caller]
fn assert_intact(home: &Home, head: &str, plans: &[(Plan, String)]) {
    for (plan, status) in plans {
        home.confirm(plan).is(status);
    }
    assert_eq!(format(home), "2");
    home.pawl(&["audit", "verify", "--head", head]).ok();
    assert_mentions(&home.pawl_as(&home.admin, &["user", "list"]).ok().stdout, &["approver", "owned by"]);
    home.redeem(&home.approved(home, ADD, valued("NEW", "value"))).is("executed");
}

#[test]
fn a_store_of_format_1_opens_intact_and_keeps_nothing_that_could_test_a_guess() {
    let (home, head, plans) = Home::of_format_1();
    let key = home.text("SELECT value FROM meta WHERE name = 'key'");
    let proposal = home.text("SELECT proposal FROM plans WHERE proposal LIKE '%$secret%'");
    let intent = serde_json::from_str::<serde_json::Value>(&proposal).unwrap()["intent"].as_str().unwrap().to_owned();
    let grant = home.text("SELECT terms FROM grants");
    let backup = String::from_utf8_lossy(&fs::read(home.backup()).unwrap()).into_owned();
    assert!(!backup.contains(&key) && !backup.contains(&intent));

    home.set_read_only(false);
    assert_eq!((home.text("SELECT terms FROM grants"), home.records("upgraded").len()), (grant, 1));
    assert!(!home.store_holds(&key) && !home.store_holds(&intent) && !home.is_read_only());
    assert_intact(&home, &head, &plans);
}

#[test]
fn inspecting_a_store_of_format_1_does_not_upgrade_it() {
    let (home, head, _) = Home::of_format_1();
    assert_mentions(&home.pawl(&["doctor"]).ok().stdout, &["earlier release"]);
    assert_eq!(home.pawl(&["audit", "verify", "--json"]).ok().json()["head"], head);
    home.pawl(&["policy", "explain", ADD, &valued("NEW", "value").to_string()]).ok();
    home.pawl_as(&home.admin, &["user", "list"]).ok();
    home.pawl(&["approvals", "watch"]).refused();
    home.backup();
    assert_eq!(format(&home), "1");
}

#[test]
fn a_kill_during_the_migration_leaves_format_1_as_it_was() {
    let (home, head, plans) = Home::of_format_1();
    home.sql(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
         INSERT INTO plans SELECT id || i, intent, caller, state, since, until, cleared, seq, doubt, progress, proposal
         FROM n, plans",
    );
    // The migration's last step does not finish.
    let (stall, has_stalled): (_, &dyn Fn() -> bool) = match home.is_on_postgres() {
        true => ("pg_sleep(4) IS NULL", &|| {
            home.count("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'") > 0
        }),
        false => ("(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n)", &|| {
            home.join("pawl.db-wal").metadata().is_ok_and(|log| log.len() > 1 << 20)
        }),
    };
    home.break_store_when(&format!("NEW.kind = 'upgraded' AND {stall}"));
    let mut upgrading = home.command(&["read-only", "on"]).spawn().unwrap();
    eventually("the migration is under way", has_stalled);
    upgrading.kill().and_then(|()| upgrading.wait()).unwrap();
    home.repair_store();

    assert_eq!(format(&home), "1");
    assert_eq!(home.count("SELECT count(cleared) FROM plans WHERE proposal LIKE '%\"intent\"%'"), 4004);
    assert_intact(&home, &head, &plans);
    assert_eq!(home.count("SELECT count(*) FROM plans WHERE token <> ''"), 4005);
}

#[test]
fn a_store_from_a_newer_release_is_refused_untouched() {
    let home = Home::on_sqlite();
    home.sql("UPDATE meta SET value = '3' WHERE name = 'format'");
    let before = fs::read(home.join("pawl.db")).unwrap();
    for command in
        [&["serve"][..], &["read-only", "on"], &["init"], &["store", "backup", &home.join("b").display().to_string()]]
    {
        let said = home.pawl(command).refused().stderr;
        assert!(said.contains("upgrade") || command == ["init"], "{said}");
    }
    assert_eq!(fs::read(home.join("pawl.db")).unwrap(), before);
}

#[test]
fn a_server_stops_when_a_newer_release_upgrades_its_store() {
    let home = Home::new();
    let (server, plan) = (home.client(), home.approved_removal(&home, "KEY"));
    home.sql("UPDATE meta SET value = '3' WHERE name = 'format'");
    server.confirm(&plan).is("failed").says("upgrade");
    assert!(home.has_secret("KEY"));
}

/// The released program, in this home.
fn released(home: &Home, args: &[&str]) -> Command {
    let mut command = Command::new(std::env::var("PAWL_RELEASED").expect("run scripts/test-full released"));
    command.args(args).env("PAWL_HOME", home.path()).env("PAWL_TOKEN", &home.admin);
    command
}

#[test]
#[ignore = "needs PostgreSQL and the last release; run scripts/test-full"]
fn the_released_server_fails_closed_and_its_webhooks_and_backups_lose_nothing() {
    let cluster = Cluster::start();
    for store in [String::new(), format!("store = {:?}", new_schema(&cluster.url()))] {
        let mut home = Home::empty();
        let is_up = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
        let status = std::sync::Arc::clone(&is_up);
        let receiver = HttpMock::start(None, move |_| {
            Response::json(if status.load(std::sync::atomic::Ordering::SeqCst) { 200 } else { 500 }, json!({}))
        });
        home.write_config(&format!("{store}\n[[webhooks]]\nurl = {:?}\nformat = \"slack\"", receiver.url));
        let backend = Backend::for_home(&home, "/none", "");
        let text = |run: Run, field: &str| run.ok().json()[field].as_str().unwrap().to_owned();
        home.admin = text(Run::of(&mut released(&home, &["init", "--json"])), "admin_token");
        let run = |args: &[&str]| Run::of(&mut released(&home, args));
        run(&["read-only", "off"]).ok();
        let token = text(run(&["user", "add", "bot", "--role", "agent", "--json"]), "token");
        let old = Server::start(released(&home, &["serve", "--http", "127.0.0.1:0"]));
        let agent = old.agent(&token, Revision::July2026);
        let [spent, open] = ["t", "open"].map(|tag| agent.request(BUMP, bump(tag)));
        run(&["approve", &spent.id, &open.id, "--reason", "as discussed"]).ok();
        run(&["store", "backup", home.join("backup").to_str().unwrap()]).ok();
        agent.redeem(&spent).is("executed");

        home.pawl(&["doctor"]);
        agent.status(&open).is("approved");
        home.set_read_only(false);
        agent.send_call(BUMP, open.confirming()).1.receive().is(503);
        old.request("GET /readyz", &[], "").is(503);
        assert_mentions(&run(&["approvals"]).refused().stderr, &["upgrade Pawl"]);
        drop(old);

        receiver.take_requests();
        is_up.store(true, std::sync::atomic::Ordering::SeqCst);
        let restored = home.restored_from(&home.join("backup"));
        let servers = [home.server(), restored.server()];
        for (server, status) in servers.iter().zip(["executed", "withdrawn"]) {
            let agent = server.agent(&token, Revision::July2026);
            agent.confirm(&spent).is(status);
            agent.confirm(&open).is("withdrawn").says("upgraded");
        }
        eventually("the backlog is sent", || receiver.take_requests().iter().any(|it| it.body.contains("is executed")));
        assert_eq!(backend.bumps(), ["t/1", "t/2"]);
    }
}

//! Replicas on PostgreSQL.

use std::fs;
use std::process::Command;

use serde_json::json;

use super::{BUMP, Backend, bump};
use crate::support::postgres::{Cluster, PASSWORD, SHARED_SERVER, new_schema, psql};
use crate::support::{ConsoleSession, EntryPoint, Home, Revision, Run, assert_mentions, eventually};

/// The tests that cannot run on PostgreSQL, each as part of a test's path.
const SQLITE_ONLY: [&str; 4] = [
    // They count the configuration's lines or compare its text, and PostgreSQL needs one more line, `store`.
    "config::",
    "add_pins_a_component",
    // It sets the clock, and on PostgreSQL the time comes from the database server.
    "interleavings::",
    // It overwrites the SQLite file.
    "a_store_that_is_not_a_database",
];

/// A rerun of fewer tests than this means that most of the suite was filtered out by mistake.
const MIN_TESTS: usize = 300;

/// This test binary, not yet started.
fn suite() -> Command {
    Command::new(std::env::current_exe().unwrap())
}

/// The paths of the tests that run by default, which are those that are not ignored.
fn default_tests() -> Vec<String> {
    let list = |args: &[&str]| -> Vec<String> {
        let listed = Run::of(suite().arg("--list").args(args)).ok().stdout;
        listed.lines().filter_map(|line| line.strip_suffix(": test")).map(String::from).collect()
    };
    let ignored = list(&["--ignored"]);
    list(&[]).into_iter().filter(|test| !ignored.contains(test)).collect()
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test-full"]
fn the_whole_suite_passes_on_it() {
    let tests = default_tests();
    for part in SQLITE_ONLY {
        assert!(tests.iter().any(|test| test.contains(part)), "{part:?} in SQLITE_ONLY matches no test");
    }
    let expected = tests.iter().filter(|test| !SQLITE_ONLY.iter().any(|part| test.contains(part))).count();
    assert!(expected >= MIN_TESTS, "only {expected} tests would run");

    let cluster = Cluster::start();
    let skips = SQLITE_ONLY.iter().flat_map(|part| ["--skip", part]);
    let run = Run::of(suite().args(skips).args(["--quiet", "--color=never"]).env(SHARED_SERVER, cluster.url()));
    assert!(run.status.success(), "{}", run.text());
    assert_mentions(&run.stdout, &[&format!("ok. {expected} passed; 0 failed")]);

    // The harness gives each home an empty schema, which has tables only if Pawl kept its store there. A few tests
    // have no such home, and many have several.
    let stores = psql(&cluster.url(), "SELECT count(*) FROM pg_tables WHERE tablename = 'audit'");
    let stores: usize = stores.trim().parse().unwrap();
    println!("{expected} tests made {stores} stores on PostgreSQL");
    assert!(stores >= expected / 2, "{expected} tests made only {stores} stores on PostgreSQL");
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test-full"]
fn three_replicas_with_homes_of_their_own_share_each_step_and_outlive_a_restart() {
    let cluster = Cluster::start();
    let home = Home::on(&new_schema(&cluster.url()));
    home.write_config("# No plugins.");
    let backend = Backend::for_home(&home, "/none", "");
    home.set_lifetime("wait", "10m");
    let others = [(); 2].map(|()| Home::empty());
    others.iter().for_each(|other| other.write_config(&home.config()));
    let replicas = [home.server(), others[0].server(), others[1].server()];
    let first = replicas[0].agent(&home.add_user("bot", "agent"), Revision::November2025);
    let (third, mut changes) = (first.through(replicas[2].address), first.listen());
    let admin =
        ConsoleSession { address: replicas[1].address, ..ConsoleSession::sign_in(replicas[0].address, &home.admin) };

    for tag in ["before", "after"] {
        let plan = first.request(BUMP, bump(tag));
        let (_, mut waiting) = first.send_waiting(&home, &plan);
        admin.decide("approve", &plan).is(303);
        waiting.answer().is("approved");
        third.confirm(&plan).is("executed");
        assert_eq!(first.confirm(&plan)["replayed"], true);
        cluster.crash();
        replicas.iter().for_each(|it| eventually("it is ready", || it.request("GET /readyz", &[], "").status == 200));
    }

    let (cancelled, stopped) = (first.request(BUMP, bump("cancelled")), home.approved(&first, BUMP, bump("stopped")));
    let (id, mut waiting) = first.send_waiting(&home, &cancelled);
    third.cancel(id);
    waiting.answer().is("withdrawn");
    admin.submit("/mode", &[("read_only", "on")]).is(303);
    third.confirm(&stopped).is("refused");
    assert!(std::iter::from_fn(|| changes.chunk()).any(|event| event.contains("list_changed")));
    assert_eq!(*backend.bumps.lock(), ["before/1", "before/2", "after/1", "after/2"]);
    others[0].pawl(&["audit", "verify"]).ok();
}

#[test]
#[ignore = "needs PostgreSQL and faketime; run scripts/test-full"]
fn lifetimes_follow_the_stores_clock_and_not_a_replicas() {
    let cluster = Cluster::start();
    let home = Home::on(&new_schema(&cluster.url()));
    let plan = home.approved_removal(&home, "KEY");
    let mut skewed = Command::new("faketime");
    skewed.args([
        "-m",
        "--exclude-monotonic",
        "+2 days",
        env!("CARGO_BIN_EXE_pawl"),
        "call",
        &plan.tool,
        &plan.confirming().to_string(),
    ]);
    Run::of(skewed.env("PAWL_HOME", home.path())).ok();
    assert!(!home.has_secret("KEY"));
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test-full"]
fn a_sqlite_home_moves_over_tls_with_its_chain_and_no_approval_is_left_behind() {
    let (cluster, home) = (Cluster::start(), Home::new());
    let (old_server, plan) = (home.client(), home.approved_removal(&home, "KEY"));
    // In small batches, since a call that queues for too long is answered "busy" and leaves no `read` record.
    for _ in 0..30 {
        let calls = [(); 50].map(|()| old_server.send_call("secrets_list", json!({})));
        calls.into_iter().for_each(|id| drop(old_server.answer(id).is("ok")));
    }
    eventually("the reads are recorded", || home.records("read").len() == 1500);
    let (records, original) = (home.audit(), home.config());
    fs::write(home.join("password"), format!("{PASSWORD}\n")).unwrap();
    fs::write(home.join("ca.pem"), &cluster.certificate.pem).unwrap();
    let configure = |user: &str, query: &str, keys: &str| {
        home.write_config(&format!(
            "store = \"postgres://{user}@127.0.0.1:{}/guarded{query}\"\n{keys}\n{original}",
            cluster.port
        ));
    };
    let password = "store_password = { file = \"password\" }";

    for (user, query, keys, words) in [
        (&*format!("guarded:{PASSWORD}"), "", "", "store_password"),
        ("guarded", "?sslmode=require", password, "certificate"),
        ("guarded", "", "store_ca_file = \"ca.pem\"", "password"),
    ] {
        configure(user, query, keys);
        let said = home.pawl(&["store", "copy"]).refused().stderr;
        assert!(said.contains(words) && !said.contains(PASSWORD), "{said}");
    }
    configure("guarded", "?sslmode=verify-full", &format!("{password}\nstore_ca_file = \"ca.pem\""));
    home.pawl(&["store", "copy"]).ok();
    assert_eq!(home.audit(), records);
    home.pawl(&["audit", "verify", "--head", records.last().unwrap()["hash"].as_str().unwrap()]).ok();

    old_server.confirm(&plan).is("failed").says("moved");
    assert!(home.has_secret("KEY"));
    home.confirm(&plan).is("executed");
    assert_mentions(&home.pawl(&["store", "copy"]).refused().stderr, &["already"]);
}

//! Large stores, replicas and long runs.

use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use crate::Options;
use crate::connection::Server;
use crate::gated::{self, CALLERS, Pawl, cycles_a_second};
use crate::report::{Report, median, memory_mib, timed};
use crate::stdio::throughput;
use crate::support::postgres::{Cluster, new_schema};
use crate::support::{ConsoleSession, Home, eventually, fixture};

fn with_echo() -> Home {
    let home = Home::new();
    home.add_plugin("bench", &fixture("echo"), "");
    home
}

/// One server whose log has this many valid records, and one whose store has this many ended plans.
fn large_stores(records: usize, plans: usize) -> (Pawl, Pawl) {
    let logged = with_echo();
    let reader = Server::pawl(&logged, "bench_echo", "name");
    let mut connection = reader.start();
    throughput(&mut connection, records, 16);
    connection.stop();
    (0..20).for_each(|number| drop(logged.requested_removal(&logged, &format!("ASKED_{number}"))));

    // Copies of one real plan, each with a record. Their hashes are wrong, and nothing here verifies them.
    let stored = Pawl::on(Home::new(), 1);
    cycles_a_second(&stored, 1);
    stored.home.sql(&format!(
        "PRAGMA cache_size = -1000000;
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {plans})
         INSERT INTO plans SELECT lower(hex(randomblob(8))), intent, caller, state, since, until, may_be_sent, seq, needs_finding, progress, proposal, token
         FROM n, (SELECT * FROM plans LIMIT 1) WHERE i <= {plans};
         INSERT INTO audit (at, kind, actor, tool, plan, detail, hash) SELECT until, state, caller, 'secrets_remove', id, '{{}}', '' FROM plans;
         PRAGMA wal_checkpoint(TRUNCATE)"
    ));
    (Pawl::on(logged, 1), stored)
}

pub fn stores(options: &Options) -> Report {
    let large = options.size(1_000_000, 2000);
    let stores = [
        (format!("{large} records, or plans"), large_stores(large, large)),
        ("1,000 records, or no plans".into(), large_stores(1000, 0)),
    ];
    Report::of(options, &stores, |(logged, stored)| {
        let admin = ConsoleSession::sign_in(logged.servers[0].address, &logged.home.admin);
        eventually("the chain is verified", || admin.get("/history").body.contains(">verified<"));
        let pages = [
            "/",
            "/history",
            "/history?kind=read",
            "/history?actor=admin",
            "/history?actor=local&tool=bench_echo",
            "/history?actor=admin&tool=bench_echo",
        ];
        let mut figures: Vec<_> = pages
            .iter()
            .map(|page| timed(format!("`{page}`"), options.size(51, 1), || admin.get(page).is(200)))
            .collect();
        let mut peak = 0.0;
        figures.push(timed("`pawl audit verify`", 1, || {
            let mut verify = logged.home.command(&["audit", "verify"]).stdout(Stdio::null()).spawn().unwrap();
            while verify.try_wait().unwrap().is_none() {
                peak = memory_mib(verify.id(), "VmHWM").unwrap_or(peak);
                thread::sleep(Duration::from_micros(500));
            }
            assert!(verify.wait().unwrap().success());
        }));
        figures.push(("Its peak memory (MiB)".into(), peak));
        figures.extend(gated::measure(options, stored));
        figures
    })
}

pub fn replicas(options: &Options) -> Report {
    let cluster = Cluster::start();
    let fleets = [("2 replicas", 2), ("1 replica", 1)]
        .map(|(name, replicas)| (name, Pawl::on(Home::on(&new_schema(&cluster.url())), replicas)));
    Report::of(options, &fleets, |fleet| gated::measure(options, fleet))
}

/// Reads, cycles, refusals and pages, over and over, in a single round.
pub fn soak(options: &Options) -> Report {
    let (home, span) = (with_echo(), Duration::from_secs(options.size(600, 1) as u64));
    home.set_lifetime("retention", "30s");
    let (pawl, began, mut samples) = (Pawl::on(home, 1), Instant::now(), Vec::new());
    let admin = ConsoleSession::sign_in(pawl.servers[0].address, &pawl.home.admin);
    while began.elapsed() < span || samples.len() < 10 {
        let mut agent = pawl.agent(0);
        for _ in 0..options.size(200, 2) {
            agent.call("bench_echo", r#"{"name":"hello"}"#, "ok");
        }
        agent.call("secrets_remove", "{}", "invalid");
        cycles_a_second(&pawl, options.size(4, 1) * CALLERS);
        ["/", "/history"].iter().for_each(|page| drop(admin.get(page).is(200)));
        samples.push(memory_mib(pawl.servers[0].pid(), "VmRSS").unwrap());
    }
    let tenths: Vec<_> = samples.chunks(samples.len() / 10).take(10).map(median).collect();
    let (warm, most) = (tenths[1], tenths[1..].iter().copied().fold(0.0, f64::max));
    let figures = [
        ("Gated cycles", (samples.len() * options.size(4, 1) * CALLERS) as f64),
        ("Resident in the second tenth (MiB)", warm),
        ("In the last tenth (MiB)", tenths[9]),
        ("Greatest growth (%)", (most / warm - 1.0) * 100.0),
    ];
    Report::once(figures.map(|(work, value)| (work.into(), value)).into())
}

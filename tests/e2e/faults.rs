//! Agents and an approver work through three servers while faults are injected: kills, pauses, a full disk,
//! clock jumps, store outages, read-only mode, restored backups, and `doctor` run with another configuration.
//! Afterwards the effects that the backend received are compared with the audit log.
//!
//! `PAWL_SEED` picks the faults, and `PAWL_KILLS` says how many `kill -9`s a run lasts.

mod chaos;
mod invariants;
mod traffic;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::json;

use crate::support::mock::{HttpMock, Response};
use crate::support::postgres::{Cluster, new_schema};
use crate::support::{Home, fixture};
use chaos::{Fleet, Proxy};

const AGENTS: u64 = 4;
const LEASE: Duration = Duration::from_millis(800);

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn run(home: &Home, postgres: Option<(&Cluster, &Proxy)>) {
    let (seed, effects) = (setting("PAWL_SEED", 1), Arc::<Mutex<Vec<String>>>::default());
    let seen = Arc::clone(&effects);
    let backend = HttpMock::start(None, move |request| {
        if let Some(effect) = request.path().strip_prefix("/bumps/") {
            seen.lock().push(effect.into());
            // Delays the reply, so that many faults fall between an effect and its reply.
            thread::sleep(Duration::from_millis(fastrand::u64(..15)));
        }
        Response::json(200, json!(0))
    });
    home.write_config("open_requests = 10000");
    home.add_plugin("counter", &fixture("counter"), &format!("url = {:?}", backend.url));
    home.set_lifetime("lease", &format!("{}ms", LEASE.as_millis()));
    home.set_lifetime("wait", "300ms");
    let (fleet, done) = (Fleet::start(home, postgres, Arc::clone(&effects)), AtomicBool::new(false));

    let (faults, traces) = thread::scope(|scope| {
        let (fleet, done) = (&fleet, &done);
        let agents: Vec<_> = (0..AGENTS)
            .map(|agent| scope.spawn(move || traffic::run_agent(fleet, seed * AGENTS + agent, done)))
            .collect();
        let faults = scope.spawn(move || fleet.inject_faults(seed, setting("PAWL_KILLS", 40))).join();
        done.store(true, Ordering::SeqCst);
        (faults.unwrap(), agents.into_iter().flat_map(|agent| agent.join().unwrap()).collect::<Vec<_>>())
    });
    let outcomes = invariants::check(&fleet, &traces);
    println!("seed {seed}: {faults:?}; {} plans, {} effects; {outcomes:?}", traces.len(), effects.lock().len());
}

#[test]
#[ignore = "needs faketime; run scripts/test-full"]
fn on_sqlite() {
    run(&Home::new(), None);
}

#[test]
#[ignore = "needs PostgreSQL and faketime; run scripts/test-full"]
fn on_postgres() {
    let cluster = Cluster::start();
    let proxy = Proxy::to(cluster.port);
    let url = new_schema(&cluster.url()).replace(&format!(":{}/", cluster.port), &format!(":{}/", proxy.port));
    run(&Home::on(&url), Some((&cluster, &proxy)));
}

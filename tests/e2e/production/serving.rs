//! Probes, metrics, logs, stopping and overload.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{BUMP, Backend, bump};
use crate::support::{EntryPoint, Home, Revision, Server, assert_mentions, eventually};

#[test]
fn probes_and_metrics_are_accurate_and_hold_nothing_private() {
    let home = Home::new();
    let server = home.server();
    let get = |path: &str| server.request(&format!("GET {path}"), &[("host", "pawl.svc.invalid")], "");
    let agent = server.agent(&home.add_user("bot", "agent"), Revision::July2026);
    agent.redeem(&home.approved_removal(&agent, "KEY")).is("executed");
    home.requested_removal(&agent, "OTHER");
    get("/readyz").is(200);
    let metrics = get("/metrics").is(200).body;
    assert_mentions(
        &metrics,
        &[
            "pawl_calls_total{status=\"planned\"} 2",
            "pawl_executions_total{outcome=\"executed\"} 1",
            "pawl_requests_open 1",
        ],
    );
    assert!(!metrics.contains("bot") && !metrics.contains("KEY"));
}

#[test]
fn a_store_that_refuses_writes_makes_a_server_unready_but_not_unhealthy() {
    let home = Home::new();
    let server = home.server();
    let agent = server.agent(&home.add_user("bot", "agent"), Revision::July2026);
    home.break_store();
    agent.call("secrets_list", json!({}));
    eventually("it is unready", || server.request("GET /readyz", &[], "").status == 503);
    server.request("GET /healthz", &[], "").is(200);
    home.repair_store();
    eventually("it is ready", || server.request("GET /readyz", &[], "").status == 200);
    eventually("the read is recorded after all", || home.records("read").len() == 1);
}

#[test]
fn sigterm_answers_the_waiting_finishes_the_running_and_flushes_the_log() {
    let home = Home::new();
    home.set_lifetime("wait", "10m");
    let backend = Backend::for_home(&home, "/bumps", "");
    let server = Server::start(home.command(&["serve", "--http", "127.0.0.1:0", "--json"]));
    let agent = server.agent(&home.add_user("bot", "agent"), Revision::November2025);
    let (running, asked) = (home.approved(&agent, BUMP, bump("t")), home.requested_removal(&agent, "KEY"));
    let (held, (_, mut waiting)) = (backend.hold.lock(), agent.send_waiting(&home, &asked));
    let (_, mut executing) = agent.send_call(BUMP, running.confirming());
    backend.await_bump();
    agent.call("secrets_list", json!({})).is("ok");

    server.signal(Signal::TERM);
    waiting.answer().is("awaiting_approval");
    eventually("it takes no more work", || std::net::TcpStream::connect(server.address).is_err());
    drop(held);
    executing.answer().is("executed");
    assert!(server.await_exit().success());
    assert_eq!(*backend.bumps.lock(), ["t/1", "t/2"]);
    assert_eq!((home.approvals().len(), home.records("read").len()), (1, 1));

    let lines: Vec<Value> = server.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let messages: Vec<_> =
        lines.iter().filter(|line| line["plan"] == running.id).map(|line| &line["message"]).collect();
    assert_eq!(messages, ["planned", "requested", "running", "executed"]);
}

#[test]
fn overload_is_told_busy_and_starves_neither_a_decision_nor_the_switch() {
    let home = Home::new();
    let backend = Backend::for_home(&home, "/counters", "limits = { concurrency = 1, time = \"1h\" }");
    let server = home.server();
    let agent = server.agent(&home.add_user("bot", "agent"), Revision::July2026);
    let (plan, held) = (home.requested_removal(&agent, "KEY"), backend.hold.lock());
    let (_, mut in_flight) = agent.send_call("counter_get", json!({"key": "k"}));
    eventually("the only sandbox slot is taken", || !backend.mock.take_requests().is_empty());
    let queued: Vec<_> = (0..200).map(|_| agent.send_call("counter_get", json!({"key": "k"})).1).collect();

    home.pawl_as(&home.admin, &["deny", &plan.id, "--server", &server.url()]).ok();
    home.pawl_as(&home.admin, &["read-only", "on", "--server", &server.url()]).ok();
    queued.into_iter().for_each(|mut call| drop(call.answer().is("failed").says("busy")));
    drop(held);
    in_flight.answer().is("ok");
}

#[test]
fn completions_name_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        assert_mentions(&Home::empty().pawl(&["completions", shell]).ok().stdout, &["approvals", "read-only"]);
    }
}

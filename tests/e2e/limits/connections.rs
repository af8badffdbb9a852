//! Probes, approvers and executions are served however many connections other clients hold.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use super::{Setup, assert_busy, grows_less_than};
use crate::support::mock::{HttpMock, Response};
use crate::support::{ConsoleSession, EntryPoint, Home, HttpConnection, Revision, TIMEOUT, fixture, poll};

/// Allows 128 connections: 112 for agents' requests, and 64 for everything else. The tests' own descriptors then
/// stay within the usual limit.
const DESCRIPTORS: u32 = 256;

/// Opens a connection, and sends this much of a request.
fn stall(setup: &Setup, parts: &[&[u8]]) -> TcpStream {
    let mut stream = TcpStream::connect(setup.address()).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    parts.iter().for_each(|part| _ = stream.write_all(part));
    stream
}

#[test]
fn stalled_bodies_share_one_budget() {
    let setup = Setup::start(Home::new(), 1024);
    let agent = setup.server.agent(&setup.bot, Revision::November2025);
    let plan = setup.home.approved_removal(&agent, "KEY");
    let head = format!("POST /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\n", setup.bot);
    let body = vec![b' '; (4 << 20) - 1];
    let parts = [head.as_bytes(), b"content-length: 4194304\r\n\r\n", &body];
    let stalled = grows_less_than(320, setup.server.pid(), || [(); 120].map(|()| stall(&setup, &parts)));
    let large = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"ping"}}{}"#, " ".repeat(1_000_000));
    assert_busy(setup.post(&large).receive());
    agent.redeem(&plan).is("executed");
    setup.assert_probes_and_admins_are_served();
    drop(stalled);
    poll("the memory is given back", || (setup.post(&large).receive().status == 200).then_some(()));
}

#[test]
fn unread_responses_share_one_budget() {
    let counter = format!("\"{}\"", "x".repeat(3_900_000));
    let target = HttpMock::start(None, move |_| Response::Plain(200, counter.clone()));
    let home = Home::new();
    home.add_plugin("big", &fixture("counter"), &format!("url = {:?}", target.url));
    let setup = Setup::start(home, 1024);
    let agent = setup.server.agent(&setup.bot, Revision::November2025);
    let send = || agent.send_call("big_get", json!({"key": "a"})).1;
    let mut unread = Vec::new();
    // Each response is 8 MB, more than the socket buffers hold, so the server has to keep it in memory.
    let refusal = (0..40).find_map(|_| {
        let mut connection = send();
        let head = connection.head();
        unread.push(connection);
        (head.status != 200).then_some(head)
    });
    assert!(refusal.expect("every response was kept").is(503).header("retry-after").is_some());
    agent.call("pawl_status", json!({})).is("ok");
    setup.assert_probes_and_admins_are_served();
    drop(unread);
    poll("the memory is given back", || (send().head().status == 200).then_some(()));
}

#[test]
fn idle_connections_are_closed_oldest_first_to_make_room() {
    let setup = Setup::start(Home::new(), DESCRIPTORS);
    let agent = setup.server.agent(&setup.bot, Revision::November2025);
    let plan = setup.home.requested_removal(&agent, "KEY");
    let (_, mut waiting) = agent.send_waiting(&setup.home, &plan);
    let beginnings: [&[u8]; 3] =
        [b"", b"GET /hea", b"POST /sign-in HTTP/1.1\r\nhost: localhost\r\ncontent-length: 100\r\n\r\ntoken="];
    let mut idle: Vec<_> = beginnings.iter().cycle().take(300).map(|sent| stall(&setup, &[sent])).collect();
    setup.server.request("GET /healthz", &[], "").is(200);
    let descriptors = std::fs::read_dir(format!("/proc/{}/fd", setup.server.pid())).unwrap().count();
    assert!(descriptors <= 128, "{descriptors} descriptors are open");
    idle[..3].iter_mut().for_each(|oldest| assert_eq!(oldest.read(&mut [0]).unwrap_or(0), 0));

    ConsoleSession::sign_in(setup.address(), &setup.home.admin).decide("approve", &plan).is(303);
    waiting.answer().is("approved");
    agent.redeem(&plan).is("executed");
    assert!(!setup.home.has_secret("KEY"));
    setup.assert_probes_and_admins_are_served();
}

#[test]
fn agents_cannot_take_the_last_connections() {
    let setup = Setup::start(Home::new(), DESCRIPTORS);
    let agent = setup.server.agent(&setup.bot, Revision::November2025);
    let plan = setup.home.requested_removal(&agent, "KEY");
    let (id, mut waiting) = agent.send_waiting(&setup.home, &plan);
    let listeners = [&agent, &setup.server.agent(&setup.bot, Revision::July2026)];
    let streams: Vec<_> = listeners.iter().cycle().take(111).map(|agent| agent.listen()).collect();
    assert_busy(agent.send("tools/list", json!({})).1.receive());
    setup.server.request("GET /healthz", &[], "").is(200);

    let notice = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}});
    let mut connection = HttpConnection::to(setup.address());
    agent.post(&mut connection, &notice);
    assert_busy(connection.receive());
    waiting.answer().is("withdrawn");

    // A connection's slot is given up just after its response has been written.
    let _last = poll("the slot is free", || {
        let (_, mut stream) =
            listeners[1].send("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
        (stream.head().status == 200).then_some(stream)
    });
    setup.assert_probes_and_admins_are_served();
    drop(streams);
    poll("agents get in again", || (agent.send("ping", json!({})).1.receive().status == 200).then_some(()));
}

//! Whatever connections agents and strangers hold, probes, people and executions go on.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use super::{Site, assert_busy, grows_less_than};
use crate::support::mock::{HttpMock, Response};
use crate::support::{Door, Home, PATIENCE, Revision, Visitor, Wire, fixture, poll};

/// Allows 128 connections: 112 for agents' requests, and 64 for everything else. The tests' own descriptors then
/// stay within the usual limit.
const DESCRIPTORS: u32 = 256;

/// Opens a connection, and sends this much of a request.
fn stall(site: &Site, parts: &[&[u8]]) -> TcpStream {
    let mut stream = TcpStream::connect(site.address()).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    parts.iter().for_each(|part| _ = stream.write_all(part));
    stream
}

#[test]
fn stalled_bodies_share_one_budget() {
    let site = Site::start(Home::new(), 1024);
    let agent = site.server.agent(&site.bot, Revision::November2025);
    let plan = site.home.approved_removal(&agent, "KEY");
    let head = format!("POST /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\n", site.bot);
    let body = vec![b' '; (4 << 20) - 1];
    let parts = [head.as_bytes(), b"content-length: 4194304\r\n\r\n", &body];
    let stalled = grows_less_than(320, site.server.pid(), || [(); 120].map(|()| stall(&site, &parts)));
    let large = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"ping"}}{}"#, " ".repeat(1_000_000));
    assert_busy(site.post(&large).receive());
    agent.redeem(&plan).is("executed");
    site.assert_people_get_in();
    drop(stalled);
    poll("the memory is given back", || (site.post(&large).receive().status == 200).then_some(()));
}

#[test]
fn unread_responses_share_one_budget() {
    let counter = format!("\"{}\"", "x".repeat(3_900_000));
    let target = HttpMock::start(None, move |_| Response::Plain(200, counter.clone()));
    let home = Home::new();
    home.add_plugin("big", &fixture("counter"), &format!("url = {:?}", target.url));
    let site = Site::start(home, 1024);
    let agent = site.server.agent(&site.bot, Revision::November2025);
    let send = || agent.send_call("big_get", json!({"key": "a"})).1;
    let mut unread = Vec::new();
    // Each is 8 MB, which is more than the kernel takes.
    let refusal = (0..40).find_map(|_| {
        let mut wire = send();
        let head = wire.head();
        unread.push(wire);
        (head.status != 200).then_some(head)
    });
    assert!(refusal.expect("every response was kept").is(503).header("retry-after").is_some());
    agent.call("pawl_status", json!({})).is("ok");
    site.assert_people_get_in();
    drop(unread);
    poll("the memory is given back", || (send().head().status == 200).then_some(()));
}

#[test]
fn idle_connections_are_closed_oldest_first_to_make_room() {
    let site = Site::start(Home::new(), DESCRIPTORS);
    let agent = site.server.agent(&site.bot, Revision::November2025);
    let plan = site.home.requested_removal(&agent, "KEY");
    let (_, mut waiting) = agent.send_waiting(&site.home, &plan);
    let beginnings: [&[u8]; 3] =
        [b"", b"GET /hea", b"POST /sign-in HTTP/1.1\r\nhost: localhost\r\ncontent-length: 100\r\n\r\ntoken="];
    let mut idle: Vec<_> = beginnings.iter().cycle().take(300).map(|sent| stall(&site, &[sent])).collect();
    site.server.request("GET /healthz", &[], "").is(200);
    let descriptors = std::fs::read_dir(format!("/proc/{}/fd", site.server.pid())).unwrap().count();
    assert!(descriptors <= 128, "{descriptors} descriptors are open");
    idle[..3].iter_mut().for_each(|oldest| assert_eq!(oldest.read(&mut [0]).unwrap_or(0), 0));

    Visitor::sign_in(site.address(), &site.home.admin).decide("approve", &plan).is(303);
    waiting.answer().is("approved");
    agent.redeem(&plan).is("executed");
    assert!(!site.home.has_secret("KEY"));
    site.assert_people_get_in();
}

#[test]
fn agents_cannot_take_the_last_connections() {
    let site = Site::start(Home::new(), DESCRIPTORS);
    let agent = site.server.agent(&site.bot, Revision::November2025);
    let plan = site.home.requested_removal(&agent, "KEY");
    let (id, mut waiting) = agent.send_waiting(&site.home, &plan);
    let listeners = [&agent, &site.server.agent(&site.bot, Revision::July2026)];
    let streams: Vec<_> = listeners.iter().cycle().take(111).map(|agent| agent.listen()).collect();
    assert_busy(agent.send("tools/list", json!({})).1.receive());
    site.server.request("GET /healthz", &[], "").is(200);

    let notice = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}});
    let mut wire = Wire::to(site.address());
    agent.post(&mut wire, &notice);
    assert_busy(wire.receive());
    waiting.answer().is("withdrawn");

    let _last = agent.listen();
    site.assert_people_get_in();
    drop(streams);
    poll("agents get in again", || (agent.send("ping", json!({})).1.receive().status == 200).then_some(()));
}

//! Reads on stdio.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::Options;
use crate::connection::{Connection, Server};
use crate::report::{Report, milliseconds, p50};
use crate::support::mock::{HttpMock, Response};
use crate::support::{Home, fixture};

const SMALL: &str = "hello";

/// A home with only the echo plugin, which is all that a peer has.
pub fn echo_home() -> Home {
    let home = Home::new();
    home.write_config("# No plugins.");
    home.add_plugin("bench", &fixture("echo"), "");
    home
}

/// The work that any MCP server with an echo tool can do.
pub fn reads(options: &Options) -> Report {
    let home = echo_home();
    let mut servers = vec![("Pawl", Server::pawl(&home, "bench_echo", "name"))];
    if let Some(peer) = &options.peer {
        let command = peer.split_whitespace().map(String::from).collect();
        servers.push(("Peer", Server { command, tool: options.peer_tool.clone(), argument: "name" }));
    }
    // The first start fills the compile cache.
    servers.iter().for_each(|(_, server)| server.start().stop());
    Report::of(options, &servers, |server| {
        let start = warm_start(options, server);
        let mut connection = server.start();
        let (idle, calls) = (connection.resident_mib(), options.size(50_000, 64));
        // Unmeasured: it touches the memory that later calls reuse.
        throughput(&mut connection, calls / 10, 16);
        let small = latency(&mut connection, SMALL, options.size(5000, 20));
        let large = latency(&mut connection, &"x".repeat(60_000), options.size(500, 3));
        let (rate, loaded) = (throughput(&mut connection, calls, 16), connection.resident_mib());
        connection.stop();
        vec![
            ("Read calls a second, 16 in flight".into(), rate),
            ("Read call, p50 (µs)".into(), small),
            ("The same with a 60 KB argument (µs)".into(), large),
            ("Warm start to `tools/list` (ms)".into(), start),
            ("Resident when idle (MiB)".into(), idle),
            ("Resident after that load (MiB)".into(), loaded),
        ]
    })
}

pub fn slow_backend(options: &Options) -> Report {
    let backend = HttpMock::start(None, |request| {
        std::thread::sleep(Duration::from_millis(20));
        Response::json(200, json!(request.path()))
    });
    let home = Home::new();
    home.add_plugin("counter", &fixture("counter"), &format!("url = {:?}", backend.url));
    let server = Server::pawl(&home, "counter_get", "key");
    let mut connection = server.start();
    throughput(&mut connection, 128, 64);
    let report = Report::alone(options, || {
        let rate = throughput(&mut connection, options.size(6400, 64), 64);
        vec![
            ("Reads a second, 64 at once, of a backend that takes 20 ms".into(), rate),
            ("Of the ideal 3,200 (%)".into(), rate / 32.0),
        ]
    });
    connection.stop();
    report
}

pub fn warm_start(options: &Options, server: &Server) -> f64 {
    p50(options.size(15, 1), || {
        let mut connection = None;
        let took = milliseconds(|| connection = Some(server.start()));
        connection.unwrap().stop();
        took
    })
}

/// Microseconds from the first byte sent to the last received. Checking the reply is not timed.
pub fn latency(connection: &mut Connection, text: &str, calls: usize) -> f64 {
    p50(calls, || {
        connection.queue_echo(text);
        let took = milliseconds(|| connection.receive());
        connection.check_echo(text);
        took * 1e3
    })
}

/// Calls a second, with each reply making room for another call.
pub fn throughput(connection: &mut Connection, calls: usize, in_flight: usize) -> f64 {
    let (began, mut sent) = (Instant::now(), 0);
    for received in 0..calls {
        while sent < calls.min(received + in_flight) {
            connection.queue_echo(SMALL);
            sent += 1;
        }
        connection.receive();
        connection.check_echo(SMALL);
    }
    calls as f64 / began.elapsed().as_secs_f64()
}

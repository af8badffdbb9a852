//! What is measured. Each function gives one round's figures.

use std::time::Instant;

use crate::connection::{Connection, Server};
use crate::report::{Figure, median};
use crate::support::{Door, Home, REMOVE, named};

const IN_FLIGHT: usize = 16;
const SMALL: &str = "hello";
const LARGE_BYTES: usize = 60_000;

/// How often a round repeats each kind of work.
#[derive(Clone, Copy)]
pub struct Size {
    starts: usize,
    small_reads: usize,
    large_reads: usize,
    pipelined_reads: usize,
    pub cycles: usize,
    pub many: usize,
}

impl Size {
    pub const FULL: Self =
        Self { starts: 11, small_reads: 5_000, large_reads: 500, pipelined_reads: 30_000, cycles: 21, many: 100_000 };
    pub const SMOKE: Self =
        Self { starts: 1, small_reads: 20, large_reads: 3, pipelined_reads: 64, cycles: 1, many: 1500 };
}

/// The work that any MCP server with an echo tool can do.
pub fn reads(server: &Server, size: Size) -> Vec<Figure> {
    let start = p50(size.starts, || {
        let began = Instant::now();
        let connection = server.start();
        let seconds = began.elapsed().as_secs_f64();
        connection.stop();
        seconds
    });
    let mut connection = server.start();
    let idle = connection.resident_mib();
    // Unmeasured: it touches the memory that later calls reuse.
    throughput(&mut connection, size.pipelined_reads / 10);
    let small = latency(&mut connection, SMALL, size.small_reads);
    let large = latency(&mut connection, &"x".repeat(LARGE_BYTES), size.large_reads);
    let rate = throughput(&mut connection, size.pipelined_reads);
    let loaded = connection.resident_mib();
    connection.stop();
    vec![
        ("Warm start to `tools/list` (ms)".into(), start * 1e3),
        ("Read call, p50 (µs)".into(), small * 1e6),
        ("The same with 60 KB (µs)".into(), large * 1e6),
        ("Reads a second, 16 in flight".into(), rate),
        ("Resident when idle (MiB)".into(), idle),
        ("Resident after that load (MiB)".into(), loaded),
    ]
}

/// Plan, confirm, `pawl approve` in a process of its own, and execute.
pub fn gated_cycle(home: &Home, size: Size) -> Figure {
    let client = home.client();
    let seconds = p50(size.cycles, || {
        home.put_secret("KEY");
        let began = Instant::now();
        let plan = home.approved(&client, REMOVE, named("KEY"));
        client.redeem(&plan).is("executed");
        let seconds = began.elapsed().as_secs_f64();
        assert!(!home.has_secret("KEY"));
        seconds
    });
    client.close();
    ("Gated cycle with `pawl approve`, p50 (ms)".into(), seconds * 1e3)
}

pub fn p50(repeats: usize, sample: impl FnMut() -> f64) -> f64 {
    median(&std::iter::repeat_with(sample).take(repeats).collect::<Vec<_>>())
}

/// Seconds from the first byte sent to the last received. Checking the reply is not timed.
fn latency(connection: &mut Connection, text: &str, calls: usize) -> f64 {
    p50(calls, || {
        connection.queue_echo(text);
        let began = Instant::now();
        connection.receive();
        let seconds = began.elapsed().as_secs_f64();
        connection.check_echo(text);
        seconds
    })
}

/// Calls a second, with each reply making room for another call.
fn throughput(connection: &mut Connection, calls: usize) -> f64 {
    let began = Instant::now();
    let mut sent = 0;
    for received in 0..calls {
        while sent < calls.min(received + IN_FLIGHT) {
            connection.queue_echo(SMALL);
            sent += 1;
        }
        connection.receive();
        connection.check_echo(SMALL);
    }
    calls as f64 / began.elapsed().as_secs_f64()
}

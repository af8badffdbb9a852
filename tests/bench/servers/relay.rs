//! Reads over HTTP that are relayed to the trivial server.

use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use super::trivial::LARGE_BYTES;
use crate::Options;
use crate::gated::{CALLERS, Pawl, RawClient};
use crate::report::{Figure, median, memory_mib, milliseconds};
use crate::support::TIMEOUT;

/// Something that offers the trivial server's tools as `bench_…`.
pub trait Relay {
    fn client(&self, number: usize) -> RawClient;
    fn pid(&self) -> u32;

    /// Runs `work`, which makes this many reads. Returns when the relay had nothing left to do for them.
    fn finishing(&self, _reads: usize, work: &mut dyn FnMut()) -> Instant {
        work();
        Instant::now()
    }
}

impl Relay for Pawl {
    fn client(&self, number: usize) -> RawClient {
        self.agent(number).initialized("POST /mcp")
    }

    fn pid(&self) -> u32 {
        self.servers[0].pid()
    }

    /// Pawl answers a read before its record is committed, so it has finished when the last record is in the store.
    fn finishing(&self, reads: usize, work: &mut dyn FnMut()) -> Instant {
        let database = self.home.database();
        let number = |query: &str| database.query_row(query, [], |row| row.get::<_, i64>(0)).unwrap();
        let head = || number("SELECT max(seq) FROM audit");
        let first = head();
        work();
        let deadline = Instant::now() + TIMEOUT;
        while head() < first + reads as i64 {
            assert!(Instant::now() < deadline, "{} of {reads} reads were recorded", head() - first);
            thread::sleep(Duration::from_micros(500));
        }
        let finished = Instant::now();
        assert_eq!(number(&format!("SELECT count(*) FROM audit WHERE seq > {first} AND kind = 'read'")), reads as i64);
        finished
    }
}

/// Makes calls whose arguments all differ, and returns the milliseconds that each took. Checking is not timed.
fn calls(client: &mut RawClient, caller: usize, tool: &str, count: usize, least_bytes: usize) -> Vec<f64> {
    let call = |number| {
        let (name, mut reply) = (format!("n{caller}-{number}-"), None);
        let took = milliseconds(|| {
            client.send_call(tool, &format!(r#"{{"name":"{name}"}}"#));
            reply = Some(client.connection.receive());
        });
        let body = reply.unwrap().is(200).body;
        assert!(body.contains(&format!(r#""text":"{name}"#)) && body.len() > least_bytes, "wrong reply: {body:.500}");
        took
    };
    (0..count).map(call).collect()
}

/// Calls a second, and the median call in milliseconds. Connecting is not timed.
fn load(relay: &dyn Relay, connections: usize, each: usize, tool: &str, least_bytes: usize) -> (f64, f64) {
    let mut clients: Vec<_> = (0..connections).map(|number| relay.client(number)).collect();
    let (ready, mut began, mut times) = (&Barrier::new(connections + 1), Instant::now(), Vec::new());
    let finished = relay.finishing(connections * each, &mut || {
        thread::scope(|scope| {
            let start = |(caller, client)| {
                scope.spawn(move || {
                    ready.wait();
                    calls(client, caller, tool, each, least_bytes)
                })
            };
            let callers: Vec<_> = clients.iter_mut().enumerate().map(start).collect();
            began = Instant::now();
            ready.wait();
            times.extend(callers.into_iter().flat_map(|caller| caller.join().unwrap()));
        });
    });
    (times.len() as f64 / (finished - began).as_secs_f64(), median(&times))
}

/// Starts the server, and touches the memory that later calls reuse.
pub fn warm_up(options: &Options, relay: &dyn Relay) {
    load(relay, CALLERS, options.size(300, 1), "bench_echo", 0);
}

pub fn small_reads(options: &Options, relay: &dyn Relay) -> Vec<Figure> {
    let (rate, loaded) = load(relay, CALLERS, options.size(4000, 4), "bench_echo", 0);
    let resident = memory_mib(relay.pid(), "VmRSS").unwrap();
    let (_, alone) = load(relay, 1, options.size(5000, 10), "bench_echo", 0);
    vec![
        ("Reads a second over HTTP, 16 connections".into(), rate),
        ("A read under that load, p50 (µs)".into(), loaded * 1e3),
        ("Resident after that load (MiB)".into(), resident),
        ("A read on one connection, p50 (µs)".into(), alone * 1e3),
    ]
}

pub fn large_reads(options: &Options, relay: &dyn Relay) -> Vec<Figure> {
    let (_, took) = load(relay, 1, options.size(200, 2), "bench_large", LARGE_BYTES);
    vec![("A read with a 1 MiB result, p50 (ms)".into(), took)]
}

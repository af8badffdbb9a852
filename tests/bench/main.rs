//! The benchmark: `cargo bench`, or `cargo bench --bench bench -- --help`.
//!
//! It drives the binary from outside and checks every reply. Each round measures every server in
//! turn, so that a machine whose speed drifts treats them alike. The home is under `TMPDIR`, which
//! should be a real disk for commits to cost what they do in use.

#![expect(clippy::unwrap_used, reason = "a benchmark that meets a wrong reply should stop")]

mod backends;
mod connection;
mod report;
#[expect(dead_code, reason = "the tests use more of the simulators than this does")]
#[path = "../e2e/simulators/mod.rs"]
mod simulators;
#[expect(dead_code, unused_imports, reason = "the tests use more of their harness than this does")]
#[path = "../e2e/support/mod.rs"]
mod support;
mod work;

use clap::Parser;

use connection::Server;
use report::Report;
use support::{Home, fixture};
use work::Size;

/// Measures Pawl on stdio, alone or beside a peer.
#[derive(Parser)]
struct Options {
    /// Do a token amount of each kind of work, to check the benchmark itself.
    #[arg(long)]
    smoke: bool,
    /// How many times to measure everything.
    #[arg(long, default_value_t = 9, default_value_if("smoke", "true", "2"))]
    rounds: usize,
    /// The peer's tool that returns its `name` argument.
    #[arg(long, value_name = "TOOL", default_value = "echo")]
    peer_tool: String,
    /// The command line of another MCP server on stdio. Give it last.
    #[arg(long, value_name = "COMMAND", num_args = 1.., allow_hyphen_values = true)]
    peer: Vec<String>,
}

fn main() {
    // `cargo bench` appends this flag, which is not the peer's.
    let options = Options::parse_from(std::env::args().filter(|argument| argument != "--bench"));
    let size = if options.smoke { Size::SMOKE } else { Size::FULL };

    // Reads are measured with the echo plugin alone, which is all that a peer has.
    let home = Home::new();
    home.write_config("");
    home.add_plugin("bench", &fixture("echo"), "");
    let serve = [env!("CARGO_BIN_EXE_pawl"), "serve", "--home", home.path().to_str().unwrap()];
    let mut servers = vec![Server { name: "pawl", command: serve.map(String::from).into(), echo: "bench_echo".into() }];
    if !options.peer.is_empty() {
        servers.push(Server { name: "peer", command: options.peer, echo: options.peer_tool });
    }
    let gated = Home::new();

    // The first start fills the compile cache.
    for server in &servers {
        server.start().stop();
    }
    let mut report = Report::new(servers.iter().map(|server| server.name).collect());
    for round in 1..=options.rounds {
        eprintln!("round {round} of {}", options.rounds);
        for server in &servers {
            report.add(server.name, work::reads(server, size));
        }
        report.add("pawl", [work::gated_cycle(&gated, size)]);
        report.add("pawl", backends::measure(size));
        // Going first is an advantage to share.
        servers.reverse();
    }
    print!("{report}");
    if cfg!(debug_assertions) {
        println!("\nThis is an unoptimized build. For figures that mean something, run `cargo bench`.");
    }
}

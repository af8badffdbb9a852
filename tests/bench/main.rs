//! The benchmark. `scripts/bench` installs the peers and runs it; see `cargo bench --bench bench -- --help`.
//!
//! It drives the binary from outside and checks every reply. Each round measures every server in
//! turn, so that a machine whose speed drifts treats them alike. Homes are under `TMPDIR`, which
//! should be a real disk for commits to cost what they do in use.

mod backends;
mod connection;
mod gated;
mod hangar;
mod report;
mod scale;
mod servers;
#[expect(dead_code, unused_imports, reason = "the tests use more of the simulators than this does")]
#[path = "../e2e/simulators/mod.rs"]
mod simulators;
mod stdio;
#[expect(dead_code, unused_imports, reason = "the tests use more of their harness than this does")]
#[path = "../e2e/support/mod.rs"]
mod support;
mod waiting;
mod wide;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use report::Report;

/// Measures Pawl, alone or beside its peers.
#[derive(Parser)]
pub struct Options {
    /// What to measure.
    #[arg(default_values = ["stdio", "gated", "backend", "servers"], default_values_if("smoke", "true", Section::SMOKE))]
    sections: Vec<Section>,
    /// Do a minimal amount of each kind of work, to check the benchmark itself.
    #[arg(long)]
    smoke: bool,
    /// How many times to measure everything.
    #[arg(long, default_value_t = 5, default_value_if("smoke", "true", "1"))]
    rounds: usize,
    /// The command line of another MCP server on stdio, to run beside `stdio`.
    #[arg(long, value_name = "COMMAND")]
    peer: Option<String>,
    /// That peer's tool that returns its `name` argument.
    #[arg(long, value_name = "TOOL", default_value = "bench-echo")]
    peer_tool: String,
    /// The `mcp-hangar` program, to run beside `gated`.
    #[arg(long, value_name = "PROGRAM")]
    hangar: Option<PathBuf>,
    /// The `mcp-proxy` program, to run beside `servers`.
    #[arg(long, value_name = "PROGRAM")]
    mcp_proxy: Option<PathBuf>,
    /// A component made from a `pawl plugin new` template, for `plugins`. Repeat it for each language.
    #[arg(long = "template", value_name = "FILE")]
    templates: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Section {
    /// Reads, start and memory on stdio.
    Stdio,
    /// Whole cycles over HTTP.
    Gated,
    /// Many reads of a slow backend at once.
    Backend,
    /// Reads, cycles and listing with guarded MCP servers.
    Servers,
    /// Calls that wait for a decision.
    Waiting,
    /// The bundled plugins for real systems, on few and many items.
    Items,
    /// Each interface, on few and many secrets, rules and grants.
    Wide,
    /// Starting with few and many plugins, and a call in each language.
    Plugins,
    /// Pages, cycles and verification on a small and a large store.
    Scale,
    /// One and two replicas on PostgreSQL, whose programs must be on the path.
    Replicas,
    /// Memory over ten minutes of mixed load.
    Soak,
}

impl Section {
    const SMOKE: [&str; 10] =
        ["stdio", "gated", "backend", "servers", "waiting", "items", "wide", "plugins", "scale", "soak"];
}

impl Options {
    /// How much of something to do: `full`, or `smoke` in a smoke run.
    fn size(&self, full: usize, smoke: usize) -> usize {
        if self.smoke { smoke } else { full }
    }
}

fn main() {
    if std::env::args().nth(1).is_some_and(|argument| argument == servers::trivial::FLAG) {
        return servers::trivial::serve();
    }
    // `cargo bench` appends this flag.
    let options = Options::parse_from(std::env::args().filter(|argument| argument != "--bench"));
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    _ = rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit { current: limit.maximum, ..limit },
    );
    for section in &options.sections {
        let tables: &[fn(&Options) -> Report] = match section {
            Section::Stdio => &[stdio::reads],
            Section::Gated => &[gated::beside_hangar],
            Section::Backend => &[stdio::slow_backend],
            Section::Servers => &[servers::beside_proxy, servers::alone, servers::listing],
            Section::Waiting => &[waiting::measure],
            Section::Items => &[backends::measure],
            Section::Wide => &[wide::inputs],
            Section::Plugins => &[wide::plugins],
            Section::Scale => &[scale::stores],
            Section::Replicas => &[scale::replicas],
            Section::Soak => &[scale::soak],
        };
        println!("\n{section:?}\n");
        tables.iter().for_each(|measure| println!("{}", measure(&options)));
    }
    if cfg!(debug_assertions) {
        println!("This is an unoptimized build. For figures that mean something, run `scripts/bench`.");
    }
}

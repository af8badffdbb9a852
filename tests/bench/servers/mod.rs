//! Guarded MCP servers.

mod proxy;
mod relay;
pub mod trivial;

use std::path::PathBuf;

use proxy::Proxy;
use relay::Relay;

use crate::Options;
use crate::connection::Server;
use crate::gated::{self, CALLERS, Gateway, Pawl, cycles_a_second};
use crate::report::{Report, p50};
use crate::stdio::{echo_home, latency, throughput, warm_start};
use crate::support::{Home, Run, assert_mentions};

const RECIPES: &str = "[tools.remove]\nresource = \"{name}\"\ndry_run = { dry_run = true }\n";
/// Rules that every call is held to, and that let the benchmark's callers through.
const RULES: &str = r#"
[[rules]]
tools = ["bench_*"]
callers = ["intern-*"]
deny = true

[[rules]]
tools = ["bench_remove"]
approvals = 1
"#;

/// Guards the trivial server, which works in the home's `files`.
fn add_server(home: &Home, name: &str) {
    let (files, recipes) = (home.join("files"), home.join("recipes.toml"));
    std::fs::create_dir_all(&files).and_then(|()| std::fs::write(&recipes, RECIPES)).unwrap();
    let mut add = home.command(&["server", "add", name, "--yes", "--recipes"]);
    Run::of(add.arg(recipes).arg("--").args(trivial::command()).current_dir(files)).ok();
}

/// A home with only the trivial server, which is all that the peer has, and a policy.
fn guarded_home() -> Home {
    let home = Home::on_sqlite();
    home.write_config("# No plugins.");
    add_server(&home, "bench");
    home.prepend_config(r#"allow = ["bench_*"]"#);
    home.append_config(RULES);
    home
}

pub fn beside_proxy(options: &Options) -> Report {
    // Each size has processes of its own, so that large results do not count in the memory after small ones.
    let pair = |start: &dyn Fn() -> Box<dyn Relay>| [start(), start()];
    let mut relays = vec![("Pawl", pair(&|| Box::new(Pawl::on(guarded_home(), 1))))];
    relays.extend(options.mcp_proxy.iter().map(|program| ("mcp-proxy", pair(&|| Box::new(Proxy::start(program))))));
    relays.iter().flat_map(|(_, pair)| pair).for_each(|relay| relay::warm_up(options, &**relay));
    Report::of(options, &relays, |[small, large]| {
        [relay::small_reads(options, &**small), relay::large_reads(options, &**large)].concat()
    })
}

/// Pawl, removing files through the trivial server.
struct Guarded(Pawl);

impl Gateway for Guarded {
    fn dir(&self) -> PathBuf {
        self.0.home.join("files")
    }

    fn caller(&self, number: usize) -> Box<dyn FnMut(&str) + '_> {
        let (mut agent, mut approver) = (self.0.agent(number), self.0.approver(number));
        Box::new(move |name| {
            let (plan, confirming) = agent.request_write("bench_remove", &format!(r#""name":"{name}""#));
            approver.approve(&plan);
            agent.send_call("bench_remove", &confirming);
            assert_mentions(&agent.expect(r#""status":"executed""#), &[r#""evidence":"dry_run""#]);
        })
    }

    fn cycles_per_round(&self) -> usize {
        2000
    }
}

pub fn alone(options: &Options) -> Report {
    let (home, guarded) = (guarded_home(), Guarded(Pawl::on(guarded_home(), 1)));
    let server = Server::pawl(&home, "bench_echo", "name");
    cycles_a_second(&guarded, CALLERS);
    Report::alone(options, || {
        let (mut connection, calls) = (server.start(), options.size(50_000, 64));
        throughput(&mut connection, calls / 10, 16);
        let one = latency(&mut connection, "hello", options.size(5000, 20));
        let rate = throughput(&mut connection, calls, 16);
        connection.stop();
        let reads = vec![("Reads a second on stdio, 16 in flight".into(), rate), ("A read, p50 (µs)".into(), one)];
        [reads, gated::measure(options, &guarded)].concat()
    })
}

pub fn listing(options: &Options) -> Report {
    let (many, none, count) = (echo_home(), echo_home(), options.size(10, 2));
    (0..count).for_each(|number| add_server(&many, &format!("s{number}")));
    let [many, none] = [&many, &none].map(|home| Server::pawl(home, "bench_echo", "name"));
    // These first starts also fill the caches.
    let [all_tools, own_tools] = [&many, &none].map(|server| {
        let mut connection = server.start();
        let (_, tools) = connection.list_tools();
        connection.stop();
        tools
    });
    assert_eq!(all_tools, own_tools + count * trivial::TOOLS);
    let servers = [(format!("{count} servers"), (many, all_tools)), ("No servers".into(), (none, own_tools))];
    Report::of(options, &servers, |(server, tools)| {
        let (start, mut connection) = (warm_start(options, server), server.start());
        let again = p50(options.size(500, 3), || {
            let (took, listed) = connection.list_tools();
            assert_eq!(listed, *tools);
            took * 1e3
        });
        connection.stop();
        vec![("Warm start to `tools/list` (ms)".into(), start), ("A repeated `tools/list`, p50 (µs)".into(), again)]
    })
}

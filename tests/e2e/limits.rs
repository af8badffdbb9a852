//! No client can make the process grow without bound, or keep approvers and admins from reaching it.

mod connections;
mod messages;
mod stdio;

use std::net::SocketAddr;

use serde_json::json;

use crate::support::{EntryPoint, Home, HttpConnection, REMOVE, Reply, Revision, Server, named};

/// The most memory that a process has had, in MiB.
fn peak_mib(pid: u32) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() >> 10
}

/// Runs `load`, and asserts that the process's peak memory grew by less than `mib`.
#[track_caller]
fn grows_less_than<T>(mib: usize, pid: u32, load: impl FnOnce() -> T) -> T {
    let before = peak_mib(pid);
    let result = load();
    let after = peak_mib(pid);
    println!("peak memory went from {before} MiB to {after} MiB");
    assert!(after < before + mib, "peak memory went from {before} MiB to {after} MiB");
    result
}

/// A writable home, its server, and the token of the agent `bot`.
struct Setup {
    server: Server,
    home: Home,
    bot: String,
}

impl Setup {
    /// The server may open this many descriptors.
    fn start(home: Home, descriptors: u32) -> Self {
        home.set_lifetime("wait", "10m");
        let bot = home.add_user("bot", "agent");
        let mut command = std::process::Command::new("sh");
        let script = format!("ulimit -n {descriptors} && exec \"$0\" serve --http 127.0.0.1:0");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_pawl")]).env("PAWL_HOME", home.path());
        command.env_remove("PAWL_TOKEN");
        Self { server: Server::start(command), home, bot }
    }

    fn address(&self) -> SocketAddr {
        self.server.address
    }

    /// Sends `message` as the agent, on a connection of its own.
    fn post(&self, message: &str) -> HttpConnection {
        let headers = [
            ("authorization", &*format!("Bearer {}", self.bot)),
            ("accept", "application/json, text/event-stream"),
            ("content-type", "application/json"),
            ("mcp-protocol-version", Revision::November2025.date()),
        ];
        let mut connection = HttpConnection::to(self.address());
        connection.send("POST /mcp", &headers, message);
        connection
    }

    /// Asserts that a probe is answered, and that an admin can turn writes off through the server.
    #[track_caller]
    fn assert_probes_and_admins_are_served(&self) {
        self.server.request("GET /healthz", &[], "").is(200);
        self.home.pawl_as(&self.home.admin, &["read-only", "on", "--server", &self.server.url()]).ok();
        self.home.call(REMOVE, named("ANY")).is("refused").says("read-only");
    }
}

#[track_caller]
fn assert_busy(reply: Reply) {
    let reply = reply.is(503);
    assert!(reply.header("retry-after").is_some());
    assert_eq!(reply.messages()[0]["error"]["code"], json!(-32000));
}

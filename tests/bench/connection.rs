//! An MCP client that costs as little as it can: one thread, reused buffers, no JSON trees.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use memchr::memmem;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::report::{memory_mib, milliseconds};
use crate::support::Home;

/// A server under measurement.
pub struct Server {
    pub command: Vec<String>,
    /// Its tool whose result holds the argument.
    pub tool: String,
    pub argument: &'static str,
}

pub const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"0"}}}"#;
pub const INITIALIZED: &str = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
const LIST_TOOLS: &str = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;

impl Server {
    pub fn pawl(home: &Home, tool: &str, argument: &'static str) -> Self {
        let command = [env!("CARGO_BIN_EXE_pawl"), "serve", "--home", home.path().to_str().unwrap()];
        Self { command: command.map(String::from).into(), tool: tool.into(), argument }
    }

    /// Starts the server, and returns once it has listed its tools.
    pub fn start(&self) -> Connection<'_> {
        let mut process = Command::new(&self.command[0])
            .args(&self.command[1..])
            .env_remove("PAWL_TOKEN")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot start {}: {error}", self.command[0]));
        let mut connection = Connection {
            server: self,
            stdin: process.stdin.take().unwrap(),
            stdout: BufReader::with_capacity(1 << 18, process.stdout.take().unwrap()),
            process,
            outgoing: Vec::new(),
            line: Vec::new(),
            next_id: 2,
            in_flight: Vec::new(),
        };
        connection.handshake(&[INITIALIZE], "protocolVersion");
        connection.handshake(&[INITIALIZED, LIST_TOOLS], &format!("{:?}", self.tool));
        connection
    }
}

/// A running server.
pub struct Connection<'a> {
    server: &'a Server,
    process: Child,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    outgoing: Vec<u8>,
    line: Vec<u8>,
    next_id: u64,
    in_flight: Vec<u64>,
}

#[derive(Deserialize)]
struct Response<'a> {
    id: u64,
    #[serde(borrow)]
    result: ToolResult<'a>,
}

#[derive(Deserialize)]
struct ToolResult<'a> {
    #[serde(borrow)]
    content: &'a RawValue,
    #[serde(default, rename = "isError")]
    is_error: bool,
}

impl Connection<'_> {
    fn handshake(&mut self, lines: &[&str], expected: &str) {
        writeln!(self.outgoing, "{}", lines.join("\n")).unwrap();
        self.receive();
        let reply = String::from_utf8_lossy(&self.line);
        assert!(reply.contains(expected), "no {expected} from {}: {reply}", self.server.command[0]);
    }

    /// Lists the tools again, and returns the milliseconds that took and how many there are. Counting is not timed.
    pub fn list_tools(&mut self) -> (f64, usize) {
        writeln!(self.outgoing, r#"{{"jsonrpc":"2.0","id":{},"method":"tools/list"}}"#, self.next_id).unwrap();
        self.next_id += 1;
        (milliseconds(|| self.receive()), memmem::find_iter(&self.line, r#""inputSchema""#).count())
    }

    /// Queues a call of the echo tool. Its argument holds its id, so no reply can be a copy.
    pub fn queue_echo(&mut self, text: &str) {
        let (id, Server { tool, argument, .. }) = (self.next_id, self.server);
        writeln!(
            self.outgoing,
            r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"{tool}","arguments":{{"{argument}":"n{id}-{text}"}}}}}}"#
        )
        .unwrap();
        self.in_flight.push(id);
        self.next_id += 1;
    }

    /// Reads the next message that is not a notification. Before it would have to wait, it sends
    /// all that is queued, in one write.
    pub fn receive(&mut self) {
        loop {
            if self.stdout.buffer().is_empty() {
                self.stdin.write_all(&self.outgoing).unwrap();
                self.outgoing.clear();
            }
            self.line.clear();
            let read = self.stdout.read_until(b'\n', &mut self.line).unwrap();
            assert!(read > 0, "the server ended; run it to see why: {:?}", self.server.command);
            let head = &self.line[..read.min(64)];
            if memmem::find(head, br#""notifications/"#).is_none() {
                return;
            }
        }
    }

    /// Checks that the message just received answers a call in flight with its own argument.
    pub fn check_echo(&mut self, text: &str) {
        let right = serde_json::from_slice(&self.line).ok().and_then(|Response { id, result }| {
            let echoed = !result.is_error && result.content.get().contains(&format!("n{id}-{text}"));
            self.in_flight.iter().position(|sent| echoed && *sent == id)
        });
        let Some(position) = right else {
            panic!("wrong reply from {}: {:.500}", self.server.command[0], String::from_utf8_lossy(&self.line));
        };
        self.in_flight.swap_remove(position);
    }

    pub fn resident_mib(&self) -> f64 {
        memory_mib(self.process.id(), "VmRSS").unwrap()
    }

    /// Hangs up and waits, so that the server's last work overlaps no other measurement.
    pub fn stop(mut self) {
        drop(self.stdin);
        self.process.wait().unwrap();
    }
}

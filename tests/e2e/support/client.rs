//! A raw JSON-RPC client for `pawl serve` on stdio. It can misbehave in ways that no SDK allows.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use parking_lot::{Condvar, Mutex};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{Answer, EntryPoint, Plan, TIMEOUT, poll};

/// A revision of MCP.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Revision {
    June2025,
    November2025,
    July2026,
}

impl Revision {
    pub const ALL: [Self; 3] = [Self::June2025, Self::November2025, Self::July2026];

    pub fn date(self) -> &'static str {
        match self {
            Self::June2025 => "2025-06-18",
            Self::November2025 => "2025-11-25",
            Self::July2026 => "2026-07-28",
        }
    }

    /// Whether every request describes the client, in place of `initialize`.
    pub fn is_stateless(self) -> bool {
        self == Self::July2026
    }

    /// Builds a request in this revision's format.
    pub fn request(self, id: u64, method: &str, mut params: Value) -> Value {
        if self.is_stateless() {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": self.date(),
                "io.modelcontextprotocol/clientInfo": {"name": "e2e", "version": "0"},
                "io.modelcontextprotocol/clientCapabilities": {},
            });
        }
        json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
    }
}

/// The lines that the server has written to one stream.
#[derive(Default)]
pub(super) struct CapturedOutput {
    state: Mutex<(Vec<String>, bool)>,
    grown: Condvar,
}

impl CapturedOutput {
    pub(super) fn record(stream: impl Read + Send + 'static) -> Arc<Self> {
        let output = Arc::new(Self::default());
        let writer = Arc::clone(&output);
        thread::spawn(move || {
            for line in BufReader::new(stream).split(b'\n').map_while(Result::ok) {
                writer.state.lock().0.push(String::from_utf8_lossy(&line).into_owned());
                writer.grown.notify_all();
            }
            writer.state.lock().1 = true;
            writer.grown.notify_all();
        });
        output
    }

    /// Waits for a line that `pick` accepts. None means that the stream ended or the wait timed out.
    pub(super) fn find<T>(&self, mut pick: impl FnMut(&str) -> Option<T>) -> Option<T> {
        let mut state = self.state.lock();
        let mut seen = 0;
        loop {
            let (lines, ended) = &*state;
            if let Some(found) = lines[seen..].iter().find_map(|line| pick(line)) {
                return Some(found);
            }
            seen = lines.len();
            if *ended || self.grown.wait_for(&mut state, TIMEOUT).timed_out() {
                return None;
            }
        }
    }

    pub(super) fn await_end(&self) {
        self.find(|_| None::<()>);
    }

    pub(super) fn text(&self) -> String {
        self.state.lock().0.join("\n")
    }
}

/// A running server and the connection to it. The server is killed on drop.
pub struct Client {
    /// The result of `initialize` or `server/discover`.
    pub handshake: Value,
    revision: Revision,
    server: Mutex<Child>,
    stdin: Mutex<Option<Box<dyn Write + Send>>>,
    stdout: Arc<CapturedOutput>,
    stderr: Arc<CapturedOutput>,
    next_id: AtomicU64,
}

impl Client {
    /// Starts `command` on pipes, as most clients do.
    pub fn over_pipes(mut command: Command, revision: Revision) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut server = command.spawn().unwrap();
        let (stdin, stdout) = (server.stdin.take().unwrap(), server.stdout.take().unwrap());
        Self::connect(server, stdin, stdout, revision)
    }

    /// Starts `command` on sockets, as Node does.
    pub fn over_sockets(mut command: Command, revision: Revision) -> Self {
        let (stdin, server_stdin) = UnixStream::pair().unwrap();
        let (stdout, server_stdout) = UnixStream::pair().unwrap();
        command.stdin(OwnedFd::from(server_stdin)).stdout(OwnedFd::from(server_stdout));
        let server = command.stderr(Stdio::piped()).spawn().unwrap();
        // `command` holds the server's ends of the sockets. While it does, the server's exit would not close them.
        drop(command);
        Self::connect(server, stdin, stdout, revision)
    }

    fn connect(
        mut server: Child,
        stdin: impl Write + Send + 'static,
        stdout: impl Read + Send + 'static,
        revision: Revision,
    ) -> Self {
        let mut client = Self {
            handshake: Value::Null,
            revision,
            stdin: Mutex::new(Some(Box::new(stdin))),
            stdout: CapturedOutput::record(stdout),
            stderr: CapturedOutput::record(server.stderr.take().unwrap()),
            server: Mutex::new(server),
            next_id: AtomicU64::new(1),
        };
        if revision.is_stateless() {
            client.handshake = client.result("server/discover", json!({}));
        } else {
            let hello = json!({
                "protocolVersion": revision.date(),
                "capabilities": {},
                "clientInfo": {"name": "e2e", "version": "0"},
            });
            client.handshake = client.result("initialize", hello);
            client.notify("notifications/initialized", json!({}));
        }
        client
    }

    /// Writes one line, whatever it holds.
    pub fn send_line(&self, line: &str) {
        let sent = self.stdin.lock().as_mut().unwrap().write_all(format!("{line}\n").as_bytes());
        sent.unwrap_or_else(|error| panic!("the server has gone ({error}):\n{}", self.stderr()));
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send_line(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    /// Sends a request without waiting, and returns its id.
    pub fn send(&self, method: &str, params: Value) -> u64 {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        self.send_line(&self.revision.request(id, method, params).to_string());
        id
    }

    /// Sends a tool call without waiting, and returns its id.
    pub fn send_call(&self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    pub fn cancel(&self, id: u64) {
        self.notify("notifications/cancelled", json!({"requestId": id, "reason": "gave up"}));
    }

    /// Waits for the first message, past or future, that `wanted` accepts.
    #[track_caller]
    pub fn message(&self, what: &str, mut wanted: impl FnMut(&Value) -> bool) -> Value {
        let found = self.stdout.find(|line| {
            let message: Value = serde_json::from_str(line).unwrap_or_default();
            assert_eq!(message["jsonrpc"], "2.0", "stdout holds more than JSON-RPC: {line}");
            wanted(&message).then_some(message)
        });
        let Some(message) = found else { panic!("no {what} came; stderr:\n{}", self.stderr()) };
        message
    }

    /// Waits for the whole response to a request.
    #[track_caller]
    pub fn response(&self, id: u64) -> Value {
        self.message("response", |message| message["id"] == id && message.get("method").is_none())
    }

    /// Waits for the `nth` notification of this method, counting from 1.
    #[track_caller]
    pub fn notification(&self, method: &str, nth: usize) -> Value {
        let mut count = 0;
        self.message(method, |message| {
            count += usize::from(message["method"] == method);
            count == nth
        })
    }

    /// Makes a request that must succeed.
    #[track_caller]
    pub fn result(&self, method: &str, params: Value) -> Value {
        self.result_of(self.send(method, params))
    }

    #[track_caller]
    fn result_of(&self, id: u64) -> Value {
        let mut response = self.response(id);
        assert!(response.get("error").is_none(), "{response:#}");
        response["result"].take()
    }

    /// Waits for a tool call's result.
    #[track_caller]
    pub fn answer(&self, id: u64) -> Answer {
        Answer::from_result(self.result_of(id))
    }

    /// Confirms a plan that awaits approval, and returns the call's id once the server holds it.
    #[track_caller]
    pub fn send_waiting(&self, plan: &Plan) -> u64 {
        let id = self.send_call(&plan.tool, plan.confirming());
        // On stdio nothing shows that a call is waiting. Once later calls have read the store, this one should have
        // too.
        for _ in 0..3 {
            self.status(plan).is("awaiting_approval");
        }
        id
    }

    #[track_caller]
    pub fn tools(&self) -> Vec<Value> {
        serde_json::from_value(self.result("tools/list", json!({}))["tools"].take()).unwrap()
    }

    #[track_caller]
    pub fn tool_names(&self) -> Vec<String> {
        self.tools().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    /// All that the server has written to stdout so far.
    pub fn stdout(&self) -> String {
        self.stdout.text()
    }

    /// All that the server has logged so far. It is complete after [`Self::await_exit`].
    pub fn stderr(&self) -> String {
        self.stderr.text()
    }

    /// Closes the server's stdin and waits for it to exit.
    #[track_caller]
    pub fn close(&self) -> ExitStatus {
        self.stdin.lock().take();
        self.await_exit()
    }

    #[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only tests for Linux use it"))]
    pub fn pid(&self) -> u32 {
        self.server.lock().id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.server.lock()), signal).unwrap();
    }

    /// Ends the server as a crash would.
    pub fn kill(&self) {
        self.signal(Signal::KILL);
        self.await_exit();
    }

    #[track_caller]
    pub fn await_exit(&self) -> ExitStatus {
        let status = poll("the server exits", || self.server.lock().try_wait().unwrap());
        self.stdout.await_end();
        self.stderr.await_end();
        status
    }
}

impl EntryPoint for Client {
    #[track_caller]
    fn call(&self, tool: &str, arguments: Value) -> Answer {
        self.answer(self.send_call(tool, arguments))
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let server = self.server.get_mut();
        // It may have exited already.
        let _ = server.kill();
        let _ = server.wait();
    }
}

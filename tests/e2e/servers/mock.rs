//! A scriptable MCP server, written from the specification. It records what it is sent, and fails its test if that
//! breaks the specification.

mod http;
mod notes;
mod protocol;
mod stdio;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Write;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

use crate::support::{Revision, poll};
pub use notes::{read_tool, text, write_tool};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wire {
    Stdio,
    Http { events: bool, sessions: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dialect(pub Wire, pub Revision);

impl Dialect {
    pub const STDIO: Self = Self(Wire::Stdio, Revision::November2025);
    pub const SESSIONS: Self = Self(Wire::Http { events: true, sessions: true }, Revision::November2025);
    pub const PLAIN_HTTP: Self = Self(Wire::Http { events: false, sessions: false }, Revision::June2025);
    pub const STATELESS_HTTP: Self = Self(Wire::Http { events: true, sessions: false }, Revision::July2026);
    /// One for each way in which a server sends a notification or a request is cancelled.
    pub const STREAMING: [Self; 4] =
        [Self::STDIO, Self(Wire::Stdio, Revision::July2026), Self::SESSIONS, Self::STATELESS_HTTP];

    pub fn all() -> impl Iterator<Item = Self> {
        let http =
            [false, true].into_iter().flat_map(|events| [false, true].map(|sessions| Wire::Http { events, sessions }));
        let all = http.chain([Wire::Stdio]).flat_map(|wire| Revision::ALL.map(|revision| Self(wire, revision)));
        all.filter(|it| !(it.1.is_stateless() && it.has_sessions()))
    }

    fn has_sessions(self) -> bool {
        matches!(self.0, Wire::Http { sessions: true, .. })
    }
}

/// What a script does about a request.
pub enum Act {
    Usual,
    /// The JSON of a result, which is sent byte for byte.
    Result(String),
    Error(i64, &'static str),
    /// Does the usual work, and then exits or hangs up without a response.
    LoseReply,
    /// Exits with status 3, or hangs up.
    Crash,
    Silence,
}

type Script = Arc<dyn Fn(&Value, &Peer) -> Act + Send + Sync>;

/// What the mock offers, and what it has seen.
#[derive(Default)]
pub struct State {
    /// What it calls itself.
    pub name: String,
    pub tools: Vec<Value>,
    pub prompts: Vec<Value>,
    pub resources: Vec<Value>,
    pub notes: BTreeMap<String, String>,
    /// The bearer token that it requires over HTTP.
    pub token: Option<String>,
    pub sessions: BTreeSet<String>,
    /// Whether an unknown session gets 400, as from many real servers, in place of 404.
    pub bad_session_is_400: bool,
    /// Whether its process stays when its stdin is closed.
    pub outlives_stdin: bool,
    pub received: Vec<Value>,
    /// The ids of the unanswered requests whose HTTP connection the client closed.
    pub hung_up: Vec<Value>,
    /// The environment of each process that was started.
    pub starts: Vec<BTreeMap<String, String>>,
    /// How many of its processes, and their helpers, are alive.
    pub processes: usize,
    scripts: HashMap<String, Script>,
    /// The streams that carry notices of changes, each with the `_meta` that its notices need.
    listeners: Vec<(Peer, Value)>,
    violations: Vec<String>,
    sockets: Vec<TcpStream>,
    stopped: bool,
}

struct Shared {
    dialect: Dialect,
    state: Mutex<State>,
}

/// Where the messages that belong to a request go.
#[derive(Clone)]
pub struct Peer {
    socket: Arc<Mutex<TcpStream>>,
    wire: Wire,
}

impl Peer {
    fn write(&self, text: &str) {
        // The client may have gone.
        _ = self.socket.lock().write_all(text.as_bytes());
    }

    /// Sends a line of stdout, or an event.
    pub fn send(&self, message: impl std::fmt::Display) {
        match self.wire {
            Wire::Stdio => self.write(&format!("out {message}\n")),
            Wire::Http { events: true, .. } => self.write(&format!("event: message\r\ndata: {message}\r\n\r\n")),
            Wire::Http { events: false, .. } => panic!("a plain JSON reply has no room for {message}"),
        }
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": params}));
    }

    pub fn stderr(&self, line: &str) {
        self.write(&format!("err {line}\n"));
    }

    /// Makes the server's process start another, which ignores SIGTERM.
    pub fn start_helper(&self) {
        self.write("helper \n");
    }
}

pub struct Mock {
    address: SocketAddr,
    shared: Arc<Shared>,
}

impl Mock {
    /// A server of notes, with `a` among them.
    pub fn start(dialect: Dialect) -> Self {
        // Shown if the test fails, since many try several dialects.
        println!("a mock speaks {dialect:?}");
        let notes = [("a".into(), "first".into())].into();
        let state = State { name: "notes".into(), tools: notes::tools(), notes, ..State::default() };
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, shared) = (listener.local_addr().unwrap(), Arc::new(Shared { dialect, state: state.into() }));
        let serving = Arc::clone(&shared);
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !serving.state.lock().stopped) {
                _ = socket.set_nodelay(true);
                serving.state.lock().sockets.push(socket.try_clone().unwrap());
                let shared = Arc::clone(&serving);
                thread::spawn(move || {
                    let serve = if dialect.0 == Wire::Stdio { stdio::serve } else { http::serve };
                    serve(&shared, &socket);
                    _ = socket.shutdown(Shutdown::Both);
                });
            }
        });
        Self { address, shared }
    }

    /// The last arguments of `pawl server add`.
    pub fn target(&self) -> Vec<String> {
        match self.shared.dialect.0 {
            Wire::Stdio => vec!["--".into(), stdio::bridge().into(), self.address.to_string()],
            Wire::Http { .. } => vec!["--url".into(), format!("http://{}/mcp", self.address)],
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock()
    }

    /// Scripts the requests for a method, or the calls of a tool.
    pub fn on(&self, method_or_tool: &str, script: impl Fn(&Value, &Peer) -> Act + Send + Sync + 'static) {
        self.state().scripts.insert(method_or_tool.into(), Arc::new(script));
    }

    /// Changes a tool's definition without announcing it.
    pub fn redefine(&self, tool: &str, change: impl FnOnce(&mut Value)) {
        change(self.state().tools.iter_mut().find(|it| it["name"] == tool).unwrap());
    }

    /// Tells whoever listens that `tools` or `prompts` have changed.
    pub fn announce(&self, list: &str) {
        let listeners = self.state().listeners.clone();
        for (peer, meta) in listeners {
            peer.notify(&format!("notifications/{list}/list_changed"), json!({"_meta": meta}));
        }
    }

    pub fn received(&self, method: &str) -> Vec<Value> {
        self.state().received.iter().filter(|message| message["method"] == method).cloned().collect()
    }

    /// The arguments of each call of a tool.
    pub fn calls(&self, tool: &str) -> Vec<Value> {
        let calls = self.received("tools/call").into_iter().filter(|call| call["params"]["name"] == tool);
        calls.map(|call| call["params"]["arguments"].clone()).collect()
    }

    /// The name of the tool in each call that was neither a read nor a dry run.
    pub fn writes(&self) -> Vec<String> {
        let calls = self.received("tools/call");
        let real = calls.iter().map(|call| &call["params"]).filter(|call| call["arguments"]["dry_run"] != true);
        real.map(|call| call["name"].as_str().unwrap().to_owned())
            .filter(|name| !notes::READS.contains(&&**name))
            .collect()
    }

    #[track_caller]
    pub fn await_message(&self, what: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        poll(what, || self.state().received.iter().find(|message| wanted(message)).cloned())
    }

    pub fn note(&self, name: &str) -> Option<String> {
        self.state().notes.get(name).cloned()
    }

    pub fn put_note(&self, name: &str, text: &str) {
        self.state().notes.insert(name.into(), text.into());
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        let mut state = self.state();
        state.stopped = true;
        state.sockets.drain(..).for_each(|socket| _ = socket.shutdown(Shutdown::Both));
        _ = TcpStream::connect(self.address);
        assert!(thread::panicking() || state.violations.is_empty(), "Pawl broke MCP: {:#?}", state.violations);
    }
}

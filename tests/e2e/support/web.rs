//! `pawl serve --http`, and a plain HTTP client that can hang up when it likes.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::client::CapturedOutput;
use super::{Answer, EntryPoint, Home, Plan, Revision, TIMEOUT, poll};

/// A running server. It is killed on drop.
pub struct Server {
    pub address: SocketAddr,
    process: Mutex<Child>,
    log: Arc<CapturedOutput>,
}

impl Home {
    /// Starts `pawl serve --http` on a free port.
    pub fn server(&self) -> Server {
        Server::start(self.command(&["serve", "--http", "127.0.0.1:0"]))
    }

    /// The same, with its log written to a file, as a service's would be.
    #[allow(dead_code, reason = "only the benchmark uses it")]
    pub fn quiet_server(&self) -> Server {
        let file = tempfile::NamedTempFile::new_in(self.path()).unwrap();
        let process = self
            .command(&["serve", "--http", "127.0.0.1:0"])
            .env_remove("PAWL_LOG")
            .stderr(file.reopen().unwrap())
            .spawn()
            .unwrap();
        let address =
            poll("the server listens", || std::fs::read_to_string(&file).unwrap().lines().find_map(address_in));
        Server { address, process: Mutex::new(process), log: Arc::default() }
    }
}

fn address_in(line: &str) -> Option<SocketAddr> {
    line.split_once("listening on ")?.1.split_once(';')?.0.parse().ok()
}

impl Server {
    #[track_caller]
    pub fn start(mut command: Command) -> Self {
        let mut process = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let log = CapturedOutput::record(process.stderr.take().unwrap());
        let address = log.find(address_in);
        let Some(address) = address else { panic!("the server did not start:\n{}", log.text()) };
        Self { address, process: Mutex::new(process), log }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn agent(&self, token: &str, revision: Revision) -> Agent {
        Agent::connect(self.address, token, revision)
    }

    /// One request on a connection of its own.
    pub fn request(&self, line: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        HttpConnection::to(self.address).exchange(line, headers, body)
    }

    /// All that it has logged so far.
    pub fn log(&self) -> String {
        self.log.text()
    }

    pub fn pid(&self) -> u32 {
        self.process.lock().id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process.lock()), signal).unwrap();
    }

    #[track_caller]
    pub fn await_exit(&self) -> ExitStatus {
        let status = poll("the server exits", || self.process.lock().try_wait().unwrap());
        self.log.await_end();
        status
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let process = self.process.get_mut();
        _ = process.kill();
        _ = process.wait();
    }
}

/// One HTTP/1.1 connection. Dropping it hangs up.
pub struct HttpConnection {
    address: SocketAddr,
    stream: BufReader<TcpStream>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl HttpConnection {
    pub fn to(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        Self { address, stream: BufReader::new(stream) }
    }

    /// `line` is the method and the path.
    pub fn send(&mut self, line: &str, headers: &[(&str, &str)], body: &str) {
        let mut request = format!("{line} HTTP/1.1\r\ncontent-length: {}\r\n", body.len());
        if !headers.iter().any(|(name, _)| *name == "host") {
            request += &format!("host: {}\r\n", self.address);
        }
        request.extend(headers.iter().flat_map(|(name, value)| [name, ": ", value, "\r\n"]).chain(["\r\n", body]));
        // A server may answer and hang up before it has read it all.
        _ = self.stream.get_mut().write_all(request.as_bytes());
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        assert!(self.stream.read_line(&mut line).unwrap() > 0, "the server hung up");
        line.trim_end().into()
    }

    fn take(&mut self, length: usize) -> String {
        let mut bytes = vec![0; length];
        self.stream.read_exact(&mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    /// A reply's status and headers.
    pub fn head(&mut self) -> Reply {
        let status = self.line().split(' ').nth(1).unwrap().parse().unwrap();
        let headers =
            std::iter::from_fn(|| self.line().split_once(": ").map(|(name, value)| (name.into(), value.into())));
        Reply { status, headers: headers.collect(), body: String::new() }
    }

    /// The next piece of a streamed body, until it ends.
    pub fn chunk(&mut self) -> Option<String> {
        let length = usize::from_str_radix(&self.line(), 16).unwrap();
        let chunk = self.take(length);
        self.line();
        (length > 0).then_some(chunk)
    }

    pub fn receive(&mut self) -> Reply {
        let head = self.head();
        let body = match head.header("content-length") {
            Some(length) => self.take(length.parse().unwrap()),
            None => std::iter::from_fn(|| self.chunk()).collect(),
        };
        Reply { body, ..head }
    }

    pub fn exchange(&mut self, line: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        self.send(line, headers, body);
        if line.starts_with("HEAD") { self.head() } else { self.receive() }
    }

    /// The result of the tool call that was sent.
    #[track_caller]
    pub fn answer(&mut self) -> Answer {
        let mut response = self.receive().is(200).messages().pop().unwrap();
        assert!(response.get("error").is_none(), "{response:#}");
        Answer::from_result(response["result"].take())
    }
}

impl Reply {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{self:#?}");
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The JSON in the body, whether that is one value or a stream of events.
    pub fn messages(&self) -> Vec<Value> {
        self.body.lines().flat_map(|line| serde_json::from_str(line.trim_start_matches("data:"))).collect()
    }
}

/// An MCP client over HTTP. Each request has a connection of its own, unless it is given one.
pub struct Agent {
    /// Where requests go. It can be changed, as a balancer would.
    pub address: SocketAddr,
    pub session: Option<String>,
    bearer: String,
    revision: Revision,
    capabilities: Value,
    next_id: AtomicU64,
}

impl Agent {
    pub fn connect(address: SocketAddr, token: &str, revision: Revision) -> Self {
        Self::with_capabilities(address, token, revision, json!({}))
    }

    pub fn with_capabilities(address: SocketAddr, token: &str, revision: Revision, capabilities: Value) -> Self {
        let bearer = format!("Bearer {token}");
        let mut agent = Self { address, session: None, bearer, revision, capabilities, next_id: 1.into() };
        if !revision.is_stateless() {
            let info = json!({"name": "e2e", "version": "0"});
            let hello =
                json!({"protocolVersion": revision.date(), "capabilities": agent.capabilities, "clientInfo": info});
            agent.session =
                agent.send("initialize", hello).1.receive().is(200).header("mcp-session-id").map(Into::into);
        }
        agent
    }

    /// The same client and session, sending its requests to another replica.
    pub fn through(&self, address: SocketAddr) -> Self {
        let Self { session, bearer, revision, capabilities, .. } = self;
        let next_id = self.next_id.fetch_add(1 << 20, Ordering::Relaxed).into();
        Self {
            address,
            session: session.clone(),
            bearer: bearer.clone(),
            revision: *revision,
            capabilities: capabilities.clone(),
            next_id,
        }
    }

    pub fn post(&self, connection: &mut HttpConnection, message: &Value) {
        let mut headers = vec![
            ("authorization", &*self.bearer),
            ("accept", "application/json, text/event-stream"),
            ("content-type", "application/json"),
            ("mcp-protocol-version", self.revision.date()),
        ];
        headers.extend(self.session.as_deref().map(|session| ("mcp-session-id", session)));
        if self.revision.is_stateless() {
            headers.extend(message["method"].as_str().map(|method| ("mcp-method", method)));
            let name = ["name", "uri"].into_iter().find_map(|key| message["params"][key].as_str());
            headers.extend(name.map(|name| ("mcp-name", name)));
        }
        connection.send("POST /mcp", &headers, &message.to_string());
    }

    /// Sends a request on `connection` without waiting, and returns its id.
    pub fn send_on(&self, connection: &mut HttpConnection, method: &str, params: Value) -> u64 {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let mut request = self.revision.request(id, method, params);
        if self.revision.is_stateless() {
            request["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"] = self.capabilities.clone();
        }
        self.post(connection, &request);
        id
    }

    pub fn send(&self, method: &str, params: Value) -> (u64, HttpConnection) {
        let mut connection = HttpConnection::to(self.address);
        (self.send_on(&mut connection, method, params), connection)
    }

    pub fn send_call(&self, tool: &str, arguments: Value) -> (u64, HttpConnection) {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// Confirms a plan that awaits approval, and returns once the server holds the call.
    pub fn send_waiting(&self, home: &Home, plan: &Plan) -> (u64, HttpConnection) {
        let before = home.recorded_calls(plan);
        let sent = self.send_call(&plan.tool, plan.confirming());
        super::eventually("the call waits", || home.recorded_calls(plan) > before);
        sent
    }

    pub fn cancel(&self, id: u64) {
        let mut connection = HttpConnection::to(self.address);
        self.post(
            &mut connection,
            &json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}),
        );
        connection.receive().is(202);
    }

    pub fn tools(&self) -> Vec<Value> {
        let mut response = self.send("tools/list", json!({})).1.receive().is(200).messages().remove(0);
        serde_json::from_value(response["result"]["tools"].take()).unwrap()
    }

    pub fn tool_names(&self) -> Vec<String> {
        self.tools().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    /// Opens the stream that carries this revision's `tools/list_changed` notifications.
    pub fn listen(&self) -> HttpConnection {
        let mut connection = HttpConnection::to(self.address);
        match &self.session {
            Some(session) => {
                connection.send("GET /mcp", &[("authorization", &self.bearer), ("mcp-session-id", session)], "")
            }
            None => {
                _ = self.send_on(
                    &mut connection,
                    "subscriptions/listen",
                    json!({"notifications": {"toolsListChanged": true}}),
                )
            }
        }
        connection.head().is(200);
        connection.chunk();
        connection
    }
}

impl EntryPoint for Agent {
    #[track_caller]
    fn call(&self, tool: &str, arguments: Value) -> Answer {
        self.send_call(tool, arguments).1.answer()
    }
}

/// Someone signed in to the console, without a browser.
pub struct ConsoleSession {
    pub address: SocketAddr,
    pub cookie: String,
    /// The value that the console's script keeps in the browser and adds to each form.
    pub proof: String,
}

impl ConsoleSession {
    #[track_caller]
    pub fn sign_in(address: SocketAddr, token: &str) -> Self {
        Self::sign_in_with(address, &format!("token={token}"))
    }

    /// `field` is the form's token or code.
    #[track_caller]
    pub fn sign_in_with(address: SocketAddr, field: &str) -> Self {
        static SIGN_INS: AtomicU64 = AtomicU64::new(0);
        let proof = super::home::sha256(&SIGN_INS.fetch_add(1, Ordering::Relaxed).to_be_bytes());
        let reply =
            HttpConnection::to(address).exchange("POST /sign-in", &[], &format!("{field}&proof={proof}")).is(303);
        Self { address, cookie: reply.header("set-cookie").unwrap().split(';').next().unwrap().into(), proof }
    }

    pub fn get(&self, path: &str) -> Reply {
        HttpConnection::to(self.address).exchange(&format!("GET {path}"), &[("cookie", &self.cookie)], "")
    }

    /// Sends a form, as one of the console's pages would.
    pub fn submit(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        let (form, origin) =
            (form.append_pair("proof", &self.proof).extend_pairs(fields).finish(), format!("http://{}", self.address));
        HttpConnection::to(self.address).exchange(
            &format!("POST {path}"),
            &[("cookie", &self.cookie), ("origin", &origin)],
            &form,
        )
    }

    pub fn decide(&self, verdict: &str, plan: &Plan) -> Reply {
        self.submit("/decide", &[("plan", &plan.id_and_digest()), ("verdict", verdict), ("reason", "as discussed")])
    }
}

impl Plan {
    /// Its id and digest, as the console's forms send them.
    pub fn id_and_digest(&self) -> String {
        format!("{}:{}", self.id, self.preview["digest"].as_str().unwrap())
    }
}

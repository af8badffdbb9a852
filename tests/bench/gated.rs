//! Whole cycles over HTTP, each durably removing a file once a scripted approver agrees.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Instant;

use crate::Options;
use crate::connection::{INITIALIZE, INITIALIZED};
use crate::hangar::Hangar;
use crate::report::{Figure, Report, milliseconds, p50};
use crate::support::{Home, HttpConnection, Server, assert_mentions};

pub const CALLERS: usize = 16;

/// Something that removes a file only with approval.
pub trait Gateway: Sync {
    /// Where its files are.
    fn dir(&self) -> PathBuf;
    /// Returns a function that takes one file through a cycle, on connections of its own.
    fn caller(&self, number: usize) -> Box<dyn FnMut(&str) + '_>;
    /// About how many cycles take a couple of seconds.
    fn cycles_per_round(&self) -> usize;
}

/// An HTTP client that formats requests and searches replies as text, to avoid the cost of parsing JSON.
pub struct RawClient {
    pub connection: HttpConnection,
    bearer: String,
    /// The method and path of an MCP request.
    endpoint: &'static str,
    session: Option<String>,
    calls: usize,
}

impl RawClient {
    pub fn to(address: SocketAddr, token: &str) -> Self {
        let (connection, bearer) = (HttpConnection::to(address), format!("Bearer {token}"));
        Self { connection, bearer, endpoint: "POST /mcp", session: None, calls: 0 }
    }

    /// Makes the handshake at this endpoint, and sends any session's id from then on.
    pub fn initialized(mut self, endpoint: &'static str) -> Self {
        self.endpoint = endpoint;
        self.send(endpoint, INITIALIZE);
        self.session = self.connection.receive().is(200).header("mcp-session-id").map(Into::into);
        self.send(endpoint, INITIALIZED);
        self.connection.receive().is(202);
        self
    }

    pub fn send(&mut self, line: &str, body: &str) {
        let headers = [
            ("authorization", &*self.bearer),
            ("accept", "application/json, text/event-stream"),
            ("content-type", "application/json"),
            ("mcp-protocol-version", "2025-11-25"),
            ("mcp-session-id", self.session.as_deref().unwrap_or_default()),
        ];
        let (first, end) = (usize::from(self.bearer == "Bearer "), headers.len() - usize::from(self.session.is_none()));
        self.connection.send(line, &headers[first..end], body);
    }

    pub fn send_call(&mut self, tool: &str, arguments: &str) {
        self.calls += 1;
        let params = format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#);
        self.send(
            self.endpoint,
            &format!(r#"{{"jsonrpc":"2.0","id":{},"method":"tools/call","params":{params}}}"#, self.calls),
        );
    }

    /// The next reply, which must hold `expected`.
    #[track_caller]
    pub fn expect(&mut self, expected: &str) -> String {
        let body = self.connection.receive().is(200).body;
        assert_mentions(&body, &[expected]);
        body
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: &str, status: &str) -> String {
        self.send_call(tool, arguments);
        self.expect(&format!(r#""status":"{status}""#))
    }

    /// Plans and confirms the removal of a secret. Returns the plan's id, and the arguments with its token.
    pub fn request(&mut self, name: &str) -> (String, String) {
        self.request_write("secrets_remove", &format!(r#""name":"{name}","scope":"workspace""#))
    }

    /// The same for any write. `members` is its arguments without their braces.
    pub fn request_write(&mut self, tool: &str, members: &str) -> (String, String) {
        let planned = self.call(tool, &format!("{{{members}}}"), "planned");
        let token = field(&planned, "token");
        let confirming = format!(r#"{{{members},"confirm_token":"{token}"}}"#);
        self.call(tool, &confirming, "awaiting_approval");
        (token.split('.').next().unwrap().into(), confirming)
    }

    pub fn approve(&mut self, plan: &str) {
        self.send(
            "POST /api/v1",
            &format!(r#"{{"op":"decide","decision":{{"plan":"{plan}","verdict":"approve","reason":"bench"}}}}"#),
        );
        self.expect(r#""status":"approved""#);
    }
}

/// The first string member of this name in some JSON.
pub fn field<'a>(json: &'a str, name: &str) -> &'a str {
    json.split_once(&format!("\"{name}\":\"")).unwrap().1.split('"').next().unwrap()
}

/// Pawl's servers on one home, and a token for each caller.
pub struct Pawl {
    pub servers: Vec<Server>,
    pub home: Home,
    pub tokens: Vec<String>,
}

impl Pawl {
    pub fn on(home: Home, replicas: usize) -> Self {
        let tokens = (0..CALLERS).map(|caller| home.add_user(&format!("agent-{caller}"), "agent")).collect();
        Self { servers: (0..replicas).map(|_| home.quiet_server()).collect(), home, tokens }
    }

    pub fn agent(&self, number: usize) -> RawClient {
        RawClient::to(self.servers[number % self.servers.len()].address, &self.tokens[number % CALLERS])
    }

    /// An admin's client, connected to the replica after the one that agent `number` uses.
    pub fn approver(&self, number: usize) -> RawClient {
        RawClient::to(self.servers[(number + 1) % self.servers.len()].address, &self.home.admin)
    }
}

impl Gateway for Pawl {
    fn dir(&self) -> PathBuf {
        self.home.secret_path("")
    }

    fn caller(&self, number: usize) -> Box<dyn FnMut(&str) + '_> {
        let (mut agent, mut approver) = (self.agent(number), self.approver(number));
        Box::new(move |name| {
            let (plan, confirming) = agent.request(name);
            approver.approve(&plan);
            agent.call("secrets_remove", &confirming, "executed");
        })
    }

    fn cycles_per_round(&self) -> usize {
        4000
    }
}

/// Makes files, has `work` remove them, and checks that they are gone.
fn removing<T>(gateway: &dyn Gateway, count: usize, work: impl FnOnce(&[String]) -> T) -> T {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let (dir, first) = (gateway.dir(), NEXT.fetch_add(count, Ordering::Relaxed));
    let names: Vec<_> = (first..first + count).map(|number| format!("KEY_{number}")).collect();
    names.iter().for_each(|name| std::fs::write(dir.join(name), "").unwrap());
    std::fs::File::open(&dir).and_then(|dir| dir.sync_all()).unwrap();
    let result = work(&names);
    assert!(!names.iter().any(|name| dir.join(name).exists()));
    result
}

pub fn cycles_a_second(gateway: &dyn Gateway, count: usize) -> f64 {
    removing(gateway, count, |names| {
        let began = Instant::now();
        thread::scope(|scope| {
            for (number, share) in names.chunks(count.div_ceil(CALLERS)).enumerate() {
                scope.spawn(move || share.iter().map(String::as_str).for_each(gateway.caller(number)));
            }
        });
        count as f64 / began.elapsed().as_secs_f64()
    })
}

pub fn measure(options: &Options, gateway: &dyn Gateway) -> Vec<Figure> {
    let count = options.size(gateway.cycles_per_round(), CALLERS);
    let one = removing(gateway, count / 8, |names| {
        let (mut cycle, mut names) = (gateway.caller(0), names.iter());
        p50(count / 8, || milliseconds(|| cycle(names.next().unwrap())))
    });
    vec![
        ("Gated cycles a second, 16 callers".into(), cycles_a_second(gateway, count)),
        ("One gated cycle, p50 (ms)".into(), one),
    ]
}

pub fn beside_hangar(options: &Options) -> Report {
    let (pawl, hangar) = (Pawl::on(Home::new(), 1), options.hangar.as_deref().map(Hangar::start));
    let mut gateways: Vec<(_, &dyn Gateway)> = vec![("Pawl", &pawl)];
    gateways.extend(hangar.as_ref().map(|hangar| ("Hangar", hangar as &dyn Gateway)));
    gateways.iter().for_each(|(_, gateway)| _ = cycles_a_second(*gateway, CALLERS));
    Report::of(options, &gateways, |gateway| measure(options, *gateway))
}

//! A target on the network. Reads may be tried again; effects never are.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use reqwest::header::HeaderMap;
use serde_json::{Map, Value};
use tokio::net::{TcpStream, UdpSocket};
use tokio::sync::Mutex;
use tokio::time::timeout;
use url::Url;

use super::credential::{Access, Credentials};
use super::retry_after::RetryAfter;
use super::routes::Routes;
use super::rpc::Socket;
use super::{
    Allowance, Auth, Bounds, CONNECT_TIMEOUT, Dialer, HttpResponse, Needs, Redactor, Reply, RpcResponse, SendError,
    Sending, Unredacted, http,
};
use crate::config::{InstanceConfig, Size};
use crate::error::Fault;
use crate::files::resolve;
use crate::plan::{HttpRequest, RpcRequest};
use crate::tls::Trust;

/// How long to wait after a refused login before trying again. Backends lock out a client that keeps trying.
const LOGIN_BACKOFF: Duration = Duration::from_secs(5);
/// How long a login is used, which is less than backends let a session live.
const SESSION_LIFETIME: Duration = Duration::from_mins(10);
const PING_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Remote {
    url: Url,
    headers: HeaderMap,
    pub(super) credentials: Credentials,
    routes: Routes,
    dialer: Dialer,
    limit: Size,
    retry_after: RetryAfter,
    /// One for each credential.
    sessions: [Mutex<Option<Session>>; 2],
}

/// The two ends of the path to a target.
pub struct Endpoints {
    pub host: String,
    pub port: u16,
    /// The addresses that `host` resolves to, and those that Pawl reaches them from.
    pub remote: Vec<String>,
    pub local: Vec<String>,
}

/// A WebSocket that has logged in, or the reason why it could not.
struct Session {
    socket: Result<Arc<Socket>, Fault>,
    since: Instant,
}

/// A URL's host and port, as a socket takes them.
pub fn address(url: &Url) -> (&str, u16) {
    (url.host_str().unwrap_or_default().trim_matches(['[', ']']), url.port_or_known_default().unwrap_or_default())
}

impl Remote {
    pub fn new(
        url: Url,
        config: &InstanceConfig,
        home: &Path,
        needs: Needs,
        settings: &Map<String, Value>,
    ) -> Result<Self, String> {
        let dialer = match &config.fingerprint {
            Some(fingerprint) => Dialer::trusting(Trust::Pinned(fingerprint.get_ref().0.clone())),
            None => Dialer::to(&url, config.ca_file.as_ref().map(|file| resolve(home, file.get_ref())).as_deref())?,
        };
        let headers = config.headers.iter().map(|(name, value)| (name.get_ref().clone(), value.clone()));
        let headers: HashMap<_, _> = headers.collect();
        Ok(Self {
            url,
            headers: HeaderMap::try_from(&headers).map_err(|error| format!("`headers` is unsound: {error}"))?,
            credentials: Credentials::new(config, home, needs.auth)?,
            routes: Routes::new(&needs.reads, settings)?,
            dialer,
            limit: config.limits.reply,
            retry_after: RetryAfter::default(),
            sessions: Default::default(),
        })
    }

    /// The configured headers, and the credential.
    fn headers(&self, access: Access) -> Result<HeaderMap, Fault> {
        let mut headers = self.headers.clone();
        headers.extend(self.credentials.header(access)?);
        Ok(headers)
    }

    /// A request to the URL itself, with the configured headers and the credential.
    pub(super) fn request(&self, method: reqwest::Method) -> Result<reqwest::RequestBuilder, Fault> {
        let client = self.dialer.http().map_err(Fault::Unavailable)?;
        Ok(client.request(method, self.url.clone()).headers(self.headers(Access::Read)?))
    }

    pub async fn endpoints(&self) -> Result<Endpoints, Fault> {
        let (host, port) = address(&self.url);
        let mut endpoints = Endpoints { host: host.into(), port, remote: Vec::new(), local: Vec::new() };
        for remote in tokio::net::lookup_host((host, port)).await.map_err(|error| http::down(&error))? {
            endpoints.remote.push(remote.ip().to_string());
            // Connecting a UDP socket picks a route, and sends nothing.
            let route = async {
                let socket = UdpSocket::bind(if remote.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).await?;
                socket.connect(remote).await.and_then(|()| socket.local_addr())
            };
            endpoints.local.extend(route.await.map(|local| local.ip().to_string()));
        }
        Ok(endpoints)
    }

    pub async fn diagnose(&self) -> Vec<(String, Result<String, Fault>)> {
        let mut findings = vec![("credential".into(), self.probe(Access::Read).await)];
        if self.credentials.are_separate() {
            findings.push(("write_credential".into(), self.probe(Access::Write).await));
        }
        findings
    }

    async fn probe(&self, access: Access) -> Result<String, Fault> {
        let url = &self.url;
        if url.scheme().starts_with("ws") {
            let logs_in = self.socket(access).await.and(self.credentials.parts(access))?.is_some();
            return Ok(format!("{url} {}", if logs_in { "accepts it" } else { "answers, and none is set" }));
        }
        let Some(request) = self.routes.probe() else {
            let connected = timeout(CONNECT_TIMEOUT, TcpStream::connect(address(url))).await;
            connected.unwrap_or_else(|late| Err(late.into())).map_err(|error| http::down(&error))?;
            return Ok(format!("{url} is up; not tried, since the plugin has no GET route without a wildcard"));
        };
        let status = with_timeout(2 * CONNECT_TIMEOUT, self.http(&request, None, access, &Allowance::refusable()))
            .await?
            .content
            .status;
        let answer = format!("{url} answers {status} to GET {}", request.path);
        match status {
            200..=299 => Ok(answer),
            401 => Err(Fault::Denied(format!("unauthorized: {answer}; the credential is missing or wrong"))),
            403 => Err(Fault::Denied(format!("unauthorized: {answer}; the credential is wrong, or may not read that"))),
            _ => Err(Fault::Unavailable(format!("{answer}; check the `url`, the settings and the backend's health"))),
        }
    }

    pub fn check_http(&self, request: &HttpRequest) -> Result<(), Fault> {
        http::url(&self.url, request).and(http::headers(request, Access::Write)).map(drop)
    }

    pub async fn read_http(
        &self,
        request: &HttpRequest,
        bounds: Bounds<'_>,
    ) -> Result<Unredacted<HttpResponse>, Fault> {
        self.routes.allow_http(request)?;
        let deadline = tokio::time::Instant::now() + bounds.time_limit;
        let attempt = || self.http(request, request.body.as_ref(), Access::Read, bounds.memory);
        let left = || deadline.saturating_duration_since(tokio::time::Instant::now());
        self.retry_after
            .repeat_while_asked(deadline, |reply: &Unredacted<_>| &reply.content, || read(left(), attempt))
            .await
    }

    pub async fn write_http(
        &self,
        request: &HttpRequest,
        body: Option<Value>,
        bounds: Bounds<'_>,
    ) -> Result<Unredacted<Reply>, SendError> {
        let reply = with_timeout(bounds.time_limit, self.http(request, body.as_ref(), Access::Write, bounds.memory));
        Ok(reply.await?.map(Reply::Http))
    }

    async fn http(
        &self,
        request: &HttpRequest,
        body: Option<&Value>,
        access: Access,
        memory: &Allowance,
    ) -> Result<Unredacted<HttpResponse>, SendError> {
        let mut outgoing = self
            .dialer
            .http()
            .map_err(Fault::Unavailable)?
            .request(http::method(request), http::url(&self.url, request)?);
        outgoing = outgoing.headers(http::headers(request, access)?).headers(self.headers(access)?);
        if let Some(body) = body {
            outgoing = outgoing.body(body.to_string());
        }
        let credentials = self.credentials.to_hide();
        Ok(Unredacted { content: http::exchange(outgoing, self.limit, memory).await?, credentials })
    }

    pub async fn read_rpc(
        &self,
        request: &RpcRequest,
        Bounds { time_limit, memory }: Bounds<'_>,
    ) -> Result<Unredacted<RpcResponse>, Fault> {
        self.routes.allow_rpc(&request.method)?;
        let began = Instant::now();
        let attempt = || async {
            let socket = self.socket(Access::Read).await?;
            let reply = self.rpc(&socket, &request.method, request.params.clone()).await?;
            let (RpcResponse::Success(json) | RpcResponse::Failure(json)) = &reply.content;
            memory.buffer(json.len())?;
            Ok(reply)
        };
        let response = read(time_limit, attempt).await;
        if began.elapsed() >= time_limit {
            // A connection that a firewall has silently dropped also times out, so the next read reconnects.
            self.forget_session(Access::Read);
        }
        response
    }

    pub async fn prepare_rpc<'a>(
        &'a self,
        method: &'a str,
        params: Option<Value>,
        time_limit: Duration,
    ) -> Result<Sending<'a>, Fault> {
        let mut socket = self.socket(Access::Write).await?;
        // An effect written to a dead connection would be `unknown` for no reason.
        if timeout(PING_TIMEOUT, socket.answers_ping()).await != Ok(true) {
            self.forget_session(Access::Write);
            socket = self.socket(Access::Write).await?;
        }
        let call = async move { Ok(self.rpc(&socket, method, params.unwrap_or_default()).await?.map(Reply::Rpc)) };
        Ok(with_timeout(time_limit, call).boxed())
    }

    async fn rpc(&self, socket: &Socket, method: &str, params: Value) -> Result<Unredacted<RpcResponse>, SendError> {
        let credentials = self.credentials.to_hide();
        Ok(Unredacted { content: socket.call(method, params).await?, credentials })
    }

    fn session(&self, access: Access) -> &Mutex<Option<Session>> {
        &self.sessions[usize::from(access == Access::Write && self.credentials.are_separate())]
    }

    fn forget_session(&self, access: Access) {
        // If it is locked, another call is already opening a new session.
        _ = self.session(access).try_lock().map(|mut session| session.take());
    }

    async fn socket(&self, access: Access) -> Result<Arc<Socket>, Fault> {
        let mut session = self.session(access).lock().await;
        let current = |Session { socket, since }: &&Session| match socket {
            Ok(socket) => socket.is_open() && since.elapsed() < SESSION_LIFETIME,
            Err(Fault::Denied(_)) => since.elapsed() < LOGIN_BACKOFF,
            Err(_) => false,
        };
        if let Some(session) = session.as_ref().filter(current) {
            return session.socket.clone();
        }
        let allowed = 2 * CONNECT_TIMEOUT;
        let socket = timeout(allowed, self.log_in(access)).await.unwrap_or(Err(Fault::Unavailable(slow(allowed))));
        session.insert(Session { socket: socket.map(Arc::new), since: Instant::now() }).socket.clone()
    }

    async fn log_in(&self, access: Access) -> Result<Socket, Fault> {
        let socket =
            Socket::open(&self.url, self.headers(access)?, self.dialer.tls().map_err(Fault::Unavailable)?, self.limit)
                .await?;
        let (Auth::RpcLogin(logins), Some(parts)) = (&self.credentials.auth, self.credentials.parts(access)?) else {
            return Ok(socket);
        };
        let parse = |json: &str| serde_json::from_str::<Value>(json).unwrap_or_default();
        let filled = logins.iter().find_map(|login| Some((login, parts.splice(&parse(&login.params)).ok()?)));
        let (login, params) =
            filled.ok_or(Fault::Denied("the credential must be a name, a colon and a secret".into()))?;
        let Unredacted { content, credentials } = self.rpc(&socket, &login.method, params).await?;
        let said = match content {
            RpcResponse::Success(result) => {
                match parse(&result).pointer(&login.success_at).cloned().unwrap_or_default() {
                    said if said == parse(&login.success) => return Ok(socket),
                    said => said,
                }
            }
            RpcResponse::Failure(error) => parse(&error)["message"].clone(),
        };
        let said =
            Redactor::default().with_secrets(credentials.iter().map(|(_, secret)| secret)).json(said.to_string());
        Err(Fault::Denied(format!("unauthorized: the backend refused the login, saying {said}; check the credential")))
    }
}

fn slow(time_limit: Duration) -> String {
    format!("the backend is too slow: no reply in {time_limit:.1?}")
}

async fn with_timeout<T>(
    time_limit: Duration,
    exchange: impl Future<Output = Result<T, SendError>>,
) -> Result<T, SendError> {
    timeout(time_limit, exchange).await.unwrap_or_else(|_| Err(SendError::Unanswered(slow(time_limit))))
}

/// Tries again once if the reply is lost, as it is on a pooled connection that has just closed.
async fn read<T, F: Future<Output = Result<T, SendError>>>(
    time_limit: Duration,
    attempt: impl Fn() -> F,
) -> Result<T, Fault> {
    let twice = async {
        match attempt().await {
            Err(SendError::Unanswered(_)) => attempt().await,
            first => first,
        }
    };
    Ok(with_timeout(time_limit, twice).await?)
}

impl From<SendError> for Fault {
    fn from(error: SendError) -> Self {
        match error {
            SendError::Unsent(fault) => fault,
            SendError::Unanswered(why) => Self::Unavailable(why),
        }
    }
}

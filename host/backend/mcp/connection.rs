//! One live connection to a server, on either transport and in any revision.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::http::Session;
use super::message::{HANDSHAKE_REVISION, Request, STATELESS_REVISION, client_info};
use super::stdio::Child;
use super::{Address, Launch};
use crate::backend::{Redactor, RpcResponse, Secrets, SendError, Unredacted};
use crate::error::Fault;
use crate::json;
use crate::text::{span, truncate};

/// The id of the `subscriptions/listen` request, which is never answered.
pub const LISTEN_ID: u64 = 0;
/// The most items, and the most pages, in a list.
const MAX_LISTED: usize = 2000;

/// When the server last said that its tools or prompts had changed.
pub struct Changes {
    pub at: Mutex<Instant>,
    pub noted: Notify,
}

impl Changes {
    pub fn note(&self) {
        *self.at.lock() = Instant::now();
        self.noted.notify_one();
    }
}

pub struct Connection {
    /// The name of the server, for messages.
    server: String,
    transport: Transport,
    next_id: AtomicU64,
    pub is_stateless: bool,
    /// What the server calls itself, and its capabilities.
    pub info: Value,
    pub capabilities: Value,
    pub changes: Arc<Changes>,
    pub since: Instant,
}

enum Transport {
    Stdio(Child),
    Http(Session),
}

impl Connection {
    pub async fn open(launch: &Launch) -> Result<Self, Fault> {
        let changes = Arc::new(Changes { at: Instant::now().into(), noted: Notify::new() });
        let transport = match &launch.address {
            Address::Stdio { command, cwd, environment } => {
                let child = Child::start(command, cwd, environment, launch.limits.reply, Arc::clone(&changes));
                let cannot = |why| Fault::Unavailable(format!("the server `{}` did not start: {why}", launch.name));
                Transport::Stdio(child.map_err(cannot)?)
            }
            Address::Http(remote) => {
                Transport::Http(Session::new(remote.clone(), launch.limits.reply, changes.clone()))
            }
        };
        let mut connection = Self {
            server: launch.name.clone(),
            transport,
            next_id: AtomicU64::new(LISTEN_ID + 1),
            is_stateless: false,
            info: Value::Null,
            capabilities: Value::Null,
            changes,
            since: Instant::now(),
        };
        let greeted = timeout(launch.start_timeout, connection.greet(launch.start_timeout * 2)).await;
        let late = || {
            format!(
                "did not answer in {}; check that it speaks MCP, or raise `start_timeout`",
                span(launch.start_timeout)
            )
        };
        if let Err(fault) = greeted.unwrap_or_else(|_| Err(Fault::Unavailable(connection.explain(&late())))) {
            connection.close().await;
            return Err(fault);
        }
        Ok(connection)
    }

    /// `initialize` is tried first, because some servers exit on a method that they do not know.
    async fn greet(&mut self, time_limit: Duration) -> Result<(), Fault> {
        let hello = json!({ "protocolVersion": HANDSHAKE_REVISION, "capabilities": {}, "clientInfo": client_info() });
        match self.call(Request::new("initialize", &hello), time_limit).await {
            Ok(greeting) => {
                let greeting = self.parse(&greeting)?;
                self.agree(greeting["protocolVersion"].as_str().unwrap_or(HANDSHAKE_REVISION));
                (self.info, self.capabilities) = (greeting["serverInfo"].clone(), greeting["capabilities"].clone());
                let initialized = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#.to_owned();
                match &self.transport {
                    Transport::Stdio(child) => child.notify(initialized).await,
                    Transport::Http(session) => session.notify(initialized).await,
                }
            }
            Err(fault) if !self.is_open() => return Err(fault),
            Err(fault) => {
                self.agree(STATELESS_REVISION);
                let discovered = self.call(Request::new("server/discover", &json!({})), time_limit).await;
                let greeting = self.parse(&discovered.map_err(|_| fault)?)?;
                self.info = greeting["_meta"]["io.modelcontextprotocol/serverInfo"].clone();
                self.capabilities = greeting["capabilities"].clone();
            }
        }
        Ok(())
    }

    fn agree(&mut self, revision: &str) {
        self.is_stateless = revision == STATELESS_REVISION;
        if let Transport::Http(session) = &self.transport {
            _ = session.revision.set(revision.into());
        }
    }

    pub fn is_open(&self) -> bool {
        match &self.transport {
            Transport::Stdio(child) => child.ended().is_none(),
            Transport::Http(session) => !session.has_expired(),
        }
    }

    /// Why its process has ended, if it had one.
    pub fn crash(&self) -> Option<String> {
        let Transport::Stdio(child) = &self.transport else { return None };
        child.ended().map(|why| self.explain(&why))
    }

    pub async fn close(&self) {
        match &self.transport {
            Transport::Stdio(child) => child.stop().await,
            Transport::Http(session) => session.end().await,
        }
    }

    /// Keeps secret arguments that are about to be sent out of any later error message.
    pub fn hide(&self, secrets: &Secrets) {
        if let Transport::Stdio(child) = &self.transport
            && !secrets.0.is_empty()
        {
            child.stderr().hide(secrets.0.values());
        }
    }

    /// What no reply may show, with its key in pawl.toml.
    pub fn credentials(&self) -> Vec<(&'static str, String)> {
        match &self.transport {
            Transport::Stdio(child) => child.secrets().iter().map(|secret| ("env", secret.clone())).collect(),
            Transport::Http(session) => session.remote.credentials.to_hide(),
        }
    }

    /// Completes "the server NAME" with `why`, and adds the end of its stderr.
    pub fn explain(&self, why: &str) -> String {
        let redactor = Redactor::default().with_secrets(self.credentials().iter().map(|(_, secret)| secret));
        let why = redactor.message(format!("the server `{}` {why}", self.server));
        match &self.transport {
            Transport::Stdio(child) => child.stderr().explain(&why, child.secrets()),
            Transport::Http(_) => why,
        }
    }

    /// Sends a request, once. Dropping the future cancels it.
    pub async fn request(
        &self,
        request: &Request<'_>,
        time_limit: Duration,
    ) -> Result<Unredacted<RpcResponse>, SendError> {
        let exchange = self.exchange(self.next_id.fetch_add(1, Relaxed), request);
        let late = |_| Err(SendError::Unanswered(format!("did not answer in {time_limit:.1?}")));
        match timeout(time_limit, exchange).await.unwrap_or_else(late) {
            Ok(content) => Ok(Unredacted { content, credentials: self.credentials() }),
            Err(SendError::Unanswered(why)) => Err(SendError::Unanswered(self.explain(&why))),
            Err(SendError::Unsent(fault)) => Err(Fault::Unavailable(self.explain(&fault.to_string())).into()),
        }
    }

    async fn exchange(&self, id: u64, request: &Request<'_>) -> Result<RpcResponse, SendError> {
        let text = request.text(id, self.is_stateless);
        match &self.transport {
            Transport::Stdio(child) => child.exchange(id, text, request).await,
            Transport::Http(session) => Box::pin(session.exchange(id, text, request)).await,
        }
    }

    /// The redacted result of one of Pawl's own requests.
    async fn call(&self, request: Request<'_>, time_limit: Duration) -> Result<String, Fault> {
        match self.request(&request, time_limit).await?.redact(&Secrets::default()) {
            RpcResponse::Success(result) => Ok(result),
            RpcResponse::Failure(error) => {
                Err(Fault::Failed(self.explain(&format!("refused `{}`: {}", request.method, truncate(error, 500)))))
            }
        }
    }

    pub fn parse(&self, text: &str) -> Result<Value, Fault> {
        json::parse_schema(text).map_err(|why| Fault::Failed(self.explain(&format!("sent something that is {why}"))))
    }

    /// Every page of one of the server's lists, as the text of each item. Empty if it lacks the `capability`.
    pub async fn list(&self, capability: &str, method: &str, time_limit: Duration) -> Result<Vec<String>, Fault> {
        #[derive(Deserialize)]
        struct Page<'a> {
            #[serde(borrow, alias = "tools", alias = "prompts", alias = "resources", alias = "resourceTemplates")]
            items: Vec<&'a RawValue>,
            #[serde(rename = "nextCursor")]
            next: Option<String>,
        }
        let failed = |why: String| Fault::Failed(self.explain(&format!("answered `{method}` with {why}")));
        let (mut items, mut bytes, mut params) = (Vec::new(), 0, json!({}));
        for _ in (0..MAX_LISTED).take_while(|_| !self.capabilities[capability].is_null()) {
            let text = self.call(Request::new(method, &params), time_limit).await?;
            let page: Page = serde_json::from_str(&text).map_err(|error| failed(format!("no list: {error}")))?;
            items.extend(page.items.iter().map(|item| item.get().to_owned()));
            bytes += text.len();
            match page.next.filter(|cursor| !cursor.is_empty()) {
                _ if items.len() > MAX_LISTED || bytes > 16 << 20 => break,
                Some(cursor) => params["cursor"] = cursor.into(),
                None => return Ok(items),
            }
        }
        match bytes {
            0 => Ok(items),
            _ => Err(failed(format!("more than {MAX_LISTED} items or pages, or more than 16 MiB"))),
        }
    }

    /// Holds open what carries the server's notices of changes. It ends when that does, or at once if there is none.
    pub async fn listen(&self) {
        let announces = |list: &str| self.capabilities[list]["listChanged"] == true;
        let (tools, prompts) = (announces("tools"), announces("prompts"));
        match &self.transport {
            _ if !tools && !prompts => {}
            _ if self.is_stateless => {
                let wanted = json!({ "notifications": { "toolsListChanged": tools, "promptsListChanged": prompts } });
                _ = self.exchange(LISTEN_ID, &Request::new("subscriptions/listen", &wanted)).await;
            }
            Transport::Http(session) => session.listen().await,
            Transport::Stdio(_) => {}
        }
    }
}

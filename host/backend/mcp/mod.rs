//! An MCP server as a target. This is the only place from which one of its tools is called.
//!
//! rmcp's client is not used. It parses results into its own types, which drops what it does not know and rounds
//! numbers, and it may send a request again after starting a new session.

mod connection;
mod definitions;
mod environment;
mod http;
mod message;
mod process;
mod stderr;
mod stdio;
mod supervisor;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use tokio::sync::{Semaphore, watch};
use tokio::time::timeout;

use connection::Connection;
pub use definitions::{Definitions, Resources, digest_of};
pub use environment::{Environment, names_a_secret};
pub use message::Progress;
use message::Request;
pub use supervisor::Item;
use supervisor::Supervisor;

use super::remote::Remote;
use super::{Auth, Needs, Redactor, Reply, RpcResponse, Secrets, SendError, Sending, Unredacted};
use crate::config::{Limits, ServerConfig, Size};
use crate::error::Fault;
use crate::json;
use crate::plan::{Evidence, RpcRequest};
use crate::text::truncate;

const CALL: &str = "tools/call";
/// The method by which a guard asks for a dry run.
const DRY_RUN: &str = "pawl/dry-run";
/// How old a listing may be when a read is relayed. Each preview of a write makes a new one.
const LISTING_AGE: Duration = Duration::from_mins(1);

/// How to reach a server.
pub struct Launch {
    name: String,
    pub address: Address,
    limits: Limits,
    start_timeout: Duration,
}

pub enum Address {
    Stdio { command: Vec<String>, cwd: PathBuf, environment: Environment },
    Http(Arc<Remote>),
}

/// What the admin accepted about one tool.
#[derive(Clone, Serialize, Deserialize)]
pub struct Accepted {
    /// The digest of its definition.
    pub digest: String,
    pub writes: bool,
    /// The arguments that make it a dry run.
    pub dry_run: Map<String, Value>,
    /// Those of them that the real write must turn off, because they are required or are on by default.
    pub real_run: Map<String, Value>,
    /// Each argument that its schema marks `x-mcp-header`, with that header's name.
    pub headers: Vec<(String, String)>,
}

pub struct McpServer {
    supervisor: Arc<Supervisor>,
    /// By the server's own names. A tool that is not here cannot be called.
    tools: HashMap<String, Accepted>,
    relays: Semaphore,
}

/// A read that is passed to the server for a caller.
#[derive(Clone)]
pub enum Relayed {
    Tool(String),
    /// Its arguments are the `params` of `resources/read`.
    Resource,
    /// Its arguments are the `params` of `prompts/get`.
    Prompt,
}

/// A relayed read's result or error, as the server wrote it.
#[derive(Clone, Debug)]
pub struct RelayedResponse {
    pub response: RpcResponse,
    /// Whether it is in the form of the stateless revision.
    pub is_stateless: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolCall<N, A> {
    name: N,
    arguments: A,
}

impl Launch {
    pub fn new(name: &str, config: &ServerConfig, home: &Path) -> Result<Self, String> {
        let address = match &config.instance.url {
            Some(url) => {
                let needs = Needs { auth: Auth::Bearer, reads: Vec::new() };
                Address::Http(Remote::new(url.get_ref().0.clone(), &config.instance, home, needs, &Map::new())?.into())
            }
            None => Address::Stdio {
                command: config.command.clone(),
                cwd: config.cwd.as_ref().map_or_else(|| "/".into(), |cwd| home.join(cwd)),
                environment: Environment::read(&config.env, home)?,
            },
        };
        Ok(Self { name: name.into(), address, limits: config.instance.limits, start_timeout: config.start_timeout.0 })
    }
}

impl McpServer {
    /// It starts at its first use. `prompts` has each prompt's name and digest.
    pub fn new(
        launch: Launch,
        tools: HashMap<String, Accepted>,
        prompts: impl Iterator<Item = (String, String)>,
        tool_changes: watch::Sender<()>,
    ) -> Self {
        let pins = tools.iter().map(|(name, tool)| (Item::Tool(name.clone()), tool.digest.clone()));
        let pins = pins.chain(prompts.map(|(name, digest)| (Item::Prompt(name), digest))).collect();
        let relays = Semaphore::new(launch.limits.concurrency.get().into());
        Self { supervisor: Supervisor::new(launch, pins, tool_changes), tools, relays }
    }

    pub fn launch(&self) -> &Launch {
        &self.supervisor.launch
    }

    pub fn is_withheld(&self, item: &Item) -> bool {
        self.supervisor.is_withheld(item)
    }

    pub async fn stop(&self) {
        self.supervisor.stop().await;
    }

    /// The resources as they are now, if the server is running and answers soon.
    pub async fn resources(&self) -> Option<Resources> {
        const TIME_LIMIT: Duration = Duration::from_secs(2);
        let live = self.supervisor.running()?;
        timeout(TIME_LIMIT, Resources::fetch(&live.connection, TIME_LIMIT)).await.ok()?.ok()?
    }

    /// Lists the server afresh. [`Fault::Denied`] means that this tool no longer matches its pin.
    pub async fn check_pin(&self, tool: &str) -> Result<(), Fault> {
        self.connection(Some(&Item::Tool(tool.into())), Duration::ZERO).await.map(drop)
    }

    async fn connection(&self, item: Option<&Item>, max_age: Duration) -> Result<Arc<Connection>, Fault> {
        // What is withheld may have been put back.
        let max_age = if item.is_some_and(|item| self.is_withheld(item)) { Duration::ZERO } else { max_age };
        let (connection, server) = (self.supervisor.connection(max_age).await?, &self.launch().name);
        match item.filter(|item| self.is_withheld(item)) {
            Some(Item::Tool(name) | Item::Prompt(name)) => Err(Fault::Denied(format!(
                "the server `{server}` has changed or removed `{name}` since it was accepted, so it is withheld until \
                 an admin runs `pawl server update {server}`"
            ))),
            None => Ok(connection),
        }
    }

    fn accepted(&self, tool: &str, writes: bool) -> Result<&Accepted, Fault> {
        let kind = if writes { "write" } else { "read" };
        let denial = || Fault::Denied(format!("`{tool}` is not accepted as a {kind} tool of `{}`", self.launch().name));
        self.tools.get(tool).filter(|accepted| accepted.writes == writes).ok_or_else(denial)
    }

    fn tool_call(name: &str, arguments: &Value, accepted: &Accepted) -> Request<'static> {
        let mirrored = accepted.headers.iter().filter_map(|(argument, header)| {
            let value = arguments.get(argument).filter(|value| !value.is_null())?;
            Some((format!("mcp-param-{header}"), value.as_str().map_or_else(|| value.to_string(), Into::into)))
        });
        let headers = mirrored.chain([("mcp-name".into(), name.into())]).collect();
        Request { headers, ..Request::new(CALL, &ToolCall { name, arguments }) }
    }

    /// Sends what changes nothing. It is tried once more only if it was not sent, because its session had ended.
    async fn read(
        &self,
        item: Option<Item>,
        request: &Request<'_>,
        sent: &Secrets,
        time_limit: Duration,
    ) -> Result<(Unredacted<RpcResponse>, bool), Fault> {
        let mut may_retry = true;
        loop {
            let connection = self.connection(item.as_ref(), LISTING_AGE).await?;
            connection.hide(sent);
            match connection.request(request, time_limit).await {
                Err(SendError::Unsent(_)) if !connection.is_open() && std::mem::take(&mut may_retry) => {}
                response => return Ok((response?, connection.is_stateless)),
            }
        }
    }

    /// Passes a caller's read on, and returns the response with only credentials and `secrets` taken out.
    pub async fn relay(
        &self,
        what: &Relayed,
        arguments: &Value,
        secrets: &Secrets,
        progress: Option<Progress>,
    ) -> Result<RelayedResponse, Fault> {
        let named = |method, key: &str| {
            let name = arguments[key].as_str().unwrap_or_default().to_owned();
            (Request { headers: vec![("mcp-name".into(), name.clone())], ..Request::new(method, arguments) }, name)
        };
        let (request, item) = match what {
            Relayed::Tool(name) => {
                (Self::tool_call(name, arguments, self.accepted(name, false)?), Some(Item::Tool(name.clone())))
            }
            Relayed::Resource => (named("resources/read", "uri").0, None),
            Relayed::Prompt => {
                let (request, name) = named("prompts/get", "name");
                (request, Some(Item::Prompt(name)))
            }
        };
        let (request, time_limit) =
            (Request { progress: progress.map(|it| self.redacting(it)), ..request }, self.launch().limits.time.0);
        let busy = |_| Fault::Busy(format!("the server `{}`", self.launch().name));
        let _turn = timeout(time_limit, self.relays.acquire()).await.map_err(busy)?;
        let (response, is_stateless) = self.read(item, &request, secrets, time_limit).await?;
        Ok(RelayedResponse { response: response.redact(secrets), is_stateless })
    }

    fn redacting(&self, Progress(report): Progress) -> Progress {
        let supervisor = Arc::downgrade(&self.supervisor);
        Progress(Arc::new(move |params| {
            let Some(live) = supervisor.upgrade().and_then(|supervisor| supervisor.running()) else { return };
            let redactor = Redactor::default().with_secrets(live.connection.credentials().iter().map(|(_, it)| it));
            serde_json::from_str(&redactor.json(json::to_text(&params))).into_iter().for_each(|params| report(params));
        }))
    }

    /// A guard's read or dry run, and which of the two it was.
    pub(super) async fn guard_read(
        &self,
        RpcRequest { method, params }: &RpcRequest,
        secrets: &Secrets,
        time_limit: Duration,
    ) -> Result<(Unredacted<RpcResponse>, Evidence), Fault> {
        let (name, mut arguments) = parts(params)?;
        let (accepted, evidence) = match method.as_str() {
            CALL => (self.accepted(&name, false)?, Evidence::LiveState),
            DRY_RUN => (self.accepted(&name, true)?, Evidence::DryRun),
            _ => return Err(Fault::Denied(format!("a guard may ask only for `{CALL}` and `{DRY_RUN}`"))),
        };
        if accepted.writes && accepted.dry_run.is_empty() {
            return Err(Fault::Denied(format!("`{name}` has no dry run: its recipe sets no `dry_run`")));
        }
        arguments.extend(accepted.dry_run.clone());
        // No secret leaves Pawl before the write is approved.
        let request = Self::tool_call(&name, &secrets.placeholders().splice(&arguments.into())?, accepted);
        Ok((self.read(Some(Item::Tool(name)), &request, &Secrets::default(), time_limit).await?.0, evidence))
    }

    /// An effect is a call of a write tool that is not a dry run.
    pub(super) fn check_effect(&self, method: &str, params: &Value) -> Result<(String, Value, &Accepted), Fault> {
        let (name, mut arguments) = parts(params)?;
        let accepted = self.accepted(&name, true)?;
        if method != CALL || accepted.dry_run.keys().any(|flag| arguments.contains_key(flag)) {
            return Err(Fault::Denied(format!("a guard's effect is a `{CALL}` that does not set the dry run's flag")));
        }
        arguments.extend(accepted.real_run.clone());
        Ok((name, arguments.into(), accepted))
    }

    /// `params` holds the values of `secrets` by now.
    pub(super) async fn prepare(
        &self,
        method: &str,
        params: &Value,
        secrets: &Secrets,
        time_limit: Duration,
    ) -> Result<Sending<'static>, Fault> {
        let (name, arguments, accepted) = self.check_effect(method, params)?;
        let request = Request { is_effect: true, ..Self::tool_call(&name, &arguments, accepted) };
        let connection = self.connection(Some(&Item::Tool(name)), LISTING_AGE).await?;
        connection.hide(secrets);
        Ok(async move { Ok(connection.request(&request, time_limit).await?.map(Reply::Rpc)) }.boxed())
    }
}

/// What went wrong, if a response to `tools/call` is anything but a result that worked.
pub fn error_in(response: &RpcResponse) -> Option<String> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Verdict {
        is_error: Option<bool>,
        result_type: Option<String>,
    }
    let (RpcResponse::Success(text) | RpcResponse::Failure(text)) = response;
    let said = |pointer| json::parse_report(text).ok()?.pointer(pointer)?.as_str().map(String::from);
    let why = match (response, serde_json::from_str(text)) {
        (RpcResponse::Failure(_), _) => said("/message"),
        (_, Ok(Verdict { is_error: Some(true), .. })) => said("/content/0/text"),
        (_, Ok(Verdict { result_type: Some(kind), .. })) if kind != "complete" => {
            Some(format!("its result is `{kind}`, which Pawl does not relay"))
        }
        (_, Ok(_)) => return None,
        (_, Err(_)) => None,
    };
    Some(truncate(why.unwrap_or_else(|| text.clone()), 2048))
}

/// The tool and the arguments in the `params` that a guard gives.
fn parts(params: &Value) -> Result<(String, Map<String, Value>), Fault> {
    let ToolCall { name, arguments } = ToolCall::deserialize(params)
        .map_err(|_| Fault::Denied("a guard's call has only a `name` and an object of `arguments`".into()))?;
    Ok((name, arguments))
}

fn too_large(limit: Size) -> String {
    format!("sent a reply that is larger than its `limits.reply` of {limit}; ask for less, or raise that")
}

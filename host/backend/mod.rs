//! All access to other systems: an instance's target, which is its directories and its URL, and webhook receivers.

mod allowance;
mod credential;
mod dialer;
mod escapes;
mod file_effect;
mod files;
mod http;
mod identity;
pub mod mcp;
mod paths;
mod redactor;
mod remote;
mod reply;
mod retry_after;
mod routes;
mod rpc;
mod secrets;
pub mod webhook;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::{Map, Value};

pub use allowance::Allowance;
pub use credential::{Auth, Login};
pub use dialer::{CONNECT_TIMEOUT, Dialer, unreachable};
pub use file_effect::Expected;
use file_effect::Operation;
use files::Dirs;
pub use files::{Entry, Kind, Metadata};
pub use identity::OwnChanges;
use mcp::McpServer;
pub use redactor::Redactor;
pub use remote::Endpoints;
use remote::Remote;
pub use reply::{Content, HttpResponse, Reply, RpcResponse, Unredacted};
pub use routes::Route;
pub use secrets::{Secrets, marker};

use crate::config::InstanceConfig;
use crate::error::Fault;
use crate::plan::{Effect, Evidence, RpcRequest};

pub struct Target {
    /// The name of the instance, for messages.
    pub instance: String,
    pub dirs: Dirs,
    remote: Option<Remote>,
    /// A guard's target is an MCP server, and nothing else.
    pub server: Option<Arc<McpServer>>,
}

/// What a plugin's manifest says about its target.
pub struct Needs {
    pub auth: Auth,
    pub reads: Vec<Route>,
}

/// Why a request got no reply.
#[derive(Debug)]
pub enum SendError {
    /// It certainly did not reach the backend.
    Unsent(Fault),
    /// It may have reached the backend.
    Unanswered(String),
}

impl From<Fault> for SendError {
    fn from(fault: Fault) -> Self {
        Self::Unsent(fault)
    }
}

/// An effect that is sent when this is first polled.
type Sending<'a> = BoxFuture<'a, Result<Unredacted<Reply>, SendError>>;

/// The limits on one request.
#[derive(Clone, Copy)]
pub struct Bounds<'a> {
    pub time_limit: Duration,
    pub memory: &'a Allowance,
}

impl Target {
    /// No target, for `describe`.
    pub fn none(instance: &str) -> Self {
        Self { instance: instance.into(), dirs: Dirs::default(), remote: None, server: None }
    }

    pub fn of_server(instance: &str, server: Arc<McpServer>) -> Self {
        Self { server: Some(server), ..Self::none(instance) }
    }

    pub fn new(
        instance: &str,
        config: &InstanceConfig,
        home: &Path,
        needs: Needs,
        settings: &Map<String, Value>,
    ) -> Result<Self, String> {
        let remote = match &config.url {
            Some(url) => Some(Remote::new(url.get_ref().0.clone(), config, home, needs, settings)?),
            None => None,
        };
        Ok(Self { instance: instance.into(), dirs: Dirs::new(config, home)?, remote, server: None })
    }

    pub fn remote(&self) -> Result<&Remote, Fault> {
        let missing = || Fault::Denied(format!("`{}` has no target: set its `url` in pawl.toml", self.instance));
        self.remote.as_ref().ok_or_else(missing)
    }

    /// A JSON-RPC read, and what kind of evidence it gives a preview.
    pub async fn read_rpc(
        &self,
        request: &RpcRequest,
        secrets: &Secrets,
        bounds: Bounds<'_>,
    ) -> Result<(Unredacted<RpcResponse>, Evidence), Fault> {
        match &self.server {
            Some(server) => server.guard_read(request, secrets, bounds.time_limit).await,
            None => Ok((self.remote()?.read_rpc(request, bounds).await?, Evidence::LiveState)),
        }
    }

    /// Tries each directory and each credential, and returns the result for each.
    pub async fn diagnose(&self) -> Vec<(String, Result<String, Fault>)> {
        let mut findings = self.dirs.diagnose();
        if let Some(remote) = &self.remote {
            findings.extend(remote.diagnose().await);
        }
        findings
    }

    /// Whether an effect is one that could be sent.
    pub fn check(&self, effect: &Effect, secrets: &Secrets) -> Result<(), Fault> {
        effect.payload().map(|payload| secrets.splice(payload)).transpose()?;
        match effect {
            Effect::Http(request) => self.remote()?.check_http(request),
            Effect::Rpc(request) if let Some(server) = &self.server => {
                server.check_effect(&request.method, &request.params).map(drop)
            }
            Effect::Rpc(_) => self.remote().map(drop),
            Effect::CreateFile(write) | Effect::ReplaceFile(write) => self.dirs.check(&write.file),
            Effect::RemoveFile(file) => self.dirs.check(file),
        }
    }

    /// For each effect, which file is there now. Empty if no effect is on a file.
    pub fn identities(&self, effects: &[Effect]) -> Vec<Option<String>> {
        if effects.iter().all(|effect| effect.file().is_none()) {
            return Vec::new();
        }
        effects.iter().map(|effect| self.dirs.identity(effect.file()?)).collect()
    }

    /// Does everything needed to send an effect, such as logging in, without sending it.
    pub async fn prepare<'a>(
        &'a self,
        effect: &'a Effect,
        secrets: &Secrets,
        expected: Expected,
        bounds: Bounds<'a>,
    ) -> Result<Sending<'a>, Fault> {
        let payload = effect.payload().map(|payload| secrets.splice(payload)).transpose()?;
        let contents = || payload.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned();
        let (file, operation) = match effect {
            Effect::Http(request) => return Ok(self.remote()?.write_http(request, payload, bounds).boxed()),
            Effect::Rpc(request) if let Some(server) = &self.server => {
                return server.prepare(&request.method, &payload.unwrap_or_default(), secrets, bounds.time_limit).await;
            }
            Effect::Rpc(request) => {
                return self.remote()?.prepare_rpc(&request.method, payload, bounds.time_limit).await;
            }
            Effect::CreateFile(write) => (&write.file, Operation::Create(contents())),
            Effect::ReplaceFile(write) => (&write.file, Operation::Replace(contents())),
            Effect::RemoveFile(file) => (file, Operation::Remove),
        };
        Ok(file_effect::send(&self.dirs, file, operation, expected).boxed())
    }
}

//! The one system that an instance is pointed at: its directories, and its URL.

mod allowance;
mod credential;
mod escapes;
mod file_effect;
mod files;
mod http;
mod identity;
mod paths;
mod redactor;
mod remote;
mod reply;
mod retry_after;
mod routes;
mod rpc;
mod secrets;

use std::path::Path;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::{Map, Value};

pub use allowance::Allowance;
pub use file_effect::Expected;
use file_effect::Operation;
use files::Dirs;
pub use identity::OwnChanges;
pub use redactor::Redactor;
use remote::Remote;
pub use reply::{Content, Unredacted};
pub use secrets::{Secrets, marker};

use crate::config::InstanceConfig;
use crate::contract::{Manifest, Reply};
use crate::error::Fault;
use crate::plan::Effect;

pub struct Target {
    /// The name of the instance, for messages.
    pub instance: String,
    pub dirs: Dirs,
    remote: Option<Remote>,
}

/// Why a request got no reply.
#[derive(Debug)]
pub enum Miss {
    /// It certainly did not reach the backend.
    Unsent(Fault),
    /// It may have.
    Unanswered(String),
}

impl From<Fault> for Miss {
    fn from(fault: Fault) -> Self {
        Self::Unsent(fault)
    }
}

/// An effect that is sent when this is first polled.
type Sending<'a> = BoxFuture<'a, Result<Unredacted<Reply>, Miss>>;

/// What one request may take.
#[derive(Clone, Copy)]
pub struct Bounds<'a> {
    pub patience: Duration,
    pub memory: &'a Allowance,
}

impl Target {
    /// No target, for `describe`.
    pub fn none(instance: &str) -> Self {
        Self { instance: instance.into(), dirs: Dirs::default(), remote: None }
    }

    pub fn new(
        instance: &str,
        config: &InstanceConfig,
        home: &Path,
        manifest: &Manifest,
        settings: &Map<String, Value>,
    ) -> Result<Self, String> {
        let remote = match &config.url {
            Some(url) => Some(Remote::new(url.get_ref().0.clone(), config, home, manifest, settings)?),
            None => None,
        };
        Ok(Self { instance: instance.into(), dirs: Dirs::new(config, home)?, remote })
    }

    pub fn remote(&self) -> Result<&Remote, Fault> {
        let missing = || Fault::Denied(format!("`{}` has no target: set its `url` in pawl.toml", self.instance));
        self.remote.as_ref().ok_or_else(missing)
    }

    /// Tries each directory and each credential, and says how it went.
    pub async fn examine(&self) -> Vec<(String, Result<String, Fault>)> {
        let mut findings = self.dirs.examine();
        if let Some(remote) = &self.remote {
            findings.extend(remote.examine().await);
        }
        findings
    }

    /// Whether an effect is one that could be sent.
    pub fn check(&self, effect: &Effect, secrets: &Secrets) -> Result<(), Fault> {
        effect.payload().map(|payload| secrets.splice(payload)).transpose()?;
        match effect {
            Effect::Http(request) => self.remote()?.check_http(request),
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

    /// Does all that comes before sending an effect.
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
            Effect::Rpc(request) => return self.remote()?.prepare_rpc(&request.method, payload, bounds.patience).await,
            Effect::CreateFile(write) => (&write.file, Operation::Create(contents())),
            Effect::ReplaceFile(write) => (&write.file, Operation::Replace(contents())),
            Effect::RemoveFile(file) => (file, Operation::Remove),
        };
        Ok(file_effect::send(&self.dirs, file, operation, expected).boxed())
    }
}

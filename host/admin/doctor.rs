//! `pawl doctor`: finds problems that would stop a write. It sends no effect.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use futures_util::future::join_all;
use serde::Serialize;
use serde_json::{Value, json};

use super::Admin;
use crate::backend::mcp::Definitions;
use crate::catalog::server::pins;
use crate::catalog::{Export, Instance, LoadedConfig, Server};
use crate::config::Config;
use crate::error::{Error, Fault, Result};
use crate::gate::SecretKey;
use crate::gate::checks::{is_read_only, missing_approvers};
use crate::policy::{Principal, Role};
use crate::text::{count, truncate};

/// The result of one check.
#[derive(Serialize)]
pub struct Check {
    pub subject: String,
    pub ok: bool,
    pub detail: String,
}

impl Check {
    pub fn new(subject: impl Into<String>, finding: Result<String, impl ToString>) -> Self {
        Self { subject: subject.into(), ok: finding.is_ok(), detail: finding.unwrap_or_else(|why| why.to_string()) }
    }
}

impl Admin {
    pub(crate) async fn doctor(&self) -> Result<Vec<Check>> {
        let loaded = self.loaded()?;
        let mut checks = vec![
            Check::new("configuration", check_home(&loaded)),
            Check::new("store", self.check_store(&loaded).await.map_err(|error| error.in_full())),
            Check::new(
                "key",
                SecretKey::diagnose(&loaded.config.home, &self.store).await.map_err(|error| error.in_full()),
            ),
            Check::new("outcomes", self.check_outcomes().await),
            Check::new("approvers", self.check_approvers(Arc::clone(&loaded)).await),
        ];
        if !loaded.config.policy.has_oidc && loaded.config.policy.rules.iter().any(|rule| rule.callers.is_some()) {
            checks.push(Check::new("callers", self.check_callers(&loaded).await));
        }
        if let Some(tls) = loaded.config.http.tls(&loaded.config.home) {
            checks.push(Check::new(
                "certificate",
                tls.map(|_| "it goes with its key".into()).map_err(|error| error.in_full()),
            ));
        }
        if !loaded.config.webhooks.is_empty() {
            let usable =
                loaded.receivers().map(|receivers| format!("{} can be sent to", count(receivers.len(), "receiver")));
            checks.push(Check::new("webhooks", usable.map_err(|error| error.in_full())));
        }
        checks.extend(
            loaded
                .catalog
                .refused
                .iter()
                .map(|(name, why)| Check::new(format!("{} {name}", loaded.catalog.kind_of(name)), Err(why))),
        );
        let instances = loaded.catalog.instances.values().map(check_instance);
        checks.extend(join_all(instances).await.into_iter().flatten());
        let servers = loaded.catalog.servers.values().map(|server| check_server(server, &loaded.config));
        checks.extend(join_all(servers).await);
        Ok(checks)
    }

    async fn check_store(&self, loaded: &LoadedConfig) -> Result<String> {
        self.store.prove_writable().await?;
        let records = self.store.read(|view| view.head()).await?.seq;
        let mode = if is_read_only(&self.store, loaded).await? { "on" } else { "off" };
        if self.store.is_outdated() {
            return Ok(format!("from an earlier release, to be upgraded at its next change; read-only mode is {mode}"));
        }
        Ok(format!("writable, at audit record {records}; read-only mode is {mode}"))
    }

    async fn check_outcomes(&self) -> Result<String> {
        match self.unknown_outcomes(0).await?.1 {
            0 => Ok("none is in doubt".into()),
            unknown => Err(Error::new(format!(
                "{} may or may not have taken effect; see `pawl unknown list`",
                count(unknown, "plan")
            ))),
        }
    }

    /// A rule whose `callers` are mistyped matches nobody, and so silently restricts nothing.
    async fn check_callers(&self, loaded: &LoadedConfig) -> Result<String> {
        let users = self.store.read(|view| view.users()).await?;
        let agents: Vec<_> =
            users.into_iter().chain([Principal::local()]).filter(|user| user.role == Role::Agent).collect();
        for rule in &loaded.config.policy.rules {
            if let Some(idle) =
                rule.callers.iter().flatten().find(|it| !agents.iter().any(|agent| it.matches(&agent.name)))
            {
                return Err(Error::new(format!("`{idle}` in {} matches no agent; case matters", rule.name)));
            }
        }
        Ok("each that a rule names exists".into())
    }

    async fn check_approvers(&self, loaded: Arc<LoadedConfig>) -> Result<String> {
        let found = self.store.read(move |view| {
            let (policy, caller) = (&loaded.config.policy, Principal::local());
            let each_alone = policy.rules.iter().filter(|rule| !rule.deny).map(|rule| policy.under(&[rule], &caller));
            let problems = [policy.under(&[], &caller)]
                .into_iter()
                .chain(each_alone)
                .map(|needs| missing_approvers(view, policy, &needs, &caller.name));
            let problems: Vec<_> = problems.filter_map(Result::transpose).collect::<Result<_>>()?;
            match problems.is_empty() {
                true => Ok(format!("{} can decide", count(view.approvers()?.len(), "user"))),
                false => Err(Error::new(problems.join(". "))),
            }
        });
        found.await
    }
}

fn check_home(LoadedConfig { config, .. }: &LoadedConfig) -> Result<String, String> {
    for path in [config.home.clone(), config.home.join(crate::config::FILE)] {
        if path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o002 != 0) {
            return Err(format!("anyone can write {}, and so go round Pawl; run `chmod o-w` on it", path.display()));
        }
    }
    Ok(format!("{} in {}", count(config.plugins.len(), "plugin"), config.home.display()))
}

async fn check_instance(instance: &Arc<Instance>) -> Vec<Check> {
    let Instance { name, manifest, sandbox, .. } = &**instance;
    let loaded = async {
        sandbox.slot().await?;
        // A plugin that declares network reads needs a `url`.
        manifest.reads.first().map(|_| sandbox.target.remote()).transpose()?;
        Ok::<_, Fault>(format!("{}, sha256 {}", count(manifest.tools.len(), "tool"), sandbox.component.digest))
    };
    let mut checks = vec![Check::new(format!("plugin {name}"), loaded.await)];
    let findings = sandbox.target.diagnose().await.into_iter();
    checks.extend(findings.map(|(what, finding)| Check::new(format!("{name}: {what}"), finding)));
    // After a failure above, the plugin's own checks would only repeat it.
    if checks.iter().all(|check| check.ok) {
        for tool in &instance.doctor_tools {
            let export = Export::of_plugin(instance, tool);
            checks.push(Check::new(format!("{name}: {tool}"), run_doctor_tool(&export).await));
        }
    }
    checks
}

/// Starts a server, and compares it with its pins.
async fn check_server(server: &Server, config: &Config) -> Check {
    let (name, summary) = (&server.name, server.summary());
    let compared = async {
        let pinned = pins::read(name, &config.servers[name], &config.home).map_err(|error| error.in_full())?;
        let now = Definitions::fetch(server.target.launch()).await.map_err(|fault| fault.to_string())?;
        let changed: Vec<_> = pins::changes(&pinned, &now).iter().map(|change| format!("`{}`", change.name)).collect();
        match changed.is_empty() {
            true => Ok(summary),
            false => Err(format!(
                "{summary}. Withheld until `pawl server update {name}`, being new, changed or gone: {}",
                truncate(changed.join(", "), 1024)
            )),
        }
    };
    Check::new(format!("server {name}"), compared.await)
}

async fn run_doctor_tool(export: &Export) -> Result<String, Fault> {
    let finding = match export.instance.sandbox.slot().await?.query(&export.call(&json!({}))).await? {
        Value::String(text) => text,
        other => other.to_string(),
    };
    Ok(truncate(finding, 1024))
}

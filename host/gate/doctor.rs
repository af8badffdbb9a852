//! Looking for what would stop a write, before anyone needs one. It sends no effect.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use futures_util::future::join_all;
use serde::Serialize;
use serde_json::{Value, json};

use super::planning::shortfall;
use super::{Gate, SecretKey, Setup};
use crate::catalog::{Export, Instance};
use crate::error::{Error, Fault, Result};
use crate::policy::{Principal, Role};
use crate::text::{clip, count};

/// One thing that was looked at.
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

impl Gate {
    pub(crate) async fn examine(&self) -> Vec<Check> {
        let setup = self.setup();
        let mut checks = vec![
            Check::new("configuration", examine_home(&setup)),
            Check::new("store", self.examine_store(&setup).await.map_err(|error| error.in_full())),
            Check::new(
                "key",
                SecretKey::examine(&setup.config.home, &self.store).await.map_err(|error| error.in_full()),
            ),
            Check::new("outcomes", self.examine_outcomes().await),
            Check::new("approvers", self.examine_approvers(Arc::clone(&setup)).await),
        ];
        if !setup.config.policy.has_outsiders && setup.config.policy.rules.iter().any(|rule| rule.callers.is_some()) {
            checks.push(Check::new("callers", self.examine_callers(&setup).await));
        }
        if let Some(tls) = setup.config.http.tls(&setup.config.home) {
            checks.push(Check::new(
                "certificate",
                tls.map(|_| "it goes with its key".into()).map_err(|error| error.in_full()),
            ));
        }
        if !setup.config.webhooks.is_empty() {
            let usable =
                setup.receivers().map(|receivers| format!("{} can be sent to", count(receivers.len(), "receiver")));
            checks.push(Check::new("webhooks", usable.map_err(|error| error.in_full())));
        }
        checks.extend(setup.catalog.refused.iter().map(|(name, why)| Check::new(format!("plugin {name}"), Err(why))));
        let instances = setup.catalog.instances.values().map(examine_instance);
        checks.extend(join_all(instances).await.into_iter().flatten());
        checks
    }

    async fn examine_store(&self, setup: &Setup) -> Result<String> {
        self.store.prove_writable().await?;
        let records = self.store.read(|view| view.head()).await?.seq;
        let mode = if self.is_read_only(setup).await? { "on" } else { "off" };
        if self.store.is_outdated() {
            return Ok(format!("from an earlier release, to be upgraded at its next change; read-only mode is {mode}"));
        }
        Ok(format!("writable, at audit record {records}; read-only mode is {mode}"))
    }

    async fn examine_outcomes(&self) -> Result<String> {
        match self.admin.doubts(0).await?.1 {
            0 => Ok("none is in doubt".into()),
            doubts => Err(Error::new(format!(
                "{} may or may not have taken effect; see `pawl unknown list`",
                count(doubts, "plan")
            ))),
        }
    }

    /// A rule whose `callers` are mistyped holds nobody back.
    async fn examine_callers(&self, setup: &Setup) -> Result<String> {
        let users = self.store.read(|view| view.users()).await?;
        let agents: Vec<_> =
            users.into_iter().chain([Principal::local()]).filter(|user| user.role == Role::Agent).collect();
        for rule in &setup.config.policy.rules {
            if let Some(idle) =
                rule.callers.iter().flatten().find(|it| !agents.iter().any(|agent| it.matches(&agent.name)))
            {
                return Err(Error::new(format!("`{idle}` in {} matches no agent; case matters", rule.name)));
            }
        }
        Ok("each that a rule names exists".into())
    }

    async fn examine_approvers(&self, setup: Arc<Setup>) -> Result<String> {
        let found = self.store.read(move |view| {
            let (policy, caller) = (&setup.config.policy, Principal::local());
            let each_alone = policy.rules.iter().filter(|rule| !rule.deny).map(|rule| policy.under(&[rule], &caller));
            let shortfalls = [policy.under(&[], &caller)]
                .into_iter()
                .chain(each_alone)
                .map(|needs| shortfall(view, policy, &needs, &caller.name));
            let shortfalls: Vec<_> = shortfalls.filter_map(Result::transpose).collect::<Result<_>>()?;
            match shortfalls.is_empty() {
                true => Ok(format!("{} can decide", count(view.approvers()?.len(), "user"))),
                false => Err(Error::new(shortfalls.join(". "))),
            }
        });
        found.await
    }
}

fn examine_home(Setup { config, .. }: &Setup) -> Result<String, String> {
    for path in [config.home.clone(), config.home.join(crate::config::FILE)] {
        if path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o002 != 0) {
            return Err(format!("anyone can write {}, and so go round Pawl; run `chmod o-w` on it", path.display()));
        }
    }
    Ok(format!("{} in {}", count(config.plugins.len(), "plugin"), config.home.display()))
}

async fn examine_instance(instance: &Arc<Instance>) -> Vec<Check> {
    let Instance { name, manifest, sandbox, .. } = &**instance;
    let loaded = async {
        sandbox.seat().await?;
        // A plugin that reads from the network cannot do without a target.
        manifest.reads.first().map(|_| sandbox.target.remote()).transpose()?;
        Ok::<_, Fault>(format!("{}, sha256 {}", count(manifest.tools.len(), "tool"), sandbox.component.digest))
    };
    let mut checks = vec![Check::new(format!("plugin {name}"), loaded.await)];
    let findings = sandbox.target.examine().await.into_iter();
    checks.extend(findings.map(|(what, finding)| Check::new(format!("{name}: {what}"), finding)));
    // After a failure above, the plugin's own checks would only repeat it.
    if checks.iter().all(|check| check.ok) {
        for tool in &instance.doctor_tools {
            let export = Export { instance: Arc::clone(instance), name: tool.clone() };
            checks.push(Check::new(format!("{name}: {tool}"), run_doctor_tool(&export).await));
        }
    }
    checks
}

async fn run_doctor_tool(export: &Export) -> Result<String, Fault> {
    let finding = match export.instance.sandbox.seat().await?.query(&export.call(&json!({}))).await? {
        Value::String(text) => text,
        other => other.to_string(),
    };
    Ok(clip(finding, 1024))
}

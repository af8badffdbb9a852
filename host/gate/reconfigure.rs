//! Putting a configuration in force. Calls in flight finish with the plugins that they began with.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::Gate;
use crate::catalog::LoadedConfig;
use crate::config::Config;
use crate::error::Result;
use crate::plan::Event;
use crate::policy::HOST;
use crate::store::Store;
use crate::{crypto, json};

pub const BINDING_CHANGED: &str = "its plugin, target or settings changed";

/// What this process's flags set, whatever the file says.
pub struct Overrides {
    pub read_only: bool,
    pub wait: Option<Duration>,
}

impl Overrides {
    pub fn apply(&self, mut config: Config) -> Config {
        config.read_only |= self.read_only;
        config.policy.lifetimes.wait = self.wait.unwrap_or(config.policy.lifetimes.wait);
        config
    }
}

impl Gate {
    /// Replaces the configuration in force. If it fails, nothing changes.
    pub(crate) async fn reconfigure(&self, config: Config) -> Result<()> {
        let new = Arc::new(self.loaded().reload(self.overrides.apply(config)).await?);
        record(&self.store, &new).await?;
        self.loaded.send_replace(new);
        self.watch.tools.send_replace(());
        Ok(())
    }
}

/// Records in the store a configuration that is about to serve calls.
pub async fn record(store: &Store, loaded: &Arc<LoadedConfig>) -> Result<()> {
    if let Ok(receivers) = loaded.receivers() {
        store.add_cursors(receivers.iter().map(|receiver| (receiver.address(), receiver.id.clone())).collect()).await?;
    }
    end_outdated(store, loaded).await
}

/// Ends the plans and grants that were made for other bytes or targets, so that changing back does not revive
/// them. People from another OIDC issuer stop being active.
async fn end_outdated(store: &Store, loaded: &Arc<LoadedConfig>) -> Result<()> {
    let of_plugins = loaded.catalog.instances.iter().map(|(name, it)| (name, &*it.binding));
    let bindings: BTreeMap<_, _> =
        of_plugins.chain(loaded.catalog.servers.iter().map(|(name, it)| (name, it.binding()))).collect();
    let issuer = loaded.config.oidc.as_ref().map(|oidc| oidc.issuer.get_ref().clone()).unwrap_or_default();
    let digest = crypto::digest(json::to_text(&(bindings, &issuer)));
    if store.read(|view| view.bindings()).await?.as_ref() == Some(&digest) {
        return Ok(());
    }
    let loaded = Arc::clone(loaded);
    let ended = store.write(move |tx| {
        // A plugin that could not load here may be serving elsewhere.
        let is_outdated = |tool: &str, binding: &str| {
            !loaded.has_binding(tool, binding)
                && (loaded.catalog.tools.contains_key(tool) || loaded.catalog.refused_owner(tool).is_none())
        };
        for mut plan in
            tx.open_plans(None)?.into_iter().filter(|plan| is_outdated(&plan.proposal.tool, &plan.proposal.binding))
        {
            tx.end(&mut plan, Event::Drift, HOST, BINDING_CHANGED)?;
        }
        for grant in tx.grants()?.iter().filter(|grant| is_outdated(&grant.tool, &grant.binding)) {
            tx.end_grant(grant, HOST, BINDING_CHANGED)?;
        }
        tx.set_bindings(&digest, &issuer)
    });
    ended.await
}

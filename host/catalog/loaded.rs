//! A configuration, with its plugins and webhooks loaded.

use std::sync::Arc;

use tokio::sync::watch;

use super::{Catalog, Loader};
use crate::backend::webhook::{self, Receiver};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::text::escape;

/// A call keeps the configuration that it began with, even if the file changes meanwhile.
pub struct LoadedConfig {
    pub config: Config,
    pub catalog: Catalog,
    receivers: Result<Vec<Receiver>>,
    loader: Arc<Loader>,
}

impl LoadedConfig {
    pub async fn new(config: Config) -> Result<Self> {
        let loader = Arc::new(Loader::new(&config.home));
        Self::load(config, loader, None).await
    }

    /// Loads an edit, keeping the instances that it leaves as they were. Fails if what it changes cannot be used.
    pub async fn reload(&self, config: Config) -> Result<Self> {
        let new = Self::load(config, Arc::clone(&self.loader), Some(self)).await?;
        new.receivers()?;
        let mut edited = new.catalog.refused.keys().filter(|name| !new.config.agrees_on(name, &self.config));
        edited.try_for_each(|name| new.catalog.require(name))?;
        Ok(new)
    }

    async fn load(mut config: Config, loader: Arc<Loader>, earlier: Option<&Self>) -> Result<Self> {
        let catalog = Catalog::load(&config, &loader, earlier.map(|it| (&it.config, &it.catalog))).await?;
        for refusal in catalog.refused.keys().filter_map(|name| catalog.require(name).err()) {
            tracing::error!("{}", escape(&refusal.message));
        }
        config.policy.index(catalog.tools.values().map(|tool| (tool.name.as_str(), tool.writes())));
        for (name, server) in &catalog.servers {
            if let Some(clients) = &config.servers[name].clients {
                config.policy.clients.extend(server.tools().into_iter().map(|tool| (tool.name, clients.clone())));
            }
        }
        Ok(Self { receivers: webhook::receivers(&config), config, catalog, loader })
    }

    /// Changes when a server's tool is withheld or is offered again. It is the same across reloads.
    pub fn tool_changes(&self) -> watch::Sender<()> {
        self.loader.tool_changes.clone()
    }

    /// The webhooks, or why they cannot be used. That stops a server, but not a command that sends nothing.
    pub fn receivers(&self) -> Result<&[Receiver]> {
        self.receivers.as_deref().map_err(Error::clone)
    }

    /// Whether `tool` is a write tool whose plugin, target and settings still have this digest.
    pub fn has_binding(&self, tool: &str, binding: &str) -> bool {
        let action = self.catalog.tools.get(tool).map(|tool| &tool.action);
        matches!(action, Some(super::Action::Write(export, _)) if export.instance.binding == binding)
    }
}

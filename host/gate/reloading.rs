//! Taking up a changed configuration while serving. Calls in flight finish with the plugins that they began with.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Gate, Setup, webhooks};
use crate::catalog::Action;
use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::plan::Event;
use crate::policy::HOST;
use crate::store::Store;
use crate::text::inert;
use crate::{crypto, json};

const POLL: Duration = Duration::from_millis(200);
/// How often a rejected edit is tried again. What it lacked, such as a directory or the store, may have come.
const RETRY: Duration = Duration::from_secs(2);
pub const MOVED: &str = "its plugin, target or settings changed";

impl Gate {
    /// Follows the file for as long as it is polled.
    pub(super) async fn follow_config(&self) {
        let path = self.setup().config.home.join(config::FILE);
        let mut serving = Some(self.setup().config.source.text.clone().into_bytes());
        let (mut seen, mut due) = (serving.clone(), Instant::now());
        loop {
            tokio::time::sleep(POLL).await;
            // A file that is half written can be valid, and lack its rules. So it must first hold still.
            if std::mem::replace(&mut seen, std::fs::read(&path).ok()) != seen {
                due = Instant::now();
                continue;
            } else if Instant::now() < due || (seen == serving && self.rejected_edit().is_none()) {
                continue;
            }
            let rejection = self.reload(seen.as_deref()).await.err();
            match (&rejection, self.rejected_edit()) {
                (None, _) => {
                    tracing::info!("took up the changed {}", path.display());
                    serving.clone_from(&seen);
                }
                (Some(error), Some(before)) if error.message == before.message => {}
                (Some(error), _) => {
                    tracing::error!("still serving the earlier configuration: {}", inert(&error.in_full()))
                }
            }
            (*self.rejected_edit.lock(), due) = (rejection, Instant::now() + RETRY);
        }
    }

    /// Why the file is not the configuration in force, if it is not.
    pub(crate) fn rejected_edit(&self) -> Option<Error> {
        self.rejected_edit.lock().clone()
    }

    async fn reload(&self, settled: Option<&[u8]>) -> Result<()> {
        let old = self.setup();
        let mut config = Config::load(&old.config.home)?;
        if Some(config.source.text.as_bytes()) != settled {
            return Err(Error::new("the file is still being written"));
        } else if let Some(key) =
            config::READ_AT_START.iter().find(|&&key| config.raw().get(key) != old.config.raw().get(key))
        {
            tracing::warn!("the change to `{key}` takes effect at the next start");
        }
        config.read_only |= self.pinned_read_only;
        let new = Setup::load(config, &self.loader, Some(&old)).await?;
        new.receivers()?;
        let mut edited = new.catalog.refused.keys().filter(|name| !new.config.agrees_on(name, &old.config));
        edited.try_for_each(|name| new.catalog.require(name))?;
        let new = Arc::new(new);
        adopt(&self.store, &new).await?;
        self.setup.send_replace(new);
        self.watch.tools.send_replace(());
        Ok(())
    }
}

/// Tells the store of a configuration that is going to serve calls.
pub(super) async fn adopt(store: &Store, setup: &Arc<Setup>) -> Result<()> {
    if let Ok(receivers) = setup.receivers() {
        webhooks::enrol(store, receivers).await?;
    }
    retire(store, setup).await
}

/// Ends the plans and grants that were made for other bytes or targets, so that changing back does not revive
/// them, and the standing of those whom another issuer vouched for.
async fn retire(store: &Store, setup: &Arc<Setup>) -> Result<()> {
    let bindings: BTreeMap<_, _> = setup.catalog.instances.iter().map(|(name, it)| (name, &it.binding)).collect();
    let issuer = setup.config.oidc.as_ref().map(|oidc| oidc.issuer.get_ref().clone()).unwrap_or_default();
    let digest = crypto::digest(json::to_text(&(bindings, &issuer)));
    if store.read(|view| view.bindings()).await?.as_ref() == Some(&digest) {
        return Ok(());
    }
    let setup = Arc::clone(setup);
    let retired = store.write(move |tx| {
        let has_moved = |tool: &str, binding: &str| match setup.catalog.tools.get(tool).map(|tool| &tool.action) {
            Some(Action::Write(export, _)) => export.instance.binding != binding,
            // A plugin that could not load here may be serving elsewhere.
            _ => setup.catalog.refused_owner(tool).is_none(),
        };
        for mut plan in
            tx.open_plans(None)?.into_iter().filter(|plan| has_moved(&plan.proposal.tool, &plan.proposal.binding))
        {
            tx.end(&mut plan, Event::Drift, HOST, MOVED)?;
        }
        for grant in tx.grants()?.iter().filter(|grant| has_moved(&grant.tool, &grant.binding)) {
            tx.end_grant(grant, HOST, MOVED)?;
        }
        tx.set_bindings(&digest, &issuer)
    });
    retired.await
}

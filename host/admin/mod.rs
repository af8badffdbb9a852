//! The operations of approvers and admins. The command line, the console and the admin API all use these.

mod audit;
mod doctor;
mod explain;
mod grants;
mod inbox;
mod init;
mod mode;
mod request;
mod sessions;
mod stability;
mod unknown;
mod users;

use std::path::Path;
use std::sync::Arc;

use tokio::sync::watch;

pub(crate) use doctor::Check;
pub(crate) use explain::Explanation;
pub(crate) use grants::{GrantReport, GrantTerms};
pub use init::init;
pub(crate) use init::make_private;
pub(crate) use request::{AdminRequest, Mode};
pub(crate) use sessions::CODE_LIFETIME;
pub(crate) use stability::unstable_fields;
pub(crate) use unknown::Recheck;

use crate::catalog::LoadedConfig;
use crate::clock::Clock;
use crate::config::{Config, StoreConfig};
use crate::error::{Error, ErrorKind, Result};
use crate::gate::Gate;
use crate::policy::{Principal, Role};
use crate::store::{Access, Store, Tx};

/// Decides plans, and administers a home.
#[derive(Clone)]
pub struct Admin {
    store: Arc<Store>,
    /// Optional, so that a broken plugin or policy cannot block what needs only the store, such as stopping writes.
    loaded: Option<watch::Receiver<Arc<LoadedConfig>>>,
}

impl Gate {
    /// Deciding and administering, on this gate's store and under its configuration.
    pub fn admin(&self) -> Admin {
        Admin { store: Arc::clone(&self.store), loaded: Some(self.follow_config()) }
    }
}

impl Admin {
    /// Opens the store of the home that `pawl init` made.
    pub fn open(home: &Path) -> Result<Self> {
        Self::open_for(Access::Write, home, &StoreConfig::load(home)?)
    }

    pub(crate) fn open_for(access: Access, home: &Path, config: &StoreConfig) -> Result<Self> {
        Ok(Self { store: Arc::new(Store::open(home, config, Clock::default(), access)?), loaded: None })
    }

    /// Also loads a home's plugins and policy. The configuration may be a draft, so it is not recorded in the store and
    /// ends no plan or grant.
    pub(crate) async fn with_config(&self, home: &Path) -> Result<Self> {
        let (_, loaded) = watch::channel(Arc::new(LoadedConfig::new(Config::load(home)?).await?));
        Ok(Self { store: Arc::clone(&self.store), loaded: Some(loaded) })
    }

    fn loaded(&self) -> Result<Arc<LoadedConfig>> {
        let loaded = self.loaded.as_ref().map(|loaded| Arc::clone(&loaded.borrow()));
        loaded.ok_or_else(|| Error::new("the plugins are not loaded").of(ErrorKind::Store))
    }

    /// Whether this is a copy, made to look at a store of an earlier format without upgrading it.
    pub(crate) fn is_outdated(&self) -> bool {
        self.store.is_outdated()
    }

    /// Makes a change on behalf of a user, checking in the same transaction that they still have `role`.
    async fn write_as<T: Send + 'static>(
        &self,
        by: &Principal,
        role: Role,
        change: impl FnOnce(&Tx, &Principal) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        by.must_be(role)?;
        let by = by.clone();
        self.store
            .write_first(move |tx| if tx.is_active(&by.id)? { change(tx, &by) } else { Err(Error::unauthenticated()) })
            .await
    }

    /// Whether the store can be read, and is not refusing writes.
    pub(crate) async fn is_store_healthy(&self) -> bool {
        self.store.check_files().is_ok()
            && self.is_read_only().await.is_ok()
            && (!self.store.is_failing() || self.store.write(|tx| tx.touch()).await.is_ok())
    }
}

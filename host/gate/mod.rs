//! The only way to run a tool. It joins the rules, the sandbox and the store.
//!
//! A write takes these steps, each in a call of its own:
//!
//! | Step | Who | Where |
//! |---|---|---|
//! | Preview, and answer with a token | the caller | `planning` |
//! | Preview again, and ask the approvers | the caller, with the token | `confirming` |
//! | Approve or deny | someone else | `deciding` |
//! | Preview again, claim, and execute | the caller, with the token | `attempt`, `executing` |

mod admin;
mod answer;
mod attempt;
mod beacon;
mod built_ins;
mod calling;
mod confirming;
mod deciding;
mod doctor;
mod executing;
mod explaining;
mod granting;
mod history;
mod inbox;
mod metrics;
mod planning;
mod rehearsing;
mod reloading;
mod replaying;
mod report;
mod secret_key;
mod sessions;
mod token;
mod undoing;
mod unknown;
mod watch;
mod webhooks;
mod withdrawing;
mod write;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use admin::Admin;
pub(crate) use admin::unauthenticated;
pub use answer::{Answer, Status};
use beacon::Beacon;
pub use calling::Call;
pub use deciding::{Decision, Verdict};
pub(crate) use explaining::Explanation;
pub(crate) use granting::{GrantReport, GrantTerms};
use metrics::Metrics;
pub(crate) use rehearsing::unsteady_fields;
pub(crate) use report::unknown_outcomes_warning;
pub use report::{Approval, Dossier, PlanReport};
use secret_key::SecretKey;
pub(crate) use secret_key::create as create_secret_key;
pub(crate) use unknown::Recheck;
use watch::Watch;
use webhooks::Receiver;

use crate::catalog::{Catalog, Loader, Tool};
use crate::clock::Clock;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::policy::{Principal, Role};
use crate::store::{Access, Store};

/// How to open a [`Gate`].
#[derive(Clone, Default)]
pub struct Options {
    /// Pins read-only mode on in this process, whatever the store says.
    pub read_only: bool,
    /// The time by which plans expire.
    pub clock: Clock,
}

/// A home's tools, behind its policy and its store.
pub struct Gate {
    admin: Admin,
    store: Arc<Store>,
    setup: tokio::sync::watch::Sender<Arc<Setup>>,
    /// Room for the cancel notices that are being acted on.
    notices: Arc<Semaphore>,
    metrics: Metrics,
    loader: Loader,
    pinned_read_only: bool,
    rejected_edit: parking_lot::Mutex<Option<Error>>,
    beacon: Beacon,
    watch: Arc<Watch>,
    /// Writes and their executions, which [`close`](Self::close) waits for.
    tasks: TaskTracker,
    closing: CancellationToken,
}

/// A configuration, and the tools that it gives. A call keeps the one that it began with.
pub(crate) struct Setup {
    pub config: Config,
    pub catalog: Catalog,
    receivers: Result<Vec<Receiver>>,
}

impl Setup {
    async fn load(mut config: Config, loader: &Loader, earlier: Option<&Self>) -> Result<Self> {
        let catalog = Catalog::load(&config, loader, earlier.map(|it| (&it.config, &it.catalog))).await?;
        for refusal in catalog.refused.keys().filter_map(|name| catalog.require(name).err()) {
            tracing::error!("{}", crate::text::inert(&refusal.message));
        }
        config.policy.index(catalog.tools.values().map(|tool| (tool.name.as_str(), tool.writes())));
        let receivers = webhooks::receivers(&config);
        Ok(Self { config, catalog, receivers })
    }

    /// The webhooks, or why they cannot be used. That stops a server, but not a command that sends nothing.
    pub fn receivers(&self) -> Result<&[Receiver]> {
        self.receivers.as_deref().map_err(Error::clone)
    }
}

impl Gate {
    /// Opens the home that `pawl init` made, and loads its plugins.
    pub async fn open(home: &Path, options: Options) -> Result<Arc<Self>> {
        let mut config = Config::load(home)?;
        config.read_only |= options.read_only;
        let admin = Admin::open_for(Access::Write, &config.home, &config.store, options.clock)?;
        let gate = Self::new(config, admin, options.read_only).await?;
        let (store, setup) = (&gate.store, gate.setup());
        // Reads can be served without these, and each plan is held to its binding and key when it is confirmed.
        let adopted = [reloading::adopt(store, &setup).await, SecretKey::register(&setup.config.home, store).await];
        adopted.into_iter().filter_map(Result::err).for_each(|error| tracing::warn!("{}", error.in_full()));
        gate.watch.start(Arc::clone(store), gate.closing.clone()).await?;
        Ok(gate)
    }

    /// Loads a home's plugins for a command that serves no calls. The store is not told of this configuration,
    /// which may be a draft, so no plan or grant ends because of it.
    pub(crate) async fn inspect(home: &Path, admin: Admin) -> Result<Arc<Self>> {
        Self::new(Config::load(home)?, admin, false).await
    }

    async fn new(config: Config, admin: Admin, pinned_read_only: bool) -> Result<Arc<Self>> {
        let (loader, beacon) = (Loader::new(&config.home), Beacon::in_home(&config.home));
        let setup = Arc::new(Setup::load(config, &loader, None).await?);
        Ok(Arc::new(Self {
            store: Arc::clone(&admin.store),
            admin,
            watch: Arc::default(),
            setup: tokio::sync::watch::Sender::new(setup),
            loader,
            notices: Semaphore::new(withdrawing::MAX_NOTICES).into(),
            metrics: Metrics::default(),
            pinned_read_only,
            rejected_edit: None.into(),
            beacon,
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
        }))
    }

    /// Deciding and administering.
    pub fn admin(&self) -> &Admin {
        &self.admin
    }

    /// Turns read-only mode off, unless this process pins it on and would hide the change.
    pub(crate) async fn allow_writes(&self, by: &Principal) -> Result<()> {
        by.must_be(Role::Admin)?;
        self.setup().config.refuse_if_pinned()?;
        self.admin.allow_writes(by).await
    }

    /// Answers the calls that are waiting, lets running executions finish, and commits the last audit records.
    pub async fn close(&self) -> Result<()> {
        self.stop_waiting();
        self.tasks.close();
        self.tasks.wait().await;
        self.store.flush().await
    }

    /// Answers the calls that are waiting, and holds no more.
    pub(crate) fn stop_waiting(&self) {
        self.closing.cancel();
    }

    /// What a server does besides answering calls. It never returns.
    pub(crate) async fn do_chores(self: Arc<Self>) {
        let tidying = async {
            // Soon, since a server on stdio may not last a minute.
            tokio::time::sleep(Duration::from_secs(1)).await;
            loop {
                let retention = self.setup().config.policy.lifetimes.retention;
                while self.store.write(move |tx| tx.tidy(retention)).await.unwrap_or(false) {}
                tokio::time::sleep(retention.min(Duration::from_secs(60))).await;
            }
        };
        tokio::join!(self.store.listen(), self.follow_config(), self.send_webhooks(), tidying);
    }

    /// Has requests link to the console at `url`, here and in the home's other processes.
    pub(crate) fn announce_console(&self, url: &str) {
        self.beacon.light(url);
    }

    pub(crate) fn setup(&self) -> Arc<Setup> {
        Arc::clone(&self.setup.borrow())
    }

    /// The tools that `caller` may use now.
    pub(crate) async fn tools(&self, caller: &Principal) -> Result<Vec<Arc<Tool>>> {
        let setup = self.setup();
        let read_only = self.is_read_only(&setup).await?;
        let usable = |tool: &&Arc<Tool>| {
            caller.role == Role::Agent
                && !(read_only && tool.writes())
                && setup.config.policy.admit(&tool.name, caller).is_ok()
        };
        Ok(setup.catalog.tools.values().filter(usable).cloned().collect())
    }

    /// Changes whenever [`tools`](Self::tools) may have.
    pub(crate) fn tool_changes(&self) -> tokio::sync::watch::Receiver<()> {
        self.watch.tools.subscribe()
    }

    pub(crate) async fn is_read_only(&self, setup: &Setup) -> Result<bool> {
        Ok(setup.config.read_only || self.store.read(|view| view.read_only()).await?)
    }
}

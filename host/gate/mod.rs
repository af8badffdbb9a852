//! The only way to run a tool. It joins the rules, the sandbox and the store.
//!
//! A write takes these steps, each in a call of its own:
//!
//! | Step | Who | Where |
//! |---|---|---|
//! | Preview, and answer with a token | the caller | `planning` |
//! | Preview again, and ask the approvers | the caller, with the token | `confirming` |
//! | Approve or deny | someone else | `deciding` |
//! | Preview again, claim, and execute | the caller, with the token | `confirming`, `executing` |

mod admin;
mod answer;
mod built_ins;
mod calling;
mod confirming;
mod deciding;
mod doctor;
mod executing;
mod planning;
mod report;
mod undoing;
mod watch;
mod write;

use std::path::Path;
use std::sync::Arc;

use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use admin::Admin;
pub use answer::{Answer, Status};
pub use calling::Call;
pub use deciding::{Decision, Verdict};
pub use report::{Approval, Dossier, PlanReport};
use watch::Watch;

use crate::catalog::{Catalog, Loader, Tool};
use crate::clock::Clock;
use crate::config::Config;
use crate::error::Result;
use crate::policy::{Principal, Role};
use crate::store::Store;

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
    setup: RwLock<Arc<Setup>>,
    watch: Arc<Watch>,
    /// Writes and their executions, which [`close`](Self::close) waits for.
    tasks: TaskTracker,
    closing: CancellationToken,
}

/// A configuration, and the tools that it gives. A call keeps the one that it began with.
pub(crate) struct Setup {
    pub config: Config,
    pub catalog: Catalog,
}

impl Gate {
    /// Opens the home that `pawl init` made, and loads its plugins.
    pub async fn open(home: &Path, options: Options) -> Result<Arc<Self>> {
        let mut config = Config::load(home)?;
        config.read_only |= options.read_only;
        let store = Arc::new(Store::open(&config.home, options.clock)?);
        let catalog = Catalog::load(&config, &Loader::new(&config.home)).await?;
        let closing = CancellationToken::new();
        Ok(Arc::new(Self {
            admin: Admin::of(Arc::clone(&store)),
            watch: Watch::start(Arc::clone(&store), closing.clone()).await?,
            store,
            setup: RwLock::new(Arc::new(Setup { config, catalog })),
            tasks: TaskTracker::new(),
            closing,
        }))
    }

    /// Deciding and administering.
    pub fn admin(&self) -> &Admin {
        &self.admin
    }

    /// Answers the calls that are waiting, lets running executions finish, and commits the last audit records.
    pub async fn close(&self) -> Result<()> {
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
        self.store.flush().await
    }

    pub(crate) fn setup(&self) -> Arc<Setup> {
        Arc::clone(&self.setup.read())
    }

    /// The tools that `caller` may use now.
    pub(crate) async fn tools(&self, caller: &Principal) -> Result<Vec<Arc<Tool>>> {
        let setup = self.setup();
        let read_only = self.is_read_only(&setup).await?;
        let usable = |tool: &&Arc<Tool>| {
            caller.role == Role::Agent && !(read_only && tool.writes()) && setup.config.policy.admit(&tool.name).is_ok()
        };
        Ok(setup.catalog.tools.values().filter(usable).cloned().collect())
    }

    /// Changes whenever [`tools`](Self::tools) may have.
    pub(crate) fn tool_changes(&self) -> tokio::sync::watch::Receiver<()> {
        self.watch.tools.subscribe()
    }

    async fn is_read_only(&self, setup: &Setup) -> Result<bool> {
        Ok(setup.config.read_only || self.store.read(|view| view.read_only()).await?)
    }
}

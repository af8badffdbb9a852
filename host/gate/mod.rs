//! The only way to run a tool. It joins the policy, the sandbox and the store.
//!
//! A write takes these steps, each in a call of its own:
//!
//! | Step | Who | Where |
//! |---|---|---|
//! | Preview, and answer with a token | the caller | `plan` |
//! | Preview again, and ask the approvers | the caller, with the token | `confirm` |
//! | Approve or deny | someone else | `decide` |
//! | Preview again, claim, and execute | the caller, with the token | `claim`, `execute` |

mod answer;
mod brevity;
mod built_ins;
mod call;
pub(crate) mod checks;
mod claim;
mod confirm;
mod console_url;
mod continuation;
mod decide;
mod execute;
mod plan;
mod read;
mod reconfigure;
mod replay;
mod report;
mod secret_key;
mod token;
mod undo;
mod watch;
mod withdraw;
mod write;

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use answer::{Answer, Status};
pub use call::Call;
pub(crate) use call::no_such_tool;
pub(crate) use claim::SHOWN_BY_CALLER;
pub(crate) use console_url::ConsoleUrl;
pub(crate) use decide::decide;
pub use decide::{Decision, Verdict};
pub(crate) use reconfigure::BINDING_CHANGED;
use reconfigure::Overrides;
pub(crate) use report::unknown_outcomes_warning;
pub use report::{Approval, PlanDetails, PlanReport};
pub(crate) use secret_key::SecretKey;
use watch::Watch;
pub(crate) use write::Write;

use crate::catalog::{LoadedConfig, Tool};
use crate::clock::Clock;
use crate::config::Config;
use crate::error::Result;
use crate::plan::State;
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
    pub(crate) store: Arc<Store>,
    pub(crate) console_url: ConsoleUrl,
    pub(crate) observer: OnceLock<Arc<dyn Observer>>,
    loaded: tokio::sync::watch::Sender<Arc<LoadedConfig>>,
    overrides: Overrides,
    /// Limits how many cancel notices are handled at once.
    cancel_notices: Arc<Semaphore>,
    watch: Arc<Watch>,
    /// Writes and their executions, which [`close`](Self::close) waits for.
    tasks: TaskTracker,
    closing: CancellationToken,
}

/// Receives a gate's events, for metrics.
pub(crate) trait Observer: Send + Sync {
    fn answered(&self, answer: &Answer, is_write: bool, took: Duration);

    fn executed(&self, outcome: State);
}

impl Gate {
    /// Opens the home that `pawl init` made, and loads its plugins.
    pub async fn open(home: &Path, options: Options) -> Result<Arc<Self>> {
        Self::open_waiting(home, options, None).await
    }

    /// The same, with `wait` in place of `lifetimes.wait`.
    pub(crate) async fn open_waiting(home: &Path, options: Options, wait: Option<Duration>) -> Result<Arc<Self>> {
        let overrides = Overrides { read_only: options.read_only, wait };
        let config = overrides.apply(Config::load(home)?);
        let store = Arc::new(Store::open(&config.home, &config.store, options.clock, Access::Write)?);
        let loaded = Arc::new(LoadedConfig::new(config).await?);
        // A failure here is not fatal: reads need neither, and a plan's binding and key are checked on confirmation.
        let recorded =
            [reconfigure::record(&store, &loaded).await, SecretKey::register(&loaded.config.home, &store).await];
        recorded.into_iter().filter_map(Result::err).for_each(|error| tracing::warn!("{}", error.in_full()));
        let gate = Arc::new(Self {
            store: Arc::clone(&store),
            console_url: ConsoleUrl::in_home(&loaded.config.home),
            observer: OnceLock::new(),
            watch: Arc::new(Watch::new(loaded.tool_changes())),
            loaded: tokio::sync::watch::Sender::new(loaded),
            overrides,
            cancel_notices: Semaphore::new(withdraw::MAX_CANCEL_NOTICES).into(),
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
        });
        gate.watch.start(store, gate.closing.clone()).await?;
        Ok(gate)
    }

    /// Answers the calls that are waiting, lets running executions finish, and commits the last audit records.
    pub async fn close(&self) -> Result<()> {
        self.stop_waiting();
        self.tasks.close();
        self.tasks.wait().await;
        self.loaded().catalog.stop_servers().await;
        self.store.flush().await
    }

    /// Answers the calls that are waiting, and stops later ones from waiting.
    pub(crate) fn stop_waiting(&self) {
        self.closing.cancel();
    }

    /// The configuration in force.
    pub(crate) fn loaded(&self) -> Arc<LoadedConfig> {
        Arc::clone(&self.loaded.borrow())
    }

    /// A receiver that always has the configuration in force.
    pub(crate) fn follow_config(&self) -> tokio::sync::watch::Receiver<Arc<LoadedConfig>> {
        self.loaded.subscribe()
    }

    /// The tools that `caller` may use now.
    pub(crate) async fn tools(&self, caller: &Principal) -> Result<Vec<Arc<Tool>>> {
        let loaded = self.loaded();
        let read_only = checks::is_read_only(&self.store, &loaded).await?;
        let usable = |tool: &&Arc<Tool>| {
            caller.role == Role::Agent
                && tool.is_listed()
                && !(read_only && tool.writes())
                && loaded.config.policy.admit(&tool.name, caller).is_ok()
        };
        Ok(loaded.catalog.tools.values().filter(usable).cloned().collect())
    }

    /// Whether writes were off when the store was last looked at, a moment ago. Nothing that is safe rests on it.
    pub(crate) fn seems_read_only(&self) -> bool {
        self.loaded().config.read_only || self.watch.read_only.load(Relaxed)
    }

    /// Changes whenever [`tools`](Self::tools) may have.
    pub(crate) fn tool_changes(&self) -> tokio::sync::watch::Receiver<()> {
        self.watch.tools.subscribe()
    }

    /// How many calls to write tools, and executions, are under way.
    pub(crate) fn writes_in_flight(&self) -> usize {
        self.tasks.len()
    }
}

//! Runs a plugin's exports, each in a fresh instance and within its limits.

mod cache;
mod component;
pub mod contract;
mod engine;
mod execution;
mod exports;
mod exposure;
mod from_backend;
mod guest;
mod imports;
mod log;
mod meter;

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};
use tokio::time::Instant;
use wasmtime::Store;

pub use cache::Cache;
pub use component::{Component, Origin, read as read_component};
use engine::Runtime;
pub use execution::{Execution, Lease};
use exports::Exports;
use guest::Guest;

use crate::backend::{Allowance, Secrets, Target};
use crate::config::Limits;
use crate::error::Fault;
use crate::plan::Preview;
use crate::sandbox::contract::{self as wit, Approved, PluginPre};

/// How long `execute` may take unless its tool says otherwise.
const EXECUTE_SECONDS: u32 = 60;

/// How many calls may wait for a slot, and for how long. Others are told at once that the plugin is busy.
const MAX_QUEUED: usize = 1024;
const MAX_QUEUEING: Duration = Duration::from_secs(2);

/// A component, pointed at a target.
pub struct Sandbox {
    pub component: Arc<Component>,
    pub target: Arc<Target>,
    pub limits: Limits,
    slots: Arc<Semaphore>,
    queue: Semaphore,
}

/// A permit to run one guest at a time. A plan is claimed only by a call that already has one.
pub struct Slot {
    linked: PluginPre<Guest>,
    target: Arc<Target>,
    limits: Limits,
    /// Set from the start of an execution, so that neither it nor the preview of its inverse is refused memory.
    executing: bool,
    _permits: (OwnedSemaphorePermit, SemaphorePermit<'static>),
}

/// What `preflight` and `dry-run` made of a write.
pub enum Previewed {
    Plan(Preview),
    NoOp { message: String, output: Value },
    Refusal(String),
}

impl Sandbox {
    pub fn new(component: Arc<Component>, target: Arc<Target>, limits: Limits) -> Self {
        let slots = Arc::new(Semaphore::new(limits.concurrency.get().into()));
        Self { component, target, limits, slots, queue: Semaphore::new(MAX_QUEUED) }
    }

    pub async fn slot(&self) -> Result<Slot, Fault> {
        let linked = self.component.linked().await.map_err(Fault::Failed)?.clone();
        let runtime = Runtime::shared().map_err(Fault::Failed)?;
        let permits = async {
            let slot = Arc::clone(&self.slots).acquire_owned().await.expect("the semaphore is never closed");
            (slot, runtime.slot().await)
        };
        let busy = || Fault::Busy(format!("the plugin `{}`", self.target.instance));
        let _queued = self.queue.try_acquire().map_err(|_| busy())?;
        let permits = tokio::time::timeout(MAX_QUEUEING.min(self.limits.time.0), permits).await.map_err(|_| busy())?;
        Ok(Slot { linked, target: Arc::clone(&self.target), limits: self.limits, executing: false, _permits: permits })
    }
}

impl Slot {
    pub async fn describe(&mut self) -> Result<wit::Manifest, Fault> {
        let mut store = self.store(Secrets::default(), self.limits.time.0);
        self.run(&mut store, async |exports, store| exports.describe(store).await).await
    }

    pub async fn query(&mut self, call: &wit::Call) -> Result<Value, Fault> {
        let mut store = self.store(Secrets::default(), self.limits.time.0);
        let output = self.run(&mut store, async |exports, store| exports.query(store, call).await).await??;
        wit::parse("a result", &output)
    }

    pub async fn preview(
        &mut self,
        call: &wit::Call,
        traits: wit::WriteTraits,
        secrets: &Secrets,
    ) -> Result<Previewed, Fault> {
        let mut store = self.store(secrets.clone(), self.limits.time.0);
        let both = self.run(&mut store, async |exports, store| {
            Ok(match exports.preflight(&mut *store, call).await? {
                Ok(wit::Verdict::Proceed) => match exports.dry_run(store, call).await? {
                    Ok(plan) => plan.into_preview(traits).map(Previewed::Plan),
                    Err(error) => Err(error.into()),
                },
                Ok(wit::Verdict::NoOp(wit::NoOp { message, output })) => wit::parse("a result", &output)
                    .map(|output| Previewed::NoOp { message: wit::message(message), output }),
                Ok(wit::Verdict::Refuse(reason)) => Ok(Previewed::Refusal(wit::message(reason))),
                Err(error) => Err(error.into()),
            })
        });
        let found = both.await.flatten().and_then(|mut found| {
            if let Previewed::Plan(preview) = &mut found {
                // Nobody is asked to approve what could never be sent.
                let checked = preview.effects.iter().try_for_each(|effect| self.target.check(effect, secrets));
                checked.map_err(|why| Fault::Broke(format!("planned an effect that cannot be sent: {why}")))?;
                preview.identities = self.target.identities(&preview.effects);
                if self.target.server.is_some() {
                    (preview.evidence, preview.on_server) = (store.data().evidence, true);
                }
            }
            Ok(found)
        });
        store.data().exposure.previewed(found)
    }

    /// Returns the host's record of what was sent, and the plugin's report of the result.
    pub async fn execute(
        &mut self,
        call: &wit::Call,
        traits: wit::WriteTraits,
        secrets: &Secrets,
        execution: Execution,
    ) -> (Execution, Result<wit::Outcome, Fault>) {
        self.executing = true;
        let asked = Duration::from_secs(traits.deadline_seconds.unwrap_or(EXECUTE_SECONDS).into());
        let mut store = self.store(secrets.clone(), asked.min(self.limits.execute.0));
        let changes: Vec<_> = execution.proposal.preview.changes.iter().map(wit::Change::from).collect();
        let effects = execution.ledger.planned;
        store.data_mut().execution = Some(execution);
        let report = self.run(&mut store, async |exports, store| {
            let handles = &mut store.data_mut().handles;
            let effects =
                (0..effects).map(|position| handles.push(Approved(position))).collect::<Result<Vec<_>, _>>()?;
            exports.execute(store, call, &changes, &effects).await
        });
        let report = report.await.and_then(|report| Ok(report?));
        let report = store.data().exposure.outcome(report);
        (store.into_data().execution.expect("it was set above"), report)
    }

    fn store(&self, secrets: Secrets, time: Duration) -> Store<Guest> {
        let allowance = if self.executing { Allowance::never_refused() } else { Allowance::refusable() };
        let guest = Guest::new(Arc::clone(&self.target), secrets, self.limits, allowance, Instant::now() + time);
        meter::store(self.linked.engine(), guest)
    }

    async fn run<T>(
        &self,
        store: &mut Store<Guest>,
        export: impl AsyncFnOnce(Exports, &mut Store<Guest>) -> wasmtime::Result<T>,
    ) -> Result<T, Fault> {
        let (deadline, log) = (store.data().deadline, store.data().log.clone());
        let call = async {
            let exports = Exports(self.linked.instance_pre().instantiate_async(&mut *store).await?);
            store.data_mut().instantiated = true;
            export(exports, store).await
        };
        let result = meter::within(deadline, self.limits.cpu.0, call).await;
        let printed = log.flush(&self.target.instance);
        result.map_err(|error| meter::explain(&error, &printed, &self.target.instance, self.limits))
    }
}

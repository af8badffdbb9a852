//! Running a claimed plan, under a lease, and recording what came of it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;

use super::Gate;
use super::checks::PINNED;
use super::write::Write;
use crate::catalog::LoadedConfig;
use crate::error::Result;
use crate::json;
use crate::plan::{Event, Judgement, Plan, State};
use crate::sandbox::contract as wit;
use crate::sandbox::{self, Execution, Slot};
use crate::store::{LEASE_LAPSED, Store, Tx};
use crate::text::escape;

struct Lease {
    store: Arc<Store>,
    /// The configuration in force, which may pin read-only mode on while the plan runs.
    latest: watch::Receiver<Arc<LoadedConfig>>,
    plan: String,
    length: Duration,
    /// The time just before the claim, on both the monotonic clock and the wall clock. The first cannot be set back,
    /// and the second keeps running while the machine sleeps.
    began: (Instant, SystemTime),
}

impl Lease {
    /// Returns why the plan must stop, if it must. Otherwise the store now knows that `effects` may have been sent.
    async fn stop_reason(&self, effects: usize) -> Result<Option<String>> {
        let (plan, length, asked) = (self.plan.clone(), self.length, Instant::now());
        let stop = if self.latest.borrow().config.read_only {
            Some(PINNED.into())
        } else if effects == 1 && self.is_fresh() {
            // The claim itself allowed the first effect.
            self.store.read(move |view| view.stop_reason(&plan)).await?
        } else {
            let renewed = self.store.write_first(move |tx| match tx.stop_reason(&plan)? {
                None => Ok((!tx.renew(&plan, length, effects)?).then(|| LEASE_LAPSED.into())),
                stop => Ok(stop),
            });
            renewed.await?
        };
        Ok(stop.or_else(|| (asked.elapsed() >= length).then(|| LEASE_LAPSED.into())))
    }

    /// Renews the lease for as long as it is polled.
    async fn keep<T>(&self) -> T {
        loop {
            tokio::time::sleep(self.length / 4).await;
            let (plan, length) = (self.plan.clone(), self.length);
            _ = self.store.write_first(move |tx| tx.renew(&plan, length, 0)).await;
        }
    }

    fn is_fresh(&self) -> bool {
        self.began.0.elapsed().max(self.began.1.elapsed().unwrap_or(Duration::MAX)) < self.length / 4
    }
}

impl sandbox::Lease for Lease {
    fn allow(&self, effects: usize) -> BoxFuture<'_, Result<(), String>> {
        async move { self.stop_reason(effects).await.map_err(|error| error.message)?.map_or(Ok(()), Err) }.boxed()
    }
}

impl Gate {
    /// Returns the plan as it ended, or none if the outcome could not be stored.
    pub(super) async fn execute(
        self: Arc<Self>,
        write: Arc<Write>,
        plan: Plan,
        slot: Slot,
        began: Instant,
    ) -> Option<Plan> {
        let lease = Arc::new(Lease {
            store: Arc::clone(&self.store),
            latest: self.follow_config(),
            plan: plan.id.clone(),
            length: write.loaded.config.policy.lifetimes.lease,
            began: (began, SystemTime::now() - began.elapsed()),
        });
        let work = async {
            let execution = Execution::new(Arc::clone(&plan.proposal), lease.clone());
            let judgement = Arc::new(run(&write, slot, execution, plan.proposal.preview.reversible).await);
            let (id, recorded) = (plan.id.clone(), Arc::clone(&judgement));
            let ended = self.write_with_retry(move |tx| record(tx, &id, &recorded)).await;
            self.observer
                .get()
                .inspect(|observer| observer.executed(ended.as_ref().map_or(State::Unknown, Plan::state)));
            let Judgement { reason, outcome, .. } = &*judgement;
            let lost = |error: &_| tracing::error!(plan = plan.id, changed = ?outcome.changed, "the outcome ({}) is not recorded: {error}", escape(reason));
            ended.inspect_err(lost).ok()
        };
        tokio::select! {
            ended = work => ended,
            never = lease.keep() => never,
        }
    }
}

async fn run(write: &Write, mut slot: Slot, execution: Execution, reversible: bool) -> Judgement {
    let (Execution { ledger, server_result, .. }, report) =
        slot.execute(&write.call(), write.traits, &write.arguments.secrets, execution).await;
    let inverse = report.as_ref().ok().and_then(|outcome| outcome.inverse.clone()).filter(|_| reversible);
    let mut judgement = ledger.judge(report.and_then(|outcome| wit::parse("a result", &outcome.output)));
    if let (Event::Succeed, Some(inverse)) = (judgement.event, inverse) {
        judgement.outcome.inverse = write.inverse(&mut slot, inverse).await;
    }
    if let Some(result) = server_result {
        let limit = write.export.instance.sandbox.limits.output;
        let kept = json::parse_report(&result).ok().filter(|_| result.len() <= limit.0);
        judgement.outcome.output = Some(kept.unwrap_or_else(|| json!({ "too_large_to_keep": result.len() })));
    }
    judgement
}

fn record(tx: &Tx, id: &str, Judgement { event, reason, outcome }: &Judgement) -> Result<Plan> {
    let mut plan = tx.plan(id)?;
    let caller = plan.proposal.caller.clone();
    match plan.state() {
        State::Running => {
            plan.progress.outcome = Some(outcome.clone());
            tx.end(&mut plan, *event, &caller, reason)?;
        }
        // The plan was already reported as `unknown`, and states never move back. The late outcome is still recorded.
        State::Unknown => {
            plan.progress.reason = Some(format!("its executor fell silent, and later reported: {reason}"));
            plan.progress.outcome = Some(crate::plan::Outcome { changed: None, inverse: None, ..outcome.clone() });
            tx.save(&plan, "late_outcome", &caller, json!({ "reason": reason, "outcome": outcome }))?;
        }
        // An earlier try committed, and only its acknowledgement was lost.
        _ => {}
    }
    Ok(plan)
}

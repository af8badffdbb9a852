//! Running a claimed plan, under a lease, and recording what came of it.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::Instant;

use super::calling::PINNED;
use super::write::Write;
use super::{Gate, Setup};
use crate::contract as wit;
use crate::error::Result;
use crate::plan::{Event, Judgement, Plan, State};
use crate::sandbox::{self, Execution, Seat};
use crate::store::{LEASE_LAPSED, Store, Tx};
use crate::text::inert;

struct Lease {
    store: Arc<Store>,
    /// The configuration in force, which may pin read-only mode on while the plan runs.
    latest: watch::Receiver<Arc<Setup>>,
    plan: String,
    length: Duration,
    /// Just before the claim, by a clock that cannot be set and by one that runs while the machine sleeps.
    began: (Instant, SystemTime),
}

impl Lease {
    /// Returns why the plan must stop, if it must. Otherwise the store now knows that `effects` may have been sent.
    async fn allow(&self, effects: usize) -> Result<Option<String>> {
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

    /// Shows other processes that this one is alive, for as long as it is polled.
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
    fn clear(&self, effects: usize) -> BoxFuture<'_, Result<(), String>> {
        async move { self.allow(effects).await.map_err(|error| error.message)?.map_or(Ok(()), Err) }.boxed()
    }
}

impl Gate {
    /// Returns the plan as it ended, or none if the store never took the outcome.
    pub(super) async fn execute(
        self: Arc<Self>,
        write: Arc<Write>,
        plan: Plan,
        seat: Seat,
        began: Instant,
    ) -> Option<Plan> {
        let lease = Arc::new(Lease {
            store: Arc::clone(&self.store),
            latest: self.setup.subscribe(),
            plan: plan.id.clone(),
            length: write.setup.config.policy.lifetimes.lease,
            began: (began, SystemTime::now() - began.elapsed()),
        });
        let work = async {
            let execution = Execution::new(Arc::clone(&plan.proposal), lease.clone());
            let judgement = Arc::new(run(&write, seat, execution, plan.proposal.preview.reversible).await);
            let (id, recorded) = (plan.id.clone(), Arc::clone(&judgement));
            let ended = self.insist(move |tx| record(tx, &id, &recorded)).await;
            self.metrics.executed(ended.as_ref().map_or(State::Unknown, Plan::state).name());
            let Judgement { reason, outcome, .. } = &*judgement;
            let lost = |error: &_| tracing::error!(plan = plan.id, changed = ?outcome.changed, "the outcome ({}) is not recorded: {error}", inert(reason));
            ended.inspect_err(lost).ok()
        };
        tokio::select! {
            ended = work => ended,
            never = lease.keep() => never,
        }
    }
}

async fn run(write: &Write, mut seat: Seat, execution: Execution, reversible: bool) -> Judgement {
    let (ledger, claim) = seat.execute(&write.call(), write.traits, &write.arguments.secrets, execution).await;
    let inverse = claim.as_ref().ok().and_then(|outcome| outcome.inverse.clone()).filter(|_| reversible);
    let mut judgement = ledger.judge(claim.and_then(|outcome| wit::parse("a result", &outcome.output)));
    if let (Event::Succeed, Some(inverse)) = (judgement.event, inverse) {
        judgement.outcome.inverse = write.inverse(&mut seat, inverse).await;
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
        // Others have been told `unknown`, and states do not move back. What was learnt is kept all the same.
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

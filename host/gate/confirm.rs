//! A write that comes with a token. What happens depends on where its plan stood when the call arrived.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::call::{Answered, reserve_for};
use super::claim::{Attempt, Step};
use super::withdraw::ABANDONED;
use super::write::Write;
use super::{Answer, Call, Gate, secret_key, token};
use crate::error::Fault;
use crate::plan::{Plan, State};
use crate::sandbox::Previewed;
use crate::store::Contention;

impl Gate {
    pub(super) async fn confirm(self: &Arc<Self>, call: Call, write: Write, plan: Plan) -> Answered {
        let (id, deadline, stored) = (&plan.id.clone(), call.deadline(&write.loaded), &plan.proposal);
        let same_key = stored.secrets.as_ref().map(|it| &it.key) == write.secrets_tag.as_ref().map(|it| &it.key);
        if stored.call != write.digest || (same_key && stored.secrets != write.secrets_tag) {
            return Err(token::wrong("belongs to another caller, tool or arguments").into());
        } else if !same_key && plan.state().is_open() {
            return Err(secret_key::differs().into());
        }
        let attempt = Arc::new(Attempt {
            call,
            write: Arc::new(write),
            latest: self.follow_config(),
            closing: self.closing.clone(),
            plan,
            claimed: false.into(),
        });
        let answer = self.follow(&attempt, deadline).instrument(tracing::error_span!("plan", plan = id)).await;
        if attempt.call.abandoned.is_cancelled() {
            let plan = self.withdraw(id, ABANDONED).await.map_err(|error| Answer::plan_unreadable(&error))?;
            let ran_it = attempt.claimed.load(Relaxed);
            return Ok(if ran_it { self.answer(&plan) } else { self.answer_about_other(&plan) });
        }
        answer
    }

    async fn follow(self: &Arc<Self>, attempt: &Arc<Attempt>, deadline: Instant) -> Answered {
        let Attempt { plan, call, .. } = &**attempt;
        match plan.state() {
            State::Planned | State::Approved if !call.resumed => Box::pin(self.advance(attempt, deadline)).await,
            // A call that has waited never executes, even if the plan is approved, because its caller may have gone.
            State::AwaitingApproval if !call.resumed => {
                self.register_call(attempt, deadline).await;
                Ok(self.answer_after_waiting(plan, deadline, &call.abandoned).await)
            }
            _ => Ok(self.answer_about_other(plan)),
        }
    }

    /// Registers a call for cancel notices, when it has no other transaction in which to do so.
    async fn register_call(&self, attempt: &Arc<Attempt>, until: Instant) {
        if attempt.call.call_id.is_some() && attempt.plan.state().is_pending() {
            let attempt = Arc::clone(attempt);
            _ = self.store.write(move |tx| attempt.register_call(tx, until - Instant::now())).await;
        }
    }

    /// Plans again, and then asks for approval or executes.
    async fn advance(self: &Arc<Self>, attempt: &Arc<Attempt>, deadline: Instant) -> Answered {
        let Attempt { write, plan, call: Call { abandoned, .. }, .. } = &**attempt;
        let deferred = |plan: &Plan, why: &str| Answer {
            message: format!("nothing was done, because {why}"),
            ..self.answer(plan)
        };
        loop {
            let previewed = self.store.read(|view| view.head()).await?.seq;
            let Some(preview) = abandoned.run_until_cancelled(write.preview()).await else {
                return Ok(self.answer(plan));
            };
            let (slot, fresh) = match preview {
                Ok((slot, Previewed::Plan(preview))) => {
                    let fresh = write.propose(preview);
                    (slot, plan.proposal.drift(&fresh).map_or(Ok(fresh), Err))
                }
                Ok((_, Previewed::NoOp { message: why, .. } | Previewed::Refusal(why))) | Err(Fault::Invalid(why)) => {
                    (None, Err(why))
                }
                Err(fault) => {
                    self.register_call(attempt, Instant::now()).await;
                    return Ok(match self.store.plan(&plan.id).await? {
                        Some(moved) if moved.state() != plan.state() => self.answer_about_other(&moved),
                        _ => deferred(plan, &fault.to_string()),
                    });
                }
            };
            let _held = fresh.as_ref().ok().map(reserve_for).transpose()?;
            let (began, this) = (Instant::now(), Arc::clone(attempt));
            let step = self.store.write(move |tx| this.step(tx, fresh, previewed)).await?;
            let slot = slot.filter(|_| matches!(step, Step::Claimed(_)));
            match step {
                Step::Claimed(plan) => {
                    let slot = slot.expect("only a plan that was previewed again is claimed");
                    attempt.claimed.store(true, Relaxed);
                    let execution = Arc::clone(self).execute(Arc::clone(write), plan.clone(), slot, began);
                    let ended = timeout_at(deadline, self.tasks.spawn(execution.in_current_span())).await;
                    return Ok(self.answer(&ended.ok().and_then(Result::ok).flatten().unwrap_or(plan)));
                }
                Step::Requested(plan) => return Ok(Answer { opened_request: true, ..self.answer(&plan) }),
                Step::Finished(plan) if plan.state() == State::Running => {
                    return Ok(self.answer_after_waiting(&plan, deadline, abandoned).await);
                }
                Step::Finished(plan) => return Ok(self.answer_about_other(&plan)),
                Step::Deferred(plan, why) => return Ok(deferred(&plan, &why)),
                Step::TooManyRequests(limit) => {
                    let why = format!("you already have {limit} requests awaiting approval, which is `open_requests`");
                    return Err(Answer::refused(why)
                        .then("Wait for one to be decided, or cancel one. Then repeat this call.")
                        .into());
                }
                Step::Contended(Contention::Touched) => {}
                Step::Contended(Contention::Held(other)) => {
                    let Some(other) = self.store.plan(&other).await? else { continue };
                    if self.wait_for_change(&other, attempt.deadline(), abandoned).await.state() == State::Running {
                        return Ok(deferred(plan, "another plan is running against the same resource"));
                    }
                }
            }
        }
    }

    pub(super) async fn answer_after_waiting(
        &self,
        seen: &Plan,
        deadline: Instant,
        abandoned: &CancellationToken,
    ) -> Answer {
        let plan = self.wait_for_change(seen, deadline, abandoned).await;
        let answer = self.answer_about_other(&plan);
        if plan.state() == seen.state() { answer.without_lists() } else { answer }
    }

    /// Waits for a plan to leave its present state, and returns it as it then stands.
    pub(super) async fn wait_for_change(&self, seen: &Plan, deadline: Instant, abandoned: &CancellationToken) -> Plan {
        let (subscription, mut waiting) = (self.watch.follow(&seen.id), seen.state().is_open());
        loop {
            let touched = subscription.touched();
            // While the store cannot be read, the plan stands as it was last seen.
            match self.store.plan(&seen.id).await.ok().flatten() {
                Some(plan) if plan.state() != seen.state() || !waiting => return plan,
                None if !waiting => return seen.clone(),
                _ => {}
            }
            waiting = tokio::select! {
                () = touched => true,
                () = tokio::time::sleep_until(deadline) => false,
                () = abandoned.cancelled() => false,
                () = self.closing.cancelled() => false,
            };
        }
    }
}

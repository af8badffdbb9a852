//! A write that comes with a token. What happens depends on where its plan stood when the call arrived.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::attempt::{Attempt, Step};
use super::calling::{Answered, reserve_for};
use super::withdrawing::ABANDONED;
use super::write::Write;
use super::{Answer, Call, Gate, secret_key, token};
use crate::error::Fault;
use crate::plan::{Plan, State};
use crate::sandbox::Previewed;
use crate::store::Contention;

impl Gate {
    pub(super) async fn confirm(self: &Arc<Self>, call: Call, write: Write, plan: Plan) -> Answered {
        let (id, patience, stored) = (&plan.id.clone(), call.patience(&write.setup), &plan.proposal);
        let same_key = stored.secrets.as_ref().map(|it| &it.key) == write.secrets_tag.as_ref().map(|it| &it.key);
        if stored.call != write.digest || (same_key && stored.secrets != write.secrets_tag) {
            return Err(token::wrong("belongs to another caller, tool or arguments").into());
        } else if !same_key && plan.state().is_open() {
            return Err(secret_key::differs().into());
        }
        let attempt = Arc::new(Attempt {
            call,
            write: Arc::new(write),
            latest: self.setup.subscribe(),
            closing: self.closing.clone(),
            plan,
            claimed: false.into(),
        });
        let answer = self.follow(&attempt, patience).instrument(tracing::error_span!("plan", plan = id)).await;
        if attempt.call.abandoned.is_cancelled() {
            let plan = self.withdraw(id, ABANDONED).await.map_err(|error| Answer::blind(&error))?;
            let ran_it = attempt.claimed.load(Relaxed);
            return Ok(if ran_it { self.answer(&plan) } else { self.answer_about_other(&plan) });
        }
        answer
    }

    async fn follow(self: &Arc<Self>, attempt: &Arc<Attempt>, patience: Instant) -> Answered {
        let Attempt { plan, call, .. } = &**attempt;
        match plan.state() {
            State::Planned | State::Approved if !call.resumed => Box::pin(self.advance(attempt, patience)).await,
            // Whatever it hears, a call that has waited runs nothing: its caller may be long gone.
            State::AwaitingApproval if !call.resumed => {
                self.announce(attempt, patience).await;
                Ok(self.answer_about_other(&self.outwait(plan, patience, &call.abandoned).await))
            }
            _ => Ok(self.answer_about_other(plan)),
        }
    }

    /// Lets a cancel notice find a call that takes no other step in the store.
    async fn announce(&self, attempt: &Arc<Attempt>, until: Instant) {
        if attempt.call.ticket.is_some() && attempt.plan.state().is_pending() {
            let attempt = Arc::clone(attempt);
            _ = self.store.write(move |tx| attempt.announce(tx, until - Instant::now())).await;
        }
    }

    /// Plans again, and then asks for approval or executes.
    async fn advance(self: &Arc<Self>, attempt: &Arc<Attempt>, patience: Instant) -> Answered {
        let Attempt { write, plan, call: Call { abandoned, .. }, .. } = &**attempt;
        let hindered = |plan: &Plan, why: &str| Answer {
            message: format!("nothing was done, because {why}"),
            ..self.answer(plan)
        };
        loop {
            let previewed = self.store.read(|view| view.head()).await?.seq;
            let Some(preview) = abandoned.run_until_cancelled(write.preview()).await else {
                return Ok(self.answer(plan));
            };
            let (seat, fresh) = match preview {
                Ok((seat, Previewed::Plan(preview))) => {
                    let fresh = write.propose(preview);
                    (Some(seat), plan.proposal.drift(&fresh).map_or(Ok(fresh), Err))
                }
                Ok((_, Previewed::NoOp { message: why, .. } | Previewed::Refusal(why))) | Err(Fault::Invalid(why)) => {
                    (None, Err(why))
                }
                Err(fault) => {
                    self.announce(attempt, Instant::now()).await;
                    return Ok(match self.admin.plan(&plan.id).await? {
                        Some(moved) if moved.state() != plan.state() => self.answer_about_other(&moved),
                        _ => hindered(plan, &fault.to_string()),
                    });
                }
            };
            let _held = fresh.as_ref().ok().map(reserve_for).transpose()?;
            let (began, this) = (Instant::now(), Arc::clone(attempt));
            let step = self.store.write(move |tx| this.step(tx, fresh, previewed)).await?;
            let seat = seat.filter(|_| matches!(step, Step::Claimed(_)));
            match step {
                Step::Claimed(plan) => {
                    let seat = seat.expect("only a plan that was previewed again is claimed");
                    attempt.claimed.store(true, Relaxed);
                    let execution = Arc::clone(self).execute(Arc::clone(write), plan.clone(), seat, began);
                    let ended = timeout_at(patience, self.tasks.spawn(execution.in_current_span())).await;
                    return Ok(self.answer(&ended.ok().and_then(Result::ok).flatten().unwrap_or(plan)));
                }
                Step::Requested(plan) => return Ok(Answer { opened_request: true, ..self.answer(&plan) }),
                Step::Rested(plan) if plan.state() == State::Running => {
                    return Ok(self.answer_about_other(&self.outwait(&plan, patience, abandoned).await));
                }
                Step::Rested(plan) => return Ok(self.answer_about_other(&plan)),
                Step::Hindered(plan, why) => return Ok(hindered(&plan, &why)),
                Step::Crowded(limit) => {
                    let why = format!("you already have {limit} requests awaiting approval, which is `open_requests`");
                    return Err(Answer::refused(why)
                        .then("Wait for one to be decided, or cancel one. Then repeat this call.")
                        .into());
                }
                Step::Contended(Contention::Touched) => {}
                Step::Contended(Contention::Held(other)) => {
                    let Some(other) = self.admin.plan(&other).await? else { continue };
                    if self.outwait(&other, attempt.deadline(), abandoned).await.state() == State::Running {
                        return Ok(hindered(plan, "another plan is running against the same resource"));
                    }
                }
            }
        }
    }

    /// Waits for a plan to leave its present state, and returns it as it then stands.
    pub(super) async fn outwait(&self, seen: &Plan, patience: Instant, abandoned: &CancellationToken) -> Plan {
        let (interest, mut waiting) = (self.watch.follow(&seen.id), seen.state().is_open());
        loop {
            let touched = interest.touched();
            // While the store cannot be read, the plan stands as it was last seen.
            match self.admin.plan(&seen.id).await.ok().flatten() {
                Some(plan) if plan.state() != seen.state() || !waiting => return plan,
                None if !waiting => return seen.clone(),
                _ => {}
            }
            waiting = tokio::select! {
                () = touched => true,
                () = tokio::time::sleep_until(patience) => false,
                () = abandoned.cancelled() => false,
                () = self.closing.cancelled() => false,
            };
        }
    }
}

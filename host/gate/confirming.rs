//! A write that comes with a token. What happens depends on where its plan stood when the call arrived.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::calling::Answered;
use super::planning::{bar, shortfall};
use super::write::Write;
use super::{Answer, Gate, undoing};
use crate::error::{ErrorKind, Fault, Result};
use crate::plan::{Event, Plan, State};
use crate::policy::{HOST, Principal};
use crate::sandbox::Finding;
use crate::store::{Contention, Tx};

const ABANDONED: &str = "the call that carried its token was cancelled or lost its connection";
/// How long to wait before offering a store what it has just refused.
const RETRY: Duration = Duration::from_millis(200);
/// How long a process that is ending goes on offering it.
const LAST_RETRIES: u32 = 50;

/// A call that is trying to move its plan on.
struct Attempt {
    write: Arc<Write>,
    /// The plan, as it stood when the call arrived.
    plan: Plan,
    /// The last moment at which the call may claim.
    deadline: Instant,
    abandoned: CancellationToken,
}

/// How far an attempt got.
enum Step {
    /// The plan is this call's to execute.
    Claimed(Plan),
    /// There is nothing more for this call to do.
    Rested(Plan),
    /// Something that will pass has kept the plan as it was.
    Hindered(Plan, String),
    Contended(Contention),
}

impl Gate {
    pub(super) async fn confirm(
        self: &Arc<Self>,
        write: Arc<Write>,
        token: &str,
        arrived: Instant,
        abandoned: &CancellationToken,
    ) -> Answered {
        let wrong = |why| Answer::refused(why).then("Call again without `confirm_token` to get a plan and its token.");
        let id = self.named_by(token).ok_or_else(|| wrong("`confirm_token` is not a token that Pawl issued"))?;
        let own = |plan: &Plan| plan.proposal.intent == write.intent;
        let plan = match self.admin.plan(id).await {
            Ok(plan) => plan.filter(own),
            // Whether this call is abandoned, and what its plan has done, both have to wait for the store.
            Err(error) => {
                let id = id.to_owned();
                let plan = tokio::time::timeout_at(arrived + write.setup.config.policy.lifetimes.wait, async {
                    self.insist(move |tx| tx.plan(&id)).await
                });
                Some(plan.await.ok().and_then(Result::ok).ok_or_else(|| Answer::blind(&error))?).filter(own)
            }
        };
        let plan = plan.ok_or_else(|| wrong("`confirm_token` belongs to another caller, tool or arguments"))?;
        let lifetimes = write.setup.config.policy.lifetimes;
        let attempt = Attempt { write, plan, deadline: arrived + lifetimes.start, abandoned: abandoned.clone() };
        let answer = self.follow(Arc::new(attempt), arrived + lifetimes.wait).await;
        if abandoned.is_cancelled() {
            return Ok(self.answer(&self.insist_on_withdrawal(id, ABANDONED).await?));
        }
        Ok(Answer { confirms: true, ..answer? })
    }

    async fn follow(self: &Arc<Self>, attempt: Arc<Attempt>, patience: Instant) -> Answered {
        let Attempt { plan, abandoned, .. } = &*attempt;
        let mut replayed = false;
        let plan = match plan.state() {
            State::Planned | State::Approved => match self.advance(&attempt, patience).await? {
                Ok(plan) => plan,
                Err(answer) => return Ok(answer),
            },
            // Whatever it hears, a call that has waited runs nothing: its caller may be long gone.
            State::AwaitingApproval | State::Running => self.outwait(plan.clone(), patience, abandoned).await,
            ended => {
                replayed = ended.has_run();
                plan.clone()
            }
        };
        Ok(Answer { replayed, ..self.answer(&plan) })
    }

    /// Plans again, and then asks for approval or executes. The inner error is a plan that was hindered.
    async fn advance(self: &Arc<Self>, attempt: &Arc<Attempt>, patience: Instant) -> Answered<Result<Plan, Answer>> {
        let Attempt { write, plan, deadline, abandoned } = &**attempt;
        let hindered = |plan: &Plan, why: &str| {
            Ok(Err(Answer { message: format!("nothing was done, because {why}"), ..self.answer(plan) }))
        };
        loop {
            let previewed = self.store.read(|view| view.head()).await?.seq;
            let Some(preview) = abandoned.run_until_cancelled(write.preview()).await else {
                return Ok(Ok(plan.clone()));
            };
            let (seat, drift) = match preview {
                Ok((seat, Finding::Plan(preview))) => (Some(seat), plan.proposal.drift(&write.propose(preview))),
                Ok((_, Finding::NoOp { message: why, .. } | Finding::Refusal(why))) | Err(Fault::Invalid(why)) => {
                    (None, Some(why))
                }
                Err(fault) => {
                    let plan = self.admin.plan(&plan.id).await?.unwrap_or_else(|| plan.clone());
                    return if plan.state().is_pending() { hindered(&plan, &fault.to_string()) } else { Ok(Ok(plan)) };
                }
            };
            let (began, this) = (Instant::now(), Arc::clone(attempt));
            match self.store.write(move |tx| this.step(tx, drift, previewed)).await? {
                Step::Claimed(plan) => {
                    let seat = seat.expect("only a plan that was previewed again is claimed");
                    let execution = Arc::clone(self).execute(Arc::clone(write), plan.clone(), seat, began);
                    let outcome = timeout_at(patience, self.tasks.spawn(execution)).await;
                    return Ok(Ok(outcome.ok().and_then(Result::ok).flatten().unwrap_or(plan)));
                }
                Step::Rested(plan) if plan.state() == State::Running => {
                    drop(seat);
                    return Ok(Ok(self.outwait(plan, patience, abandoned).await));
                }
                Step::Rested(plan) => return Ok(Ok(plan)),
                Step::Hindered(plan, why) => return hindered(&plan, &why),
                Step::Contended(Contention::Touched) => {}
                Step::Contended(Contention::Held(other)) => {
                    drop(seat);
                    let Some(other) = self.admin.plan(&other).await? else { continue };
                    if self.outwait(other, *deadline, abandoned).await.state() == State::Running {
                        return hindered(plan, "another plan is running against the same resource");
                    }
                }
            }
        }
    }

    /// Waits for a plan to leave its present state, and returns it as it then stands.
    async fn outwait(&self, mut plan: Plan, patience: Instant, abandoned: &CancellationToken) -> Plan {
        let (state, interest) = (plan.state(), self.watch.follow(&plan.id));
        let mut waiting = state.is_open();
        loop {
            let touched = interest.touched();
            // While the store cannot be read, the plan stands as it was last seen.
            plan = self.admin.plan(&plan.id).await.ok().flatten().unwrap_or(plan);
            if plan.state() != state || !waiting {
                return plan;
            }
            waiting = tokio::select! {
                () = touched => true,
                () = tokio::time::sleep_until(patience) => false,
                () = abandoned.cancelled() => false,
                () = self.closing.cancelled() => false,
            };
        }
    }

    async fn insist_on_withdrawal(&self, id: &str, reason: &'static str) -> Result<Plan> {
        let id = id.to_owned();
        self.insist(move |tx| {
            let mut plan = tx.plan(&id)?;
            let caller = plan.proposal.caller.clone();
            tx.end(&mut plan, Event::Withdraw, &caller, reason).map(|()| plan)
        })
        .await
    }

    /// Withdraws the plan of a call whose cancellation crossed its answer.
    pub(crate) async fn abandon(&self, id: &str) {
        self.withdraw(id, ABANDONED).await;
    }

    /// Withdraws a plan for its caller, if it has not started.
    pub(crate) async fn withdraw(&self, id: &str, reason: &'static str) {
        _ = self.tasks.track_future(self.insist_on_withdrawal(id, reason)).await;
    }

    /// Offers the store a change until it is taken, for what must not be forgotten.
    pub(super) async fn insist<T: Send + 'static>(
        &self,
        change: impl Fn(&Tx) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        let mut last_retries = LAST_RETRIES;
        loop {
            match self.store.write(change.clone()).await {
                Err(error) if error.kind == ErrorKind::Store && last_retries > 0 => tokio::time::sleep(RETRY).await,
                result => return result,
            }
            last_retries -= u32::from(self.closing.is_cancelled());
        }
    }
}

impl Attempt {
    /// The one transaction in which a plan is put to its approvers, or claimed. `drift` is how the
    /// new preview differs, and `previewed` is where the audit log ended before it was made.
    fn step(&self, tx: &Tx, drift: Option<String>, previewed: i64) -> Result<Step> {
        let mut plan = tx.plan(&self.plan.id)?;
        let caller = &self.write.caller;
        if plan.state() != self.plan.state() || self.abandoned.is_cancelled() {
            return Ok(Step::Rested(plan));
        }
        let ending = match drift {
            Some(drift) => Some((Event::Drift, drift)),
            None => self.objection(tx, &mut plan)?.map(|objection| (Event::Withdraw, objection)),
        };
        if let Some((event, why)) = ending {
            tx.end(&mut plan, event, HOST, why)?;
            return Ok(Step::Rested(plan));
        }
        if plan.state() == State::Planned {
            let requirement = plan.progress.requirement.clone();
            let detail = json!({ "approvals": requirement.approvals });
            tx.advance(&mut plan, Event::Request(requirement.approval), &caller.name, detail)?;
            return Ok(Step::Rested(plan));
        }
        self.claim(tx, plan, previewed)
    }

    /// What now forbids a plan that was in order when it was made. It is held to today's policy from here on.
    fn objection(&self, tx: &Tx, plan: &mut Plan) -> Result<Option<String>> {
        let caller = &self.write.caller;
        if let Some(bar) = bar(tx, caller)? {
            return Ok(Some(bar));
        } else if let Some(undone) =
            plan.proposal.undoes.as_deref().map(|id| undoing::obstacle(tx, id)).transpose()?.flatten()
        {
            return Ok(Some(undone));
        }
        let requirement = match self.write.setup.config.policy.require(&plan.proposal) {
            Ok(requirement) => requirement,
            Err(denial) => return Ok(Some(denial)),
        };
        let objection = if plan.state() == State::Planned {
            shortfall(tx, &requirement, &caller.name)?
        } else {
            let counts = |by: &Principal| Ok(requirement.accepts(by, &caller.name).is_ok() && tx.in_standing(by)?);
            let standing =
                plan.progress.votes.iter().map(|vote| counts(&vote.by).map(usize::from)).sum::<Result<usize>>()?;
            (standing < requirement.approvals).then(|| {
                format!(
                    "it needs {} and now has {standing} from people who may give one",
                    crate::text::count(requirement.approvals, "approval")
                )
            })
        };
        plan.progress.requirement = requirement;
        Ok(objection)
    }

    fn claim(&self, tx: &Tx, mut plan: Plan, previewed: i64) -> Result<Step> {
        let lifetimes = self.write.setup.config.policy.lifetimes;
        if Instant::now() >= self.deadline {
            let why =
                format!("this call could not start it within {:?}, and its caller may have gone", lifetimes.start);
            return Ok(Step::Hindered(plan, why));
        }
        let place = &self.write.export.instance.place;
        let resources: Vec<_> =
            plan.proposal.preview.resources().map(|resource| format!("{place}/{resource}")).collect();
        if let Err(contention) = tx.claim(&plan.id, &resources, previewed)? {
            return Ok(Step::Contended(contention));
        }
        if let Some(undone) = &plan.proposal.undoes {
            undoing::mark(tx, undone, &plan)?;
        }
        plan.cleared = 1;
        let detail = json!({ "digest": plan.proposal.digest });
        tx.advance(&mut plan, Event::Claim(lifetimes.lease), &self.write.caller.name, detail)?;
        Ok(Step::Claimed(plan))
    }
}

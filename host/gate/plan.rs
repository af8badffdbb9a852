//! A write that comes without a token. It is previewed, and nobody is asked.

use std::sync::Arc;

use super::answer::Directions;
use super::call::{Answered, recorded_arguments, reserve_for};
use super::checks::{missing_approvers, write_refusal};
use super::write::Write;
use super::{Answer, Gate, secret_key, token};
use crate::catalog::CONTINUE;
use crate::error::Result;
use crate::json::to_text;
use crate::plan::{Event, Plan, Progress, Proposal, Requirement, State};
use crate::policy::{Policy, Principal};
use crate::sandbox::Previewed;
use crate::store::{Record, Tx};

/// How many open plans a caller may have beyond its `open_requests`.
const MAX_PREVIEWS: usize = 500;

impl Gate {
    pub(super) async fn plan(&self, write: &Write) -> Answered {
        let (_, found) = write.preview().await?;
        let proposal = match found {
            Previewed::Plan(preview) => write.propose(preview),
            Previewed::NoOp { message, output } => return self.decline(write, Answer::noop(message, output)).await,
            Previewed::Refusal(reason) => return self.decline(write, Answer::refused(reason)).await,
        };
        let _held = reserve_for(&proposal)?;
        let requirement = write.policy().require(&proposal, &write.caller).map_err(Answer::refused)?;
        let (loaded, caller) = (Arc::clone(&write.loaded), write.caller.clone());
        let plan =
            self.store.write(move |tx| join_or_add(tx, &loaded.config.policy, &caller, proposal, requirement)).await?;
        Ok(self.answer(&plan.map_err(Answer::refused)?))
    }

    /// Answers a write whose preview gave no plan, and ends any open plan of the same call.
    async fn decline(&self, write: &Write, answer: Answer) -> Answered {
        let (intent, caller, reason) = (write.intent(), write.caller.name.clone(), answer.message.clone());
        let arguments = recorded_arguments(&to_text(&write.arguments.shown));
        let detail = format!(r#"{{{arguments},"reason":{}}}"#, to_text(&reason));
        let record = Record { detail, ..Record::new(answer.status.name(), &caller, ()).about(&write.tool, None) };
        let running = self.store.write(move |tx| {
            match tx.open_plan(&intent)? {
                // The preview probably saw the running plan's own effects, so that plan is left alone.
                Some(plan) if plan.state() == State::Running => return Ok(Some(plan)),
                Some(mut plan) => tx.end(&mut plan, Event::Drift, &caller, reason)?,
                None => {}
            }
            tx.record(&record).map(|_| None)
        });
        Ok(running.await?.map_or(answer, |plan| self.answer(&plan)))
    }

    /// Where a plan stands, with a token for as long as that is of use.
    pub(super) fn answer(&self, plan: &Plan) -> Answer {
        Answer { token: plan.state().is_open().then(|| token::issue(plan)), ..self.report(plan) }
    }

    /// Where a plan stands.
    pub(super) fn report(&self, plan: &Plan) -> Answer {
        let config = &self.loaded().config;
        let url = (plan.state() == State::AwaitingApproval).then(|| self.console_url.link(&plan.id)).flatten();
        let can_continue =
            plan.can_be_continued() && config.policy.admits_name(CONTINUE, &plan.proposal.caller).is_ok();
        Answer::of_plan(plan, Directions { url, home: &config.home, can_continue })
    }
}

/// Joins the open plan of an identical call, or adds a new one. The inner error is a refusal.
fn join_or_add(
    tx: &Tx,
    policy: &Policy,
    caller: &Principal,
    proposal: Proposal,
    requirement: Requirement,
) -> Result<Result<Plan, String>> {
    if let Some(refusal) = write_refusal(tx, caller)? {
        return Ok(Err(refusal));
    }
    if let Some(secrets) = &proposal.secrets {
        secret_key::adopt(tx, &secrets.key)?;
    }
    let progress = Progress::new(requirement, tx.unknown_outcomes_on(&proposal)?);
    if let Some(mut open) = tx.open_plan(&proposal.intent())? {
        match open.proposal.drift(&proposal) {
            Some(drift) if open.state().is_pending() => tx.end(&mut open, Event::Drift, &proposal.caller, drift)?,
            // Use the new preview: the stored plan may be only an outline, and may predate an unknown outcome.
            None if open.state() == State::Planned => {
                let progress = Progress { lacks_arguments: open.progress.lacks_arguments, ..progress };
                return Ok(Ok(Plan { proposal: Arc::new(proposal), progress, ..open }));
            }
            _ => return Ok(Ok(open)),
        }
    }
    let limit = policy.open_requests.saturating_add(MAX_PREVIEWS);
    if tx.count_open_plans(&caller.name)? >= limit {
        return Ok(Err(format!("you already have {limit} open plans; cancel some, or let them expire")));
    }
    match missing_approvers(tx, policy, &progress.requirement, &proposal.caller)? {
        Some(refusal) => Ok(Err(refusal)),
        None => tx.add_plan(proposal, progress).map(Ok),
    }
}

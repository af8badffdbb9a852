//! Approving and denying. Neither runs anything.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::error::{Error, ErrorKind, Result};
use crate::plan::{Event, Plan, State, Vote};
use crate::policy::Principal;
use crate::store::{Record, Tx};

const MAX_REASON: usize = 2000;

/// Yes or no.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Counts toward the approvals that the plan needs.
    Approve,
    /// Ends the plan, whoever else has approved it.
    Deny,
}

/// One person's answer to one plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decision {
    /// The plan's id.
    pub plan: String,
    /// The digest that the person was shown. If the plan's is another, nothing is decided.
    pub digest: Option<String>,
    /// The answer.
    pub verdict: Verdict,
    /// Why. A high-risk or irreversible plan cannot be approved without one.
    pub reason: Option<String>,
}

impl Decision {
    /// Trims the reason, and refuses one that is too long.
    pub(crate) fn checked(self) -> Result<Self> {
        let reason = self.reason.map(|reason| reason.trim().to_owned()).filter(|reason| !reason.is_empty());
        if reason.as_ref().is_some_and(|reason| reason.len() > MAX_REASON) {
            return Err(Error::new(format!("the reason is longer than {MAX_REASON} bytes")).help("shorten it"));
        }
        Ok(Self { reason, ..self })
    }
}

/// Records an approver's decision, and returns the plan as it then stands.
///
/// A refusal is the inner error, so that the transaction still commits its record and any expiry that it saw.
pub fn decide(tx: &Tx, by: &Principal, decision: Decision) -> Result<Result<Plan>> {
    let mut plan = tx.plan(&decision.plan)?;
    if let Err(refusal) = check(&plan, by, &decision) {
        let detail = json!({ "decision": decision.verdict, "on": plan.id, "reason": refusal.message });
        tx.record(&Record::new("refused", &by.name, detail).about(&plan.proposal.tool, None))?;
        return Ok(Err(refusal));
    }
    match (decision.verdict, decision.reason) {
        (Verdict::Approve, reason) => vote(tx, &mut plan, by, reason)?,
        (Verdict::Deny, Some(why)) => tx.end(&mut plan, Event::Deny, &by.name, format!("{} said: {why}", by.name))?,
        (Verdict::Deny, None) => tx.end(&mut plan, Event::Deny, &by.name, format!("{} gave no reason", by.name))?,
    }
    Ok(Ok(plan))
}

fn check(plan: &Plan, by: &Principal, decision: &Decision) -> Result<()> {
    let (id, state, progress) = (&plan.id, plan.state(), &plan.progress);
    if decision.digest.as_ref().is_some_and(|shown| *shown != plan.proposal.digest) {
        return Err(Error::new(format!("plan `{id}` is not the one that was shown")).help("look at it again"));
    }
    match (state, decision.verdict) {
        (State::AwaitingApproval, Verdict::Approve) => {}
        (_, Verdict::Deny) if state.is_pending() => return Ok(()),
        (State::Planned, _) => {
            return Err(Error::new(format!("plan `{id}` is only planned: its caller has not asked for approval"))
                .help("wait until the caller confirms it"));
        }
        _ => {
            let why = progress.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
            return Err(Error::new(format!("plan `{id}` is {state}{why}"))
                .help("there is nothing to decide; the caller can make a new plan"));
        }
    }
    // An identity provider can give one subject another name.
    let caller = if by.id == plan.proposal.caller_id { &by.name } else { &plan.proposal.caller };
    progress
        .requirement
        .accepts(&by.as_approver(), caller)
        .map_err(|why| Error::new(why).of(ErrorKind::Forbidden).help("someone else must approve it"))?;
    if progress.votes.iter().any(|vote| vote.by.id == by.id || vote.by.name == by.name) {
        return Err(Error::new(format!("`{}` has already approved plan `{id}`", by.name)).help("someone else must too"));
    }
    if progress.requirement.reason && decision.reason.is_none() {
        return Err(Error::new(format!(
            "plan `{id}` is high-risk or irreversible, so approving it takes a written reason"
        ))
        .help("give one; on the command line, with --reason"));
    }
    Ok(())
}

fn vote(tx: &Tx, plan: &mut Plan, by: &Principal, reason: Option<String>) -> Result<()> {
    let mut votes = Vec::new();
    for vote in std::mem::take(&mut plan.progress.votes) {
        if tx.is_active(&vote.by.id)? {
            votes.push(vote);
        }
    }
    let detail = json!({ "reason": reason, "digest": plan.proposal.digest });
    votes.push(Vote { by: by.as_approver(), at: tx.now, reason });
    let approvers: Vec<_> = votes.iter().map(|vote| vote.by.name.clone()).collect();
    plan.progress.votes = votes;
    tx.save(plan, "vote", &by.name, detail)?;
    if approvers.len() >= plan.progress.requirement.approvals {
        tx.advance(
            plan,
            Event::Approve(plan.progress.requirement.redeem),
            &by.name,
            json!({ "approvers": approvers }),
        )?;
    }
    Ok(())
}

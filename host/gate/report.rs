//! Plans, as callers and approvers are shown them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::brevity::Detail;
use crate::clock::Timestamp;
use crate::plan::{Change, Delivery, Effect, Evidence, Finding, Plan, Risk, State};

/// What a write will do.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanReport {
    /// The name by which it is approved, cancelled and undone.
    pub id: String,
    /// Covers all that an approval is bound to.
    pub digest: String,
    /// One line from the plugin.
    pub summary: String,
    pub(crate) risk: Risk,
    pub(crate) reversible: bool,
    #[serde(default)]
    pub(crate) evidence: Evidence,
    pub(crate) changes: Vec<Change>,
    pub(crate) effects: Vec<EffectReport>,
    pub(crate) notes: Vec<String>,
    /// Earlier plans on the same resources that may or may not have taken effect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) unknown_outcomes: Vec<String>,
    /// When its present state lapses, or when it ended.
    pub expires_at: Timestamp,
    /// How much of it an answer holds.
    #[serde(skip)]
    pub(crate) detail: Detail,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct EffectReport {
    #[serde(flatten)]
    pub effect: Effect,
    /// Known once the plan has run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Delivery>,
}

/// A plan's progress toward approval.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approval {
    /// How many people must approve.
    pub needed: usize,
    /// How many have.
    pub given: usize,
    /// Where they decide, if a console is up. It carries no authority.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

/// All that an approver is told about a plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PlanDetails {
    /// What it will do.
    #[serde(flatten)]
    pub plan: PlanReport,
    /// Where it stands.
    pub status: State,
    /// Who asks.
    pub caller: String,
    /// The tool that will run.
    pub tool: String,
    pub(crate) arguments: Value,
    /// The agent's own words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) why: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) undoes: Option<String>,
    pub(crate) approval: Approval,
    pub(crate) needs_reason: bool,
    /// The rules that apply to it.
    pub(crate) rules: Vec<String>,
    /// The only people who may approve it.
    pub(crate) approvers: Option<BTreeSet<String>>,
    pub(crate) grant: Option<String>,
    /// When it came to its present state.
    pub(crate) since: Timestamp,
    pub(crate) votes: Vec<VoteReport>,
    /// Why it ended as it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) finding: Option<Finding>,
    pub(crate) changed: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) output: Option<Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct VoteReport {
    pub by: String,
    pub at: Timestamp,
    pub reason: Option<String>,
}

impl PlanReport {
    pub(super) fn of(plan: &Plan) -> Self {
        let preview = plan.proposal.preview.clone();
        let status = |position| plan.progress.outcome.as_ref()?.effects.get(position).copied();
        let effects = preview.effects.into_iter().enumerate();
        Self {
            id: plan.id.clone(),
            digest: plan.proposal.digest.clone(),
            summary: preview.summary,
            risk: preview.risk,
            reversible: preview.reversible,
            evidence: preview.evidence,
            changes: preview.changes,
            effects: effects.map(|(position, effect)| EffectReport { effect, status: status(position) }).collect(),
            notes: preview.notes,
            unknown_outcomes: plan.progress.unknown_outcomes.clone(),
            expires_at: plan.stage.until,
            detail: Detail::Whole,
        }
    }
}

/// What callers and approvers are told of the unknown outcomes on a plan's resources.
pub(crate) fn unknown_outcomes_warning(plans: &[String]) -> Option<String> {
    let noun = if plans.len() == 1 { "plan" } else { "plans" };
    (!plans.is_empty()).then(|| {
        let plans = plans.join(", ");
        format!("the outcome of the earlier {noun} {plans} on the same resources is unknown, so a person must approve")
    })
}

impl Approval {
    pub(super) fn of(plan: &Plan) -> Self {
        Self {
            needed: if plan.progress.grant.is_some() { 0 } else { plan.progress.requirement.approvals },
            given: plan.progress.votes.len(),
            url: None,
        }
    }
}

impl PlanDetails {
    pub(crate) fn of(plan: &Plan) -> Self {
        let (proposal, progress) = (&plan.proposal, &plan.progress);
        let votes = progress.votes.iter().cloned();
        Self {
            plan: PlanReport::of(plan),
            status: plan.state(),
            caller: proposal.caller.clone(),
            tool: proposal.tool.clone(),
            arguments: proposal.arguments.clone(),
            why: progress.why.clone(),
            undoes: proposal.undoes.clone(),
            approval: Approval::of(plan),
            needs_reason: progress.requirement.reason,
            rules: progress.requirement.rules.clone(),
            approvers: progress.requirement.approvers.clone(),
            grant: progress.grant.clone(),
            since: plan.stage.since,
            votes: votes.map(|vote| VoteReport { by: vote.by.name, at: vote.at, reason: vote.reason }).collect(),
            reason: progress.reason.clone(),
            finding: progress.finding.clone(),
            changed: plan.changed(),
            output: progress.outcome.as_ref().and_then(|outcome| outcome.output.clone()),
        }
    }
}

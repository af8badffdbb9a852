//! What would happen to a call, and why. It previews, and stores and sends nothing.

use serde::{Deserialize, Serialize};

use super::Admin;
use super::users::caller_named;
use crate::catalog::Action;
use crate::error::Result;
use crate::gate::checks::{PINNED, READ_ONLY, covering_grant, is_read_only, missing_approvers};
use crate::gate::{Answer, Write, no_such_tool, unknown_outcomes_warning};
use crate::plan::{Progress, Requirement};
use crate::sandbox::Previewed;
use crate::text::span;

#[derive(Debug, Serialize, Deserialize)]
pub struct Explanation {
    /// `allowed`, `needs_approval`, `noop`, `invalid`, `refused` or `failed`.
    pub outcome: String,
    pub approvals: usize,
    pub rules: Vec<String>,
    pub reasons: Vec<String>,
}

impl Explanation {
    fn new(outcome: &str, reason: impl Into<String>) -> Self {
        Self { outcome: outcome.into(), approvals: 0, rules: Vec::new(), reasons: vec![reason.into()] }
    }

    fn of(requirement: &Requirement) -> Self {
        let Requirement { approvals, approvers, barred, rules, plan, approval, redeem, reason } = requirement.clone();
        let [plan, approval, redeem] = [plan, approval, redeem].map(span);
        let reasons = [
            Some(requirement.demand()),
            reason.then(|| "it is high-risk or irreversible, so it takes at least one approval, with a reason".into()),
            approvers.map(|named| format!("only these people may approve: {}", Vec::from_iter(named).join(", "))),
            barred.owner.map(|owner| format!("`{owner}` owns the caller, and so may not approve")),
            Some(format!("there is {plan} to confirm it, {approval} to decide, and {redeem} to run it")),
        ];
        let outcome = if approvals == 0 { "allowed" } else { "needs_approval" };
        Self { outcome: outcome.into(), approvals, rules, reasons: reasons.into_iter().flatten().collect() }
    }

    fn with_outcome(mut self, outcome: &str, reason: impl Into<String>) -> Self {
        self.reasons.insert(0, reason.into());
        Self { outcome: outcome.into(), ..self }
    }
}

impl Admin {
    pub(crate) async fn explain(&self, caller: &str, tool: &str, arguments: &str) -> Result<Explanation> {
        let (loaded, name) = (self.loaded()?, caller.to_owned());
        let caller = self.store.read({
            let loaded = loaded.clone();
            move |view| caller_named(view, &loaded.config.policy, &name)
        });
        let caller = caller.await?;
        let tool = loaded.catalog.tools.get(tool).ok_or_else(|| no_such_tool(&loaded, &caller, tool))?;
        if let Err(denial) = loaded.config.policy.admit(&tool.name, &caller) {
            return Ok(Explanation::new("refused", denial));
        }
        let arguments = match tool.parse(arguments) {
            Ok(arguments) => arguments,
            Err(mistake) => return Ok(Explanation::new("invalid", mistake)),
        };
        let write = match tool.action {
            Action::Write(..) => Write::new(&loaded, &caller, tool, arguments, None),
            Action::Undo => {
                Write::undoing(
                    &self.store,
                    &loaded,
                    &caller,
                    arguments.shown["plan_id"].as_str().unwrap_or_default(),
                    false,
                )
                .await
            }
            _ => return Ok(Explanation::new("allowed", "it writes to no target, and no rule denies it")),
        };
        let explanation = match write {
            Ok(write) => self.explain_write(write).await?,
            Err(stop) => Explanation::new(stop.status.name(), stop.message),
        };
        let why = if loaded.config.read_only { PINNED } else { READ_ONLY };
        Ok(if is_read_only(&self.store, &loaded).await? {
            explanation.with_outcome("refused", why)
        } else {
            explanation
        })
    }

    async fn explain_write(&self, write: Write) -> Result<Explanation> {
        let proposal = match write.preview().await {
            Ok((_, Previewed::Plan(preview))) => write.propose(preview),
            Ok((_, Previewed::NoOp { message, .. })) => return Ok(Explanation::new("noop", message)),
            Ok((_, Previewed::Refusal(why))) => {
                return Ok(Explanation::new("refused", format!("a guard trips: {why}")));
            }
            Err(fault) => {
                let answer = Answer::from(fault);
                return Ok(Explanation::new(answer.status.name(), answer.message));
            }
        };
        let requirement = match write.policy().require(&proposal, &write.caller) {
            Ok(requirement) => requirement,
            Err(denial) => return Ok(Explanation::new("refused", denial)),
        };
        let explained = self.store.read(move |view| {
            let progress = Progress::new(requirement, view.unknown_outcomes_on(&proposal)?);
            let (mut explanation, preview) = (Explanation::of(&progress.requirement), &proposal.preview);
            if let Some(warning) = unknown_outcomes_warning(&progress.unknown_outcomes) {
                explanation.reasons.insert(0, warning);
            }
            let resources = preview.resources().collect::<Vec<_>>().join(", ");
            explanation.reasons.push(format!("the plan is {} risk, and touches {resources}", preview.risk));
            if let Some(refusal) = missing_approvers(view, write.policy(), &progress.requirement, &proposal.caller)? {
                return Ok(explanation.with_outcome("refused", refusal));
            }
            Ok(match covering_grant(view, &proposal, &progress)? {
                Some(grant) => explanation
                    .with_outcome("allowed", format!("the grant `{}` from `{}` covers it", grant.id, grant.by.name)),
                None => explanation,
            })
        });
        explained.await
    }
}

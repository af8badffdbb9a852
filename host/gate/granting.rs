//! Giving, listing and revoking standing grants. They are spent in `attempt`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::explaining::caller_named;
use super::reloading::MOVED;
use super::{Admin, Gate, Setup};
use crate::catalog::{Action, nearest};
use crate::clock::Timestamp;
use crate::contract::Risk;
use crate::crypto;
use crate::error::{Context, Error, Result};
use crate::plan::{Plan, Progress, Proposal, State};
use crate::policy::{Grant, Pattern, Principal, Role};
use crate::store::View;

const MAX_SPAN: Duration = Duration::from_hours(30 * 24);
const MAX_USES: usize = 1_000_000;
const MAX_RESOURCES: usize = 1000;
const APPROVE_NEXT: &str = "decide the next plan when it comes";

/// What an admin asks to pre-approve.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GrantTerms {
    pub caller: String,
    pub tool: String,
    /// Globs.
    pub resources: Vec<String>,
    pub span: Duration,
    pub uses: usize,
}

/// A live grant, as people are shown it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GrantReport {
    pub id: String,
    pub caller: String,
    pub tool: String,
    pub resources: Vec<String>,
    /// The only arguments that it covers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    pub by: String,
    pub expires_at: Timestamp,
    pub uses_left: usize,
}

impl From<Grant> for GrantReport {
    fn from(Grant { id, caller, tool, resources, arguments, by, expires_at, uses_left, .. }: Grant) -> Self {
        Self { id, caller, tool, resources, arguments, by: by.name, expires_at, uses_left }
    }
}

impl Gate {
    pub(crate) async fn add_grant(&self, by: &Principal, terms: GrantTerms) -> Result<GrantReport> {
        by.must_be(Role::Admin)?;
        terms.check()?;
        let (setup, GrantTerms { caller, tool, resources, span, uses }) = (self.setup(), terms);
        let binding = match setup.catalog.tools.get(&tool).map(|tool| &tool.action) {
            Some(Action::Write(_, traits)) if traits.risk == Risk::High || !traits.reversible => {
                return Err(Error::new(format!("`{tool}` is high-risk or irreversible, so no grant can cover it"))
                    .help("approve each of its plans"));
            }
            Some(Action::Write(export, _)) => export.instance.binding.clone(),
            _ => {
                let writes = setup.catalog.tools.iter().filter(|(_, tool)| matches!(tool.action, Action::Write(..)));
                return Err(
                    Error::new(format!("there is no write tool `{tool}`")).help(nearest(&tool, writes.map(|it| it.0)))
                );
            }
        };
        let added = self.admin.act(by, Role::Admin, move |tx, by| {
            let agent = caller_named(tx, &setup.config.policy, &caller)?;
            setup.config.policy.admit(&tool, &agent).map_err(|denial| void(&denial))?;
            let (id, by, since, expires_at) = (crypto::random::<8>(), by.clone(), tx.now, tx.now + span);
            let grant =
                Grant { id, caller, tool, resources, arguments: None, binding, by, since, expires_at, uses_left: uses };
            tx.add_grant(&grant).map(|()| grant.into())
        });
        added.await
    }

    /// Grants the caller of a plan that a person approved that same call again. A plan gives one such grant.
    pub(crate) async fn allow_again(
        &self,
        by: &Principal,
        id: &str,
        span: Duration,
        uses: usize,
    ) -> Result<GrantReport> {
        let (setup, id) = (self.setup(), id.to_owned());
        let granted = self.admin.act(by, Role::Admin, move |tx, by| {
            let mut plan = tx.plan(&id)?;
            if let Some(earlier) = &plan.progress.allowed_again {
                let ended =
                    || Error::new("this plan was allowed again once, and that grant has ended").help(APPROVE_NEXT);
                return Ok(tx.grant(earlier)?.filter(|grant| !grant.has_lapsed(tx.now)).ok_or_else(ended)?.into());
            }
            check_repeatable(tx, &setup, &plan, by)?;
            let Proposal { caller, tool, arguments, binding, preview, .. } = &*plan.proposal;
            let grant = Grant {
                id: crypto::random::<8>(),
                caller: caller.clone(),
                tool: tool.clone(),
                resources: preview.resources().map(Pattern::literal).collect(),
                arguments: Some(arguments.clone()),
                binding: binding.clone(),
                by: by.clone(),
                since: tx.now,
                expires_at: tx.now + span,
                uses_left: uses,
            };
            plan.progress.allowed_again = Some(grant.id.clone());
            tx.save(&plan, "allowed_again", &by.name, json!({ "grant": grant.id }))?;
            tx.add_grant(&grant).map(|()| grant.into())
        });
        granted.await
    }
}

fn void(why: &str) -> Error {
    Error::new(format!("the grant would cover nothing: {why}")).help("change the rules first")
}

/// Refuses a grant that would cover something other than what was approved, or nothing.
fn check_repeatable(view: &View, setup: &Setup, plan: &Plan, by: &Principal) -> Result<()> {
    let (Plan { id, proposal, progress, .. }, policy) = (plan, &setup.config.policy);
    let refuse = |why: &str| Err(Error::new(format!("plan `{id}` cannot be allowed again: {why}")).help(APPROVE_NEXT));
    let caller = match caller_named(view, policy, &proposal.caller)? {
        outsider if outsider.issuer().is_some() => Principal::outside_agent(&proposal.caller_id, &proposal.caller),
        caller => caller,
    };
    if !matches!(plan.state(), State::Approved | State::Running | State::Executed) {
        return refuse(&format!("it is {}", plan.state()));
    } else if progress.votes.is_empty() {
        return refuse("no person approved it");
    } else if caller.id != proposal.caller_id || !view.in_standing(&caller)? {
        return refuse("its caller was removed");
    } else if setup.catalog.tools.get(&proposal.tool).is_none_or(
        |tool| !matches!(&tool.action, Action::Write(export, _) if export.instance.binding == proposal.binding),
    ) {
        return refuse(MOVED);
    }
    let requirement = policy.require(proposal, &caller).map_err(|denial| void(&denial))?;
    requirement.accepts(by, &caller.name).map_err(|why| void(&why))?;
    match requirement.is_met_by_grant_from(by, &caller.name) {
        true => Ok(()),
        false if requirement.reason => refuse("it is high-risk or irreversible"),
        false => Err(void(&requirement.demand())),
    }
}

impl Admin {
    /// The live grants, soonest to end first.
    pub(crate) async fn grants(&self) -> Result<Vec<GrantReport>> {
        let live = |view: &View| {
            Ok(view.grants()?.into_iter().filter(|it| !it.has_lapsed(view.now)).map(Into::into).collect())
        };
        self.store.read(live).await
    }

    pub(crate) async fn revoke_grant(&self, by: &Principal, id: &str) -> Result<()> {
        let id = id.to_owned();
        let revoked = self.act(by, Role::Admin, move |tx, by| {
            let absent = || Error::new(format!("there is no live grant `{id}`")).help("`pawl grant list` shows them");
            tx.end_grant(&tx.grant(&id)?.ok_or_else(absent)?, &by.name, "it was revoked")
        });
        revoked.await
    }
}

impl GrantTerms {
    fn check(&self) -> Result<()> {
        if self.span.is_zero() || self.span > MAX_SPAN || !(1..=MAX_USES).contains(&self.uses) {
            return Err(Error::new(format!("a grant lasts at most 30 days, and has 1 to {MAX_USES} uses"))
                .help("for something lasting, write a rule"));
        } else if !(1..=MAX_RESOURCES).contains(&self.resources.len()) {
            return Err(Error::new(format!("a grant has 1 to {MAX_RESOURCES} resource patterns")).help("use a glob"));
        }
        self.resources
            .iter()
            .try_for_each(|glob| Pattern::try_from(glob.clone()).map(drop).context("a resource is not a glob"))
    }
}

/// Of the grants that would let a plan run unasked, the one that ends soonest.
pub(super) fn covering(view: &View, proposal: &Proposal, progress: &Progress) -> Result<Option<Grant>> {
    let Progress { requirement, unknown_outcomes, .. } = progress;
    if !unknown_outcomes.is_empty() {
        return Ok(None);
    }
    for grant in view.grants_to(&proposal.caller, &proposal.tool)? {
        if !grant.has_lapsed(view.now)
            && requirement.is_met_by_grant_from(&grant.by, &proposal.caller)
            && grant.covers(proposal)
            && view.in_standing(&grant.by)?
        {
            return Ok(Some(grant));
        }
    }
    Ok(None)
}

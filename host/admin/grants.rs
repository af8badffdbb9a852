//! Giving, listing and revoking standing grants. They are spent in `gate/claim.rs`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Admin;
use super::users::caller_named;
use crate::catalog::{Action, LoadedConfig, nearest};
use crate::clock::Timestamp;
use crate::crypto;
use crate::error::{Error, Result};
use crate::gate::BINDING_CHANGED;
use crate::plan::{Plan, Proposal, State};
use crate::policy::{Grant, Pattern, Principal, Role};
use crate::store::View;
use anyhow::Context;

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

impl Admin {
    pub(crate) async fn add_grant(&self, by: &Principal, terms: GrantTerms) -> Result<GrantReport> {
        by.must_be(Role::Admin)?;
        terms.check()?;
        let (loaded, GrantTerms { caller, tool, resources, span, uses }) = (self.loaded()?, terms);
        let binding = match loaded.catalog.tools.get(&tool).map(|tool| (tool, &tool.action)) {
            Some((found, _)) if found.always_needs_reason() => {
                return Err(Error::new(format!("`{tool}` is high-risk or irreversible, so no grant can cover it"))
                    .help("approve each of its plans"));
            }
            Some((_, Action::Write(export, _))) => export.instance.binding.clone(),
            _ => {
                let writes = loaded.catalog.tools.iter().filter(|(_, tool)| matches!(tool.action, Action::Write(..)));
                return Err(
                    Error::new(format!("there is no write tool `{tool}`")).help(nearest(&tool, writes.map(|it| it.0)))
                );
            }
        };
        let added = self.write_as(by, Role::Admin, move |tx, by| {
            let agent = caller_named(tx, &loaded.config.policy, &caller)?;
            loaded.config.policy.admit(&tool, &agent).map_err(|denial| covers_nothing(&denial))?;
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
        let (loaded, id) = (self.loaded()?, id.to_owned());
        let granted = self.write_as(by, Role::Admin, move |tx, by| {
            let mut plan = tx.plan(&id)?;
            if let Some(earlier) = &plan.progress.allowed_again {
                let ended =
                    || Error::new("this plan was allowed again once, and that grant has ended").help(APPROVE_NEXT);
                return Ok(tx.grant(earlier)?.filter(|grant| !grant.has_lapsed(tx.now)).ok_or_else(ended)?.into());
            }
            check_repeatable(tx, &loaded, &plan, by)?;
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

    /// The live grants, soonest to end first.
    pub(crate) async fn grants(&self) -> Result<Vec<GrantReport>> {
        let live = |view: &View| {
            Ok(view.grants()?.into_iter().filter(|it| !it.has_lapsed(view.now)).map(Into::into).collect())
        };
        self.store.read(live).await
    }

    pub(crate) async fn revoke_grant(&self, by: &Principal, id: &str) -> Result<()> {
        let id = id.to_owned();
        let revoked = self.write_as(by, Role::Admin, move |tx, by| {
            let absent = || Error::new(format!("there is no live grant `{id}`")).help("`pawl grant list` shows them");
            tx.end_grant(&tx.grant(&id)?.ok_or_else(absent)?, &by.name, "it was revoked")
        });
        revoked.await
    }
}

fn covers_nothing(why: &str) -> Error {
    Error::new(format!("the grant would cover nothing: {why}")).help("change the rules first")
}

/// Refuses to make a grant that would cover something other than what was approved, or would cover nothing.
fn check_repeatable(view: &View, loaded: &LoadedConfig, plan: &Plan, by: &Principal) -> Result<()> {
    let (Plan { id, proposal, progress, .. }, policy) = (plan, &loaded.config.policy);
    let refuse = |why: &str| Err(Error::new(format!("plan `{id}` cannot be allowed again: {why}")).help(APPROVE_NEXT));
    let caller = match caller_named(view, policy, &proposal.caller)? {
        agent if agent.issuer().is_some() => Principal::oidc_agent(&proposal.caller_id, &proposal.caller),
        caller => caller,
    };
    if !matches!(plan.state(), State::Approved | State::Running | State::Executed) {
        return refuse(&format!("it is {}", plan.state()));
    } else if progress.votes.is_empty() {
        return refuse("no person approved it");
    } else if caller.id != proposal.caller_id || !view.is_active(&caller.id)? {
        return refuse("its caller was removed");
    } else if !loaded.has_binding(&proposal.tool, &proposal.binding) {
        return refuse(BINDING_CHANGED);
    }
    let requirement = policy.require(proposal, &caller).map_err(|denial| covers_nothing(&denial))?;
    requirement.accepts(&by.as_approver(), &caller.name).map_err(|why| covers_nothing(&why))?;
    match requirement.is_met_by_grant_from(&by.as_approver(), &caller.name) {
        true => Ok(()),
        false if requirement.reason => refuse("it is high-risk or irreversible"),
        false => Err(covers_nothing(&requirement.demand())),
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
        for glob in &self.resources {
            Pattern::try_from(glob.clone()).context("a resource is not a glob")?;
        }
        Ok(())
    }
}

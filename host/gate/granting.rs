//! Giving, listing and revoking standing grants. They are spent in `attempt`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Admin, Gate};
use crate::catalog::{Action, nearest};
use crate::clock::Timestamp;
use crate::contract::Risk;
use crate::crypto;
use crate::error::{Context, Error, Result};
use crate::plan::Proposal;
use crate::policy::{Grant, Pattern, Principal, Requirement, Role};
use crate::store::View;

const MAX_SPAN: Duration = Duration::from_hours(30 * 24);
const MAX_USES: usize = 1_000_000;
const MAX_RESOURCES: usize = 1000;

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
    pub by: String,
    pub expires_at: Timestamp,
    pub uses_left: usize,
}

impl From<Grant> for GrantReport {
    fn from(Grant { id, caller, tool, resources, by, expires_at, uses_left, .. }: Grant) -> Self {
        Self { id, caller, tool, resources, by: by.name, expires_at, uses_left }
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
            super::explaining::caller_named(tx, &setup.config.policy, &caller)?;
            let (id, by, since, expires_at) = (crypto::random::<8>(), by.clone(), tx.now, tx.now + span);
            let grant = Grant { id, caller, tool, resources, binding, by, since, expires_at, uses_left: uses };
            tx.add_grant(&grant).map(|()| grant.into())
        });
        added.await
    }

    /// Grants a plan's caller its tool on exactly its resources.
    pub(crate) async fn allow_again(
        &self,
        by: &Principal,
        plan: &str,
        span: Duration,
        uses: usize,
    ) -> Result<GrantReport> {
        let super::Dossier { caller, tool, plan, .. } = self.admin.dossier(plan).await?;
        let resources = plan.changes.iter().map(|change| Pattern::literal(&change.resource)).collect();
        self.add_grant(by, GrantTerms { caller, tool, resources, span, uses }).await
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
pub(super) fn covering(view: &View, proposal: &Proposal, requirement: &Requirement) -> Result<Option<Grant>> {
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

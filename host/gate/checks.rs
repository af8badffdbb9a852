//! The checks that planning, claiming and `pawl policy explain` share.

use crate::catalog::LoadedConfig;
use crate::error::Result;
use crate::plan::{Approver, Progress, Proposal, Requirement};
use crate::policy::{Grant, Policy, Principal, Role};
use crate::store::{Store, View};

pub const REMOVED: &str = "the caller is no longer a user";
pub const READ_ONLY: &str =
    "Pawl is in read-only mode, so no write can be planned or run until an admin runs `pawl read-only off`";

pub const PINNED: &str = "Pawl is in read-only mode, pinned by `read_only` in pawl.toml or by --read-only, so no write can be planned or run here";

/// Whether the store or this process's configuration has writes off.
pub async fn is_read_only(store: &Store, loaded: &LoadedConfig) -> Result<bool> {
    Ok(loaded.config.read_only || store.read(|view| view.read_only()).await?)
}

/// Why this caller may not write at all, if it may not.
pub fn write_refusal(view: &View, caller: &Principal) -> Result<Option<String>> {
    Ok(if view.read_only()? { Some(READ_ONLY.into()) } else { (!view.is_active(&caller.id)?).then(|| REMOVED.into()) })
}

/// The refusal to give if too few people exist who could approve.
pub fn missing_approvers(
    view: &View,
    policy: &Policy,
    requirement: &Requirement,
    caller: &str,
) -> Result<Option<String>> {
    let people: Vec<Approver> = match (&requirement.approvers, policy.has_oidc) {
        _ if requirement.approvals == 0 => return Ok(None),
        (_, false) => view.approvers()?.iter().map(Principal::as_approver).collect(),
        // People from the identity provider are not known until they sign in, so any named approver is counted.
        (Some(named), true) => {
            named.iter().map(|name| Principal::from_oidc("", name, name, Role::Approver).as_approver()).collect()
        }
        (None, true) => return Ok(None),
    };
    let able = people.iter().filter(|person| requirement.accepts(person, caller).is_ok()).count();
    let short = || {
        format!(
            "{}, and only {able} could approve; an admin can add approvers with `pawl user add`",
            requirement.demand()
        )
    };
    Ok((able < requirement.approvals).then(short))
}

/// Of the grants that would let a plan run without asking for approval, the one that ends soonest.
pub fn covering_grant(view: &View, proposal: &Proposal, progress: &Progress) -> Result<Option<Grant>> {
    let Progress { requirement, unknown_outcomes, .. } = progress;
    if !unknown_outcomes.is_empty() {
        return Ok(None);
    }
    for grant in view.grants_to(&proposal.caller, &proposal.tool)? {
        if !grant.has_lapsed(view.now)
            && requirement.is_met_by_grant_from(&grant.by.as_approver(), &proposal.caller)
            && grant.covers(proposal)
            && view.is_active(&grant.by.id)?
        {
            return Ok(Some(grant));
        }
    }
    Ok(None)
}

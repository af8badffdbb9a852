//! The requests that an approver or admin can make, as data. The command line builds the same request whether it runs
//! it on a local home or sends it to `--server`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Admin, GrantTerms};
use crate::error::Result;
use crate::gate::Decision;
use crate::json::to_value;
use crate::policy::{Principal, Role};
use crate::store::{AuditFilter, Head};

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
pub enum AdminRequest {
    Inbox,
    Plan { id: String },
    CompletePlanId { prefix: String },
    Decide { decision: Decision },
    Mode,
    StopWrites,
    AllowWrites,
    Users,
    AddUser { name: String, role: Role, owner: Option<String> },
    RemoveUser { name: String },
    Grants,
    AddGrant { terms: GrantTerms },
    RevokeGrant { id: String },
    Explain { caller: String, tool: String, arguments: String },
    Records { after: i64, filter: AuditFilter },
    Head,
    Base,
    Prunable { age: Duration },
    Prune { through: Head },
    UnknownOutcomes { limit: usize },
    Recheck { id: String },
    Resolve { id: String, finding: String },
    Verify { head: Option<String> },
    AddSignInCode,
    HasSignInCode { code: String },
    RemoveSignInCode { code: String },
}

/// Whether read-only mode is on.
#[derive(Serialize, Deserialize)]
pub struct Mode {
    pub stored: bool,
    /// Whether the answering server's configuration keeps writes off, whatever the store says.
    pub pinned: bool,
}

impl AdminRequest {
    /// Whether it needs a user's token even from someone who can open the home.
    pub fn needs_token(&self) -> bool {
        use AdminRequest::*;
        matches!(
            self,
            Decide { .. }
                | AllowWrites
                | Users
                | AddUser { .. }
                | RemoveUser { .. }
                | AddGrant { .. }
                | RevokeGrant { .. }
                | Prunable { .. }
                | Prune { .. }
                | Recheck { .. }
                | Resolve { .. }
                | AddSignInCode
        )
    }

    /// Whether it needs the configuration and the plugins, and not just the store.
    pub fn needs_config(&self) -> bool {
        matches!(self, Self::AddGrant { .. } | Self::Explain { .. } | Self::Prunable { .. } | Self::Recheck { .. })
    }

    /// `by` is `local` for someone who has the home and gave no token.
    pub async fn run(self, admin: &Admin, by: &Principal) -> Result<Value> {
        if !by.is_local() && !matches!(self, Self::StopWrites) {
            // Explaining reads from a target on behalf of another caller, so it needs an admin.
            by.must_be(if self.needs_config() { Role::Admin } else { Role::Approver })?;
        }
        Ok(match self {
            Self::Inbox => to_value(&admin.inbox().await?),
            Self::Plan { id } => to_value(&admin.plan_details(&id).await?),
            Self::CompletePlanId { prefix } => admin.complete_plan_id(prefix).await?.into(),
            Self::Decide { decision } => to_value(&admin.decide(by, decision).await?),
            Self::Mode => to_value(&Mode { stored: admin.is_read_only().await?, pinned: admin.is_pinned() }),
            Self::StopWrites => admin.stop_writes(by).await?.into(),
            Self::AllowWrites => admin.allow_writes(by).await?.into(),
            Self::Users => to_value(&admin.users(by).await?),
            Self::AddUser { name, role, owner } => admin.add_owned_user(by, &name, role, owner).await?.into(),
            Self::RemoveUser { name } => admin.remove_user(by, &name).await?.into(),
            Self::Grants => to_value(&admin.grants().await?),
            Self::AddGrant { terms } => to_value(&admin.add_grant(by, terms).await?),
            Self::RevokeGrant { id } => admin.revoke_grant(by, &id).await?.into(),
            Self::Explain { caller, tool, arguments } => to_value(&admin.explain(&caller, &tool, &arguments).await?),
            Self::Records { after, filter } => to_value(&admin.audit_after(after, filter).await?),
            Self::Head => to_value(&admin.audit_head().await?),
            Self::Base => to_value(&admin.audit_base().await?),
            Self::Prunable { age } => to_value(&admin.prunable_through(age).await?),
            Self::Prune { through } => admin.prune_audit(by, through).await?.into(),
            Self::UnknownOutcomes { limit } => to_value(&admin.unknown_outcomes(limit).await?),
            Self::Recheck { id } => to_value(&admin.recheck(by, &id).await?),
            Self::Resolve { id, finding } => to_value(&admin.record_finding(by, &id, &finding).await?),
            Self::Verify { head } => to_value(&admin.verify_audit(head.as_deref()).await?),
            Self::AddSignInCode => admin.add_sign_in_code(by).await?.into(),
            Self::HasSignInCode { code } => admin.has_sign_in_code(&code).await?.into(),
            Self::RemoveSignInCode { code } => admin.take_sign_in_code(&code).await.map(drop)?.into(),
        })
    }
}

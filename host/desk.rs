//! What an approver or admin can ask for, as data. The command line asks in the same words whether
//! it has the home or only `--server`.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::error::{Error, ErrorKind, Result};
use crate::gate::{Admin, Decision, Gate, GrantTerms};
use crate::json::to_value;
use crate::policy::{Principal, Role};
use crate::store::{AuditFilter, Head};

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
pub enum Errand {
    Inbox,
    Plan { id: String },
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
    Doubts { limit: usize },
    Recheck { id: String },
    Resolve { id: String, finding: String },
    Verify { head: Option<String> },
}

/// Whether read-only mode is on.
#[derive(Serialize, Deserialize)]
pub struct Mode {
    pub stored: bool,
    /// In the server that answers, whatever the store says.
    pub pinned: bool,
}

impl Errand {
    /// Whether someone who can open the home must still say who they are.
    pub fn takes_token(&self) -> bool {
        use Errand::*;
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
        )
    }

    /// Whether it needs the configuration and the plugins, and not just the store.
    pub fn takes_gate(&self) -> bool {
        matches!(self, Self::AddGrant { .. } | Self::Explain { .. } | Self::Prunable { .. } | Self::Recheck { .. })
    }

    /// `by` is `local` for someone who has the home and gave no token.
    pub async fn run(self, admin: &Admin, gate: Option<&Gate>, by: &Principal) -> Result<Value> {
        if !by.is_local() && !matches!(self, Self::StopWrites) {
            // Explaining makes reads in another's name.
            by.must_be(if self.takes_gate() { Role::Admin } else { Role::Approver })?;
        }
        let pinned = gate.is_some_and(|gate| gate.setup().config.read_only);
        let loaded = gate;
        let gate = || gate.ok_or_else(|| Error::new("the plugins are not loaded").of(ErrorKind::Store));
        Ok(match self {
            Self::Inbox => to_value(&admin.inbox().await?),
            Self::Plan { id } => to_value(&admin.dossier(&id).await?),
            Self::Decide { decision } => to_value(&admin.decide(by, decision).await?),
            Self::Mode => to_value(&Mode { stored: admin.is_read_only().await?, pinned }),
            Self::StopWrites => admin.stop_writes(by).await?.into(),
            Self::AllowWrites => match loaded {
                Some(gate) => gate.allow_writes(by).await?.into(),
                None => admin.allow_writes(by).await?.into(),
            },
            Self::Users => to_value(&admin.users(by).await?),
            Self::AddUser { name, role, owner } => admin.add_owned_user(by, &name, role, owner).await?.into(),
            Self::RemoveUser { name } => admin.remove_user(by, &name).await?.into(),
            Self::Grants => to_value(&admin.grants().await?),
            Self::AddGrant { terms } => to_value(&gate()?.add_grant(by, terms).await?),
            Self::RevokeGrant { id } => admin.revoke_grant(by, &id).await?.into(),
            Self::Explain { caller, tool, arguments } => to_value(&gate()?.explain(&caller, &tool, &arguments).await?),
            Self::Records { after, filter } => to_value(&admin.audit_after(after, filter).await?),
            Self::Head => to_value(&admin.audit_head().await?),
            Self::Base => to_value(&admin.audit_base().await?),
            Self::Prunable { age } => to_value(&gate()?.prunable_through(age).await?),
            Self::Prune { through } => admin.prune_audit(by, through).await?.into(),
            Self::Doubts { limit } => to_value(&admin.doubts(limit).await?),
            Self::Recheck { id } => to_value(&gate()?.recheck(by, &id).await?),
            Self::Resolve { id, finding } => to_value(&admin.record_finding(by, &id, &finding).await?),
            Self::Verify { head } => to_value(&admin.verify_audit(head.as_deref()).await?),
        })
    }
}

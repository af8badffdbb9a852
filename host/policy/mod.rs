//! Who may call what, and whose approval it takes. No I/O.

mod pattern;
mod people;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use pattern::Pattern;
pub use people::{HOST, Principal, Role, check_user_name};

use crate::plan::Proposal;

/// How long each step may take.
#[derive(Clone, Copy, Debug)]
pub struct Lifetimes {
    /// Planned → confirmed.
    pub plan: Duration,
    /// Requested → decided.
    pub approval: Duration,
    /// Approved → executed.
    pub redeem: Duration,
    /// How long any call is held.
    pub wait: Duration,
    /// A call's arrival → its claim.
    pub start: Duration,
    /// A silent executor → `unknown`.
    pub lease: Duration,
}

/// The rules in force.
#[derive(Debug)]
pub struct Policy {
    /// The only tools that can be called. Without a list, all can.
    pub allow: Option<Vec<Pattern>>,
    pub lifetimes: Lifetimes,
}

/// What a plan needs before it may run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Requirement {
    pub approvals: usize,
    /// Whether each approval needs a written reason.
    pub reason: bool,
    pub plan: Duration,
    pub approval: Duration,
    pub redeem: Duration,
}

impl Policy {
    /// Whether `tool` may be called at all. The error says what forbids it.
    pub fn admit(&self, tool: &str) -> Result<(), String> {
        match &self.allow {
            Some(allow) if !allow.iter().any(|pattern| pattern.matches(tool)) => {
                Err(format!("`{tool}` is not in the `allow` list"))
            }
            _ => Ok(()),
        }
    }

    /// What a plan needs, or what forbids it.
    pub fn require(&self, proposal: &Proposal) -> Result<Requirement, String> {
        self.admit(&proposal.tool)?;
        Ok(Requirement { reason: proposal.preview.is_grave(), ..self.baseline() })
    }

    /// What a plan needs when nothing says otherwise.
    pub fn baseline(&self) -> Requirement {
        let Lifetimes { plan, approval, redeem, .. } = self.lifetimes;
        Requirement { approvals: 1, reason: false, plan, approval, redeem }
    }
}

impl Requirement {
    /// Whether this person's approval can count toward a plan that `caller` made.
    pub fn accepts(&self, approver: &Principal, caller: &str) -> Result<(), String> {
        if !approver.role.includes(Role::Approver) {
            Err(format!("`{}` is not an approver", approver.name))
        } else if approver.name == caller {
            Err("nobody may approve their own request".into())
        } else {
            Ok(())
        }
    }
}

//! What a plan needs before it may run.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Principal, Role};
use crate::text::count;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Requirement {
    pub approvals: usize,
    /// Whether each approval needs a written reason. No rule or grant waives such a plan's approval.
    pub reason: bool,
    /// The only people whose approval counts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approvers: Option<BTreeSet<String>>,
    /// The caller's owner, if a rule keeps them from approving.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub barred: Option<String>,
    /// The rules that it comes from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
    pub plan: Duration,
    pub approval: Duration,
    pub redeem: Duration,
}

impl Requirement {
    /// Whether this person's approval can count toward a plan that `caller` made.
    pub fn accepts(&self, approver: &Principal, caller: &str) -> Result<(), String> {
        let name = &approver.name;
        if !approver.role.includes(Role::Approver) {
            Err(format!("`{name}` is not an approver"))
        } else if name == caller {
            Err("nobody may approve their own request".into())
        } else if self.barred.as_ref().is_some_and(|owner| owner.eq_ignore_ascii_case(name)) {
            Err(format!("`{name}` owns the caller, and {} needs someone independent", self.source()))
        } else if let Some(named) = self.approvers.as_ref().filter(|named| !named.contains(name)) {
            Err(format!(
                "{} lets only these people approve: {}",
                self.source(),
                Vec::from_iter(named.clone()).join(", ")
            ))
        } else {
            Ok(())
        }
    }

    /// Whether a standing grant from this person is enough. It stands for their one approval, and no more.
    pub fn is_met_by_grant_from(&self, grantor: &Principal, caller: &str) -> bool {
        self.approvals == 1 && !self.reason && self.accepts(grantor, caller).is_ok()
    }

    /// `the default policy needs 1 approval`.
    pub fn demand(&self) -> String {
        format!("{} needs {}", self.source(), count(self.approvals, "approval"))
    }

    fn source(&self) -> String {
        if self.rules.is_empty() { "the default policy".into() } else { self.rules.join(" with ") }
    }
}

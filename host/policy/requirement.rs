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
    #[serde(flatten)]
    pub barred: Barred,
    /// The rules that it comes from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<String>,
    pub plan: Duration,
    pub approval: Duration,
    pub redeem: Duration,
}

/// Who may not approve because of their tie to the caller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Barred {
    /// The caller's owner, if a rule keeps them from approving.
    #[serde(default, rename = "barred", skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// The id of the person whose name the caller bears. They are its owner, and not the caller itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    acts_for: Option<String>,
}

impl Barred {
    pub(super) fn of(caller: &Principal, independent: bool) -> Self {
        Self { owner: caller.owner.clone().filter(|_| independent), acts_for: caller.acts_for().map(Into::into) }
    }

    /// Bars everyone whom either does. Both are for the same caller.
    pub(super) fn or(self, other: Self) -> Self {
        Self { owner: self.owner.or(other.owner), ..self }
    }

    fn includes_as_caller(&self, person: &Principal, caller: &str) -> bool {
        person.name == caller && self.acts_for.is_none()
    }

    /// The id is compared too, because an identity provider can give one person another name.
    fn includes_as_owner(&self, person: &Principal) -> bool {
        let has_owners_id = self.acts_for.as_ref() == Some(&person.id);
        self.owner.as_ref().is_some_and(|owner| has_owners_id || owner.eq_ignore_ascii_case(&person.name))
    }
}

impl Requirement {
    /// Whether this person's approval can count toward a plan that `caller` made.
    pub fn accepts(&self, approver: &Principal, caller: &str) -> Result<(), String> {
        let name = &approver.name;
        if !approver.role.includes(Role::Approver) {
            Err(format!("`{name}` is not an approver"))
        } else if self.barred.includes_as_caller(approver, caller) {
            Err("nobody may approve their own request".into())
        } else if self.barred.includes_as_owner(approver) {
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_requirement_that_names_only_its_barred_owner_decodes_and_bars_them_and_the_caller() {
        let span = json!({"secs": 60, "nanos": 0});
        let stored =
            json!({"approvals": 1, "reason": false, "barred": "ana", "plan": span, "approval": span, "redeem": span});
        let requirement: Requirement = serde_json::from_str(&stored.to_string()).unwrap();
        let accepts = |name| requirement.accepts(&Principal::outsider("", name, name, Role::Approver), "bot").is_ok();
        assert_eq!(["ana", "bot", "ben"].map(accepts), [false, false, true]);
        assert_eq!(json!(requirement), stored);
    }
}

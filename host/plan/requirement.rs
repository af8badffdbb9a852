//! What a plan needs before it may run.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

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
    /// For an agent made from a person's JWT, that person's id. They count as its owner, and not as the caller.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acts_for: Option<String>,
}

/// A person who approves, as a plan records them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Approver {
    pub id: String,
    pub name: String,
}

impl Barred {
    /// Bars everyone whom either of the two bars. Both are for the same caller.
    pub fn or(self, other: Self) -> Self {
        Self { owner: self.owner.or(other.owner), ..self }
    }

    fn includes_as_caller(&self, person: &Approver, caller: &str) -> bool {
        person.name == caller && self.acts_for.is_none()
    }

    /// The id is compared too, because an identity provider can give one person another name.
    fn includes_as_owner(&self, person: &Approver) -> bool {
        let has_owners_id = self.acts_for.as_ref() == Some(&person.id);
        self.owner.as_ref().is_some_and(|owner| has_owners_id || owner.eq_ignore_ascii_case(&person.name))
    }
}

impl Requirement {
    /// Whether this person's approval can count toward a plan that `caller` made.
    pub fn accepts(&self, approver: &Approver, caller: &str) -> Result<(), String> {
        let name = &approver.name;
        if self.barred.includes_as_caller(approver, caller) {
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

    /// Whether a standing grant from this person is enough. It counts as one approval from them.
    pub fn is_met_by_grant_from(&self, grantor: &Approver, caller: &str) -> bool {
        self.approvals == 1 && !self.reason && self.accepts(grantor, caller).is_ok()
    }

    /// The requirement in words, such as `the default policy needs 1 approval`.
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
        let accepts = |name: &str| requirement.accepts(&Approver { id: name.into(), name: name.into() }, "bot").is_ok();
        assert_eq!(["ana", "bot", "ben"].map(accepts), [false, false, true]);
        assert_eq!(json!(requirement), stored);
    }
}

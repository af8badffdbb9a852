//! One `[[rules]]` table.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Pattern;
use crate::plan::Risk;

/// What a rule matches, and what it then demands. A condition that is left out matches everything.
#[derive(Debug)]
pub struct Rule {
    /// How messages refer to it.
    pub name: String,
    pub tools: Option<Vec<Pattern>>,
    pub callers: Option<Vec<Pattern>>,
    pub resources: Option<Vec<Pattern>>,
    pub risks: Option<Vec<Risk>>,
    pub deny: bool,
    pub approvals: Option<usize>,
    pub approvers: Option<BTreeSet<String>>,
    /// Whether the caller's owner is kept from approving.
    pub independent: bool,
    /// The lifetimes `plan`, `approval` and `redeem`.
    pub lifetimes: [Option<Duration>; 3],
}

pub fn any(patterns: &Option<Vec<Pattern>>, name: &str) -> bool {
    patterns.as_ref().is_none_or(|patterns| patterns.iter().any(|pattern| pattern.matches(name)))
}

impl Rule {
    /// Whether it forbids a call whatever the plan would be. Only such a rule applies to reads.
    pub fn denies_outright(&self) -> bool {
        self.deny && self.resources.is_none() && self.risks.is_none()
    }

    /// The fewest approvals that it accepts, if it sets that. Naming approvers implies at least one approval.
    pub fn least_approvals(&self) -> Option<usize> {
        self.approvals.or((self.approvers.is_some() || self.independent).then_some(1))
    }
}

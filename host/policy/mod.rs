//! Who may call what, and whose approval it takes. No I/O.

mod grant;
mod pattern;
mod people;
mod rule;

use std::collections::HashMap;
use std::time::Duration;

pub use grant::Grant;
pub use pattern::Pattern;
pub use people::{HOST, Principal, Role, check_user_name, is_local, is_reserved, issuer_of};
pub use rule::Rule;
use rule::any;

use crate::plan::{Barred, Proposal, Requirement};

/// How long each step may take.
#[derive(Clone, Copy, Debug)]
pub struct Lifetimes {
    /// Planned → confirmed.
    pub plan: Duration,
    /// Requested → decided.
    pub approval: Duration,
    /// Approved → executed.
    pub redeem: Duration,
    /// The longest that a call waits.
    pub wait: Duration,
    /// A call's arrival → its claim.
    pub start: Duration,
    /// The executor's last renewal → `unknown`.
    pub lease: Duration,
    /// Ended → deleted. Its audit records stay.
    pub retention: Duration,
}

/// The rules in force.
#[derive(Debug)]
pub struct Policy {
    /// The only tools that can be called. Without a list, all can.
    pub allow: Option<Vec<Pattern>>,
    pub lifetimes: Lifetimes,
    pub rules: Vec<Rule>,
    /// The most requests that one caller may have awaiting approval.
    pub open_requests: usize,
    /// Whether OIDC is configured, so that there may be users whom the store does not list.
    pub has_oidc: bool,
    /// The rules that apply to each tool, so that a call evaluates only those.
    pub by_tool: HashMap<String, Vec<usize>>,
    /// For each tool of a server that has `clients`, those clients.
    pub clients: HashMap<String, Vec<String>>,
}

impl Policy {
    /// Indexes the rules that apply to each tool, given its name and whether it writes.
    pub fn index<'a>(&mut self, tools: impl Iterator<Item = (&'a str, bool)>) {
        let bearing = |tool, writes: bool| {
            let bears = |rule: &Rule| (writes || rule.denies_outright()) && any(&rule.tools, tool);
            self.rules.iter().enumerate().filter(|(_, rule)| bears(rule)).map(|(position, _)| position).collect()
        };
        self.by_tool = tools.map(|(tool, writes)| (tool.into(), bearing(tool, writes))).collect();
    }

    fn rules_for<'a>(&'a self, tool: &str, caller: &'a str) -> impl Iterator<Item = &'a Rule> {
        let rules = self.by_tool.get(tool).into_iter().flatten().map(|&position| &self.rules[position]);
        rules.filter(move |rule| any(&rule.callers, caller))
    }

    /// Whether the `allow` list, if there is one, has `tool`.
    pub fn allows(&self, tool: &str) -> bool {
        any(&self.allow, tool)
    }

    /// Whether `tool` is offered to the client through which `caller` calls.
    pub fn reaches(&self, tool: &str, caller: &Principal) -> bool {
        self.clients.get(tool).is_none_or(|clients| caller.is_among(clients))
    }

    /// Whether `caller` may call `tool` at all. The error says what forbids it.
    pub fn admit(&self, tool: &str, caller: &Principal) -> Result<(), String> {
        if !self.reaches(tool, caller) {
            return Err(format!("`{tool}` is only for the clients that its server's `clients` names"));
        }
        self.admits_name(tool, &caller.name)
    }

    pub fn admits_name(&self, tool: &str, caller: &str) -> Result<(), String> {
        if !self.allows(tool) {
            return Err(format!("`{tool}` is not in the `allow` list"));
        }
        match self.rules_for(tool, caller).find(|rule| rule.denies_outright()) {
            Some(rule) => Err(format!("{} denies `{tool}` to `{caller}`", rule.name)),
            None => Ok(()),
        }
    }

    /// What a plan needs, or what forbids it. Each resource is judged by itself and the strictest result applies, so
    /// that a lenient rule for one resource does not cover the others.
    pub fn require(&self, proposal: &Proposal, caller: &Principal) -> Result<Requirement, String> {
        let Proposal { tool, preview, .. } = proposal;
        self.admit(tool, caller)?;
        let at_this_risk = |rule: &&Rule| rule.risks.as_ref().is_none_or(|risks| risks.contains(&preview.risk));
        let candidates: Vec<_> = self.rules_for(tool, &caller.name).filter(at_this_risk).collect();
        let each = preview.resources().map(|resource| {
            let rules: Vec<_> = candidates.iter().copied().filter(|rule| any(&rule.resources, resource)).collect();
            match rules.iter().find(|rule| rule.deny) {
                Some(rule) => Err(format!("{} denies `{tool}` on `{resource}`", rule.name)),
                None => Ok(self.under(&rules, caller)),
            }
        });
        let strictest = each.reduce(|a, b| Ok(stricter(a?, b?))).unwrap_or_else(|| Ok(self.under(&[], caller)))?;
        let reason = preview.needs_reason();
        Ok(Requirement { approvals: strictest.approvals.max(reason.into()), reason, ..strictest })
    }

    /// What these rules together demand. The default applies to whatever none of them sets.
    pub fn under(&self, rules: &[&Rule], caller: &Principal) -> Requirement {
        let lifetime =
            |which: usize, default| rules.iter().filter_map(|rule| rule.lifetimes[which]).min().unwrap_or(default);
        Requirement {
            approvals: rules.iter().filter_map(|rule| rule.least_approvals()).max().unwrap_or(1),
            reason: false,
            approvers: rules.iter().filter_map(|rule| rule.approvers.clone()).reduce(|a, b| &a & &b),
            barred: Barred {
                owner: caller.owner.clone().filter(|_| rules.iter().any(|rule| rule.independent)),
                acts_for: caller.acts_for().map(Into::into),
            },
            rules: rules.iter().map(|rule| rule.name.clone()).collect(),
            plan: lifetime(0, self.lifetimes.plan),
            approval: lifetime(1, self.lifetimes.approval),
            redeem: lifetime(2, self.lifetimes.redeem),
        }
    }
}

fn stricter(a: Requirement, b: Requirement) -> Requirement {
    let rules: std::collections::BTreeSet<_> = a.rules.into_iter().chain(b.rules).collect();
    Requirement {
        approvals: a.approvals.max(b.approvals),
        reason: a.reason || b.reason,
        approvers: a.approvers.into_iter().chain(b.approvers).reduce(|a, b| &a & &b),
        barred: a.barred.or(b.barred),
        rules: rules.into_iter().collect(),
        plan: a.plan.min(b.plan),
        approval: a.approval.min(b.approval),
        redeem: a.redeem.min(b.redeem),
    }
}

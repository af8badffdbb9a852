//! `[[rules]]`, as they are written.

use std::collections::BTreeSet;

use serde::Deserialize;
use toml::Spanned;

use super::{Source, Span, ToolPattern};
use crate::error::Result;
use crate::plan::Risk;
use crate::policy::{Pattern, Rule};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleTable {
    name: Option<String>,
    tools: Option<Vec<Spanned<Pattern>>>,
    callers: Option<Vec<Pattern>>,
    resources: Option<Vec<Pattern>>,
    risk: Option<Risks>,
    #[serde(default)]
    deny: bool,
    approvals: Option<usize>,
    approvers: Option<BTreeSet<String>>,
    #[serde(default)]
    independent: bool,
    #[serde(default)]
    lifetimes: RuleLifetimes,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`risk` is \"low\", \"medium\" or \"high\", or a list of those")]
enum Risks {
    One(Risk),
    Several(Vec<Risk>),
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct RuleLifetimes {
    plan: Option<Span>,
    approval: Option<Span>,
    redeem: Option<Span>,
}

/// Checks the rules, and adds their tool patterns to `patterns`.
pub fn read(tables: Vec<Spanned<RuleTable>>, source: &Source, patterns: &mut Vec<ToolPattern>) -> Result<Vec<Rule>> {
    let rules = tables.into_iter().map(|table| {
        let (start, table) = (table.span().start, table.into_inner());
        let RuleLifetimes { plan, approval, redeem } = table.lifetimes;
        let rule = Rule {
            name: match table.name {
                Some(name) => format!("the rule `{name}`"),
                None => format!("the rule at {}:{}", super::FILE, source.line(start)),
            },
            tools: table.tools.as_ref().map(|tools| tools.iter().map(|tool| tool.get_ref().clone()).collect()),
            callers: table.callers,
            resources: table.resources,
            risks: table.risk.map(|risks| match risks {
                Risks::One(risk) => vec![risk],
                Risks::Several(risks) => risks,
            }),
            deny: table.deny,
            approvals: table.approvals,
            approvers: table.approvers,
            independent: table.independent,
            lifetimes: [plan, approval, redeem].map(|span| span.map(|span| span.0)),
        };
        if let Some((flaw, help)) = flaw(&rule) {
            return Err(source.error_at(start, format!("this rule {flaw}")).help(help));
        }
        let writes = !rule.denies_outright();
        patterns.extend(table.tools.into_iter().flatten().map(|pattern| ToolPattern { pattern, writes }));
        Ok(rule)
    });
    rules.collect()
}

/// Finds the mistake in a rule that has no effect or that contradicts itself.
fn flaw(rule: &Rule) -> Option<(&'static str, &'static str)> {
    let demands = rule.least_approvals().is_some() || rule.lifetimes.iter().any(Option::is_some);
    let is_empty = |list: &Option<Vec<Pattern>>| list.as_ref().is_some_and(Vec::is_empty);
    if [&rule.tools, &rule.callers, &rule.resources].into_iter().any(is_empty) || rule.risks == Some(Vec::new()) {
        Some(("has an empty list, and so matches nothing", "fill the list, or leave the key out to match everything"))
    } else if rule.resources.iter().flatten().any(|pattern| pattern.to_string().starts_with("~/")) {
        Some(("has a resource that starts with `~`, which matches nothing", "write the path in full"))
    } else if rule.deny && demands {
        Some(("both denies and says how to approve", "split it in two"))
    } else if !rule.deny && !demands {
        Some(("does nothing", "give it `deny = true`, `approvals`, `approvers`, `independent` or `lifetimes`"))
    } else if rule.approvals == Some(0) && (rule.approvers.is_some() || rule.independent) {
        Some(("needs no approval, yet says who must give it", "raise `approvals`, or remove the other keys"))
    } else if rule.approvers.as_ref().is_some_and(|named| Some(named.len()) < rule.least_approvals()) {
        Some(("needs more approvals than it names approvers", "name more, or lower `approvals`"))
    } else {
        None
    }
}

//! Plans and answers for a terminal. Text from a plugin or an agent is escaped, and never truncated.

use serde_json::Value;

use crate::clock::Timestamp;
use crate::gate::{Answer, PlanDetails, PlanReport, unknown_outcomes_warning};
use crate::plan::Evidence;
use crate::text::{escape, escape_line, span};

pub fn plan(details: &PlanDetails) -> String {
    let PlanDetails { plan, status, caller, tool, arguments, approval, .. } = details;
    let mut lines = vec![format!("Plan {}: {status}", plan.id)];
    lines.push(field("caller", escape(caller)));
    lines.push(field("call", format!("{tool} {}", escape(&arguments.to_string()))));
    lines.extend(details.why.as_ref().map(|why| field("it says", format!("\"{}\"", escape(why)))));
    lines.extend(details.undoes.as_ref().map(|undone| field("undoes", format!("plan {undone}"))));
    lines.extend(preview(plan));
    lines.extend(unknown_outcomes_warning(&plan.unknown_outcomes).map(|warning| field("WARNING", escape(&warning))));
    lines.push(field("approvals", format!("{} of {}", approval.given, approval.needed)));
    lines.extend(
        details.approvers.as_ref().map(|named| field("from", escape(&Vec::from_iter(named.clone()).join(", ")))),
    );
    lines.extend(details.rules.iter().map(|rule| field("under", escape(rule))));
    for vote in &details.votes {
        lines.push(field("", escape(&format!("{}: {}", vote.by, vote.reason.as_deref().unwrap_or("no reason given")))));
    }
    if status.is_pending() {
        lines.push(field("time left", span(plan.expires_at.since(Timestamp::now()))));
    }
    lines.extend(
        details.finding.as_ref().map(|found| field("finding", escape(&format!("{}: {}", found.by, found.text)))),
    );
    lines.extend(details.reason.as_ref().map(|reason| field("because", escape(reason))));
    lines.join("\n")
}

pub fn answer(answer: &Answer) -> String {
    let mut lines = vec![headline(answer)];
    if let Some(plan) = &answer.plan {
        lines.push(field("plan", &plan.id));
        lines.extend(preview(plan));
    }
    lines.extend(answer.output.as_ref().map(pretty));
    lines.extend(answer.token.as_ref().map(|token| field("token", token)));
    if answer.token.is_some() {
        lines.push(field("next", &answer.next));
    }
    lines.join("\n")
}

pub fn headline(answer: &Answer) -> String {
    let replayed = if answer.replayed { " (replayed)" } else { "" };
    format!("{}{replayed}: {}", answer.status.name(), escape(&answer.message))
}

fn preview(plan: &PlanReport) -> Vec<String> {
    let undo = if plan.reversible { "can be undone" } else { "CANNOT be undone" };
    let mut lines = vec![field("summary", escape(&plan.summary)), field("risk", format!("{}, {undo}", plan.risk))];
    lines.push(field(
        if plan.evidence == Evidence::Arguments { "WARNING" } else { "rests on" },
        plan.evidence.meaning(),
    ));
    for change in &plan.changes {
        lines.push(field("change", escape(&format!("{} {}", change.action, change.resource))));
        let diff = change.diff().into_iter().map(|(sign, line)| field("", format!("{sign} {}", escape_line(&line))));
        lines.extend(diff);
    }
    for (report, number) in plan.effects.iter().zip(1..) {
        let status = report.status.map(|status| format!("[{status}] ")).unwrap_or_default();
        lines.push(field(&format!("effect {number}"), status + &escape(&report.effect.to_string())));
    }
    for note in &plan.notes {
        // A bar marks each further line, so that none can pass for one of Pawl's own.
        let labels = std::iter::once(("note", "")).chain(std::iter::repeat(("", "| ")));
        lines.extend(
            labels.zip(note.lines()).map(|((label, bar), line)| field(label, bar.to_owned() + &escape_line(line))),
        );
    }
    lines
}

fn field(label: &str, value: impl std::fmt::Display) -> String {
    format!("  {label:<10} {value}")
}

/// Indented JSON. Its strings hold no line breaks, so each line can be escaped by itself.
pub fn pretty(value: &Value) -> String {
    let text = format!("{value:#}");
    let lines = text.lines().map(|line| " ".repeat(line.len() - line.trim_start().len()) + &escape(line.trim_start()));
    lines.collect::<Vec<_>>().join("\n")
}

//! Plans and answers for a terminal. Whatever a plugin or an agent wrote is made inert, and never cut.

use serde_json::Value;

use crate::clock::Timestamp;
use crate::gate::{Answer, Dossier, PlanReport, unknown_outcomes_warning};
use crate::text::{inert, span};

pub fn dossier(dossier: &Dossier) -> String {
    let Dossier { plan, status, caller, tool, arguments, approval, .. } = dossier;
    let mut lines = vec![format!("Plan {}: {status}", plan.id)];
    lines.push(field("caller", inert(caller)));
    lines.push(field("call", format!("{tool} {}", inert(&arguments.to_string()))));
    lines.extend(dossier.undoes.as_ref().map(|undone| field("undoes", format!("plan {undone}"))));
    lines.extend(preview(plan));
    lines.extend(unknown_outcomes_warning(&plan.unknown_outcomes).map(|warning| field("WARNING", inert(&warning))));
    lines.push(field("approvals", format!("{} of {}", approval.given, approval.needed)));
    lines.extend(
        dossier.approvers.as_ref().map(|named| field("from", inert(&Vec::from_iter(named.clone()).join(", ")))),
    );
    lines.extend(dossier.rules.iter().map(|rule| field("under", inert(rule))));
    for vote in &dossier.votes {
        lines.push(field("", inert(&format!("{}: {}", vote.by, vote.reason.as_deref().unwrap_or("no reason given")))));
    }
    if status.is_pending() {
        lines.push(field("time left", span(plan.expires_at.since(Timestamp::now()))));
    }
    lines.extend(
        dossier.finding.as_ref().map(|found| field("finding", inert(&format!("{}: {}", found.by, found.text)))),
    );
    lines.extend(dossier.reason.as_ref().map(|reason| field("because", inert(reason))));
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
    format!("{}{replayed}: {}", answer.status.name(), inert(&answer.message))
}

fn preview(plan: &PlanReport) -> Vec<String> {
    let undo = if plan.reversible { "can be undone" } else { "CANNOT be undone" };
    let mut lines = vec![field("summary", inert(&plan.summary)), field("risk", format!("{}, {undo}", plan.risk))];
    for change in &plan.changes {
        lines.push(field("change", inert(&format!("{} {}", change.action, change.resource))));
        let diff = change.diff().into_iter().map(|(sign, line)| field("", format!("{sign} {}", inert(&line))));
        lines.extend(diff);
    }
    for (report, number) in plan.effects.iter().zip(1..) {
        let status = report.status.map(|status| format!("[{status}] ")).unwrap_or_default();
        lines.push(field(&format!("effect {number}"), status + &inert(&report.effect.to_string())));
    }
    lines.extend(plan.notes.iter().map(|note| field("note", inert(note))));
    lines
}

fn field(label: &str, value: impl std::fmt::Display) -> String {
    format!("  {label:<10} {value}")
}

/// Indented JSON. Its strings hold no line breaks, so each line can be made inert by itself.
pub fn pretty(value: &Value) -> String {
    let text = format!("{value:#}");
    let lines = text.lines().map(|line| " ".repeat(line.len() - line.trim_start().len()) + &inert(line.trim_start()));
    lines.collect::<Vec<_>>().join("\n")
}

//! One plan: who asks, what would happen, who has agreed, and then what came of it.

use axum::extract::Path;
use axum::response::Response;
use maud::{Html, html};

use super::session::Viewer;
use super::widgets::{countdown, effects, evidence, moment, risk, shown, state, untrusted, untrusted_line, version};
use crate::gate::PlanDetails;
use crate::plan::{Change, State};

pub async fn page(viewer: Viewer, Path(id): Path<String>) -> Response {
    let details = viewer.admin.plan_details(&id).await;
    viewer.finish(details.map(|details| viewer.page("/", &format!("Plan {id}"), plan(&viewer, &details))))
}

fn plan(viewer: &Viewer, details: &PlanDetails) -> Html {
    let PlanDetails { plan, status, caller, tool, .. } = details;
    html! {
        div #plan data-live=(version(details)) {
            p.facts { (state(*status)) (risk(plan.risk, plan.reversible)) }
            h1.summary { (untrusted(&plan.summary)) }
            p { strong { bdi { (caller) } } " calls " code { (tool) } }
            @if let Some(why) = &details.why { p { "The agent says: " (untrusted(why)) } }
            p.quiet { (untrusted("Text like this")) " comes from an agent or a plugin, not from Pawl." }
            (evidence(plan.evidence))
            (super::unknown::earlier_outcomes(details))
            div.columns {
                div {
                    (outcome(details))
                    @if *status == State::Unknown { (super::unknown::finding_form(viewer, details)) }
                    section.card { h2 { "Changes" } @for change in &plan.changes { (diff(change)) } }
                    section.card {
                        h2 { "Effects" }
                        p.quiet { "Pawl sends exactly these, in order, once each." }
                        (effects(plan, usize::MAX))
                    }
                    @if !plan.notes.is_empty() {
                        section.card { h2 { "Notes" } ul.notes { @for note in &plan.notes { li { @for line in note.lines() { div { (untrusted_line(line)) } } } } } }
                    }
                    (request(details))
                }
                (decision(viewer, details))
            }
        }
    }
}

fn diff(change: &Change) -> Html {
    let (old, new) = if change.is_text() { ("Removed", "Added") } else { ("Before", "After") };
    html! {
        div.change {
            h3 { (untrusted(&change.action)) " " (untrusted(&change.resource)) }
            @for (sign, line) in change.diff() {
                @let (class, label) = match sign { '-' => ("before", old), '+' => ("after", new), _ => ("same", "Stays") };
                @if sign == '@' { div.line.same { span {} em { (line) } } }
                @else { div.line.(class) { span { (label) } (untrusted_line(&line)) } }
            }
            @if change.after.is_null() && !change.before.is_null() { div.line.same { span { "After" } em { "gone" } } }
        }
    }
}

fn request(PlanDetails { plan, arguments, undoes, rules, .. }: &PlanDetails) -> Html {
    html! {
        section.card {
            h2 { "Request" }
            dl {
                dt { "Arguments" } dd { (untrusted(arguments)) }
                @if let Some(undone) = undoes { dt { "Undoes" } dd { a href={ "/plans/" (undone) } { code { (undone) } } } }
                @if !rules.is_empty() { dt { "Held to" } dd { (rules.join(", ")) } }
                dt { "Plan" } dd { code { (plan.id) } " · " a href={ "/history?plan=" (plan.id) } { "its history" } }
                dt { "Digest" } dd { code { (plan.digest) } }
            }
        }
    }
}

fn outcome(PlanDetails { status, reason, changed, output, since, .. }: &PlanDetails) -> Html {
    let (tone, heading) = match (status, changed) {
        (State::Executed, _) => ("good", "Executed: the target was changed"),
        (State::Unknown, _) => ("bad", "Unknown: it may or may not have taken effect"),
        (State::Failed, None) => ("bad", "Failed, and part of it may have happened"),
        (State::Withdrawn, None) => ("bad", "Withdrawn by a restore: it may have run before that"),
        (State::Failed, _) => ("bad", "Failed: nothing was changed"),
        (status, _) if status.is_open() => return html! {},
        _ => ("", "It never ran: nothing was changed"),
    };
    html! {
        section.card.outcome.(tone) {
            h2 { (heading) }
            dl {
                dt { "When" } dd { (moment(*since)) }
                @if let Some(reason) = reason { dt { "Detail" } dd { (untrusted(reason)) } }
                @if let Some(output) = output { dt { "Result" } dd { (untrusted(output)) } }
            }
        }
    }
}

fn decision(viewer: &Viewer, details: &PlanDetails) -> Html {
    let PlanDetails { plan, status, caller, approval, approvers, votes, grant, needs_reason, .. } = details;
    let has_voted = votes.iter().any(|vote| vote.by == viewer.who.name);
    let is_named = approvers.as_ref().is_none_or(|named| named.contains(&viewer.who.name));
    let may_approve = *status == State::AwaitingApproval && is_named && !has_voted;
    html! {
        section.card.stack.decision {
            h2 { (approval.given) " of " (approval.needed) " approvals" }
            @if status.is_pending() {
                p.clock {
                    strong { (countdown(plan.expires_at)) }
                    @match status {
                        State::Planned => " left for its caller to ask",
                        State::AwaitingApproval => " left to decide",
                        _ => " left for its caller to run it",
                    }
                }
            }
            @if let Some(grant) = grant { p { "The standing grant " code { (grant) } " covered it." } }
            @if let Some(named) = approvers { p.quiet { "Only these people count: " (Vec::from_iter(named.clone()).join(", ")) } }
            @if !votes.is_empty() {
                ul.votes {
                    @for vote in votes {
                        li { strong { bdi { (vote.by) } } " " span.quiet { (moment(vote.at)) } @if let Some(reason) = &vote.reason { p { (untrusted(reason)) } } }
                    }
                }
            }
            @if status.is_pending() {
                form.stack method="post" action="/decide" {
                    input type="hidden" name="plan" value=(shown(plan));
                    input type="hidden" name="next" value={ "/plans/" (plan.id) };
                    (viewer.verdicts(*needs_reason && may_approve, may_approve, ""))
                }
            }
            @let is_repeatable = matches!(status, State::Approved | State::Running | State::Executed);
            @if viewer.is_admin() && is_repeatable && !needs_reason && approval.needed == 1 && approval.given > 0 {
                form.stack method="post" action="/grants/again" {
                    (viewer.proof())
                    input type="hidden" name="plan" value=(plan.id);
                    button #again { "Allow this again for an hour" }
                    p.quiet {
                        bdi { (caller) } " could repeat this call, with these arguments, up to "
                        (super::grants::USES) " times without asking."
                    }
                }
            }
        }
    }
}

//! The plans that can still be decided: requests, and approved plans that have not started.

use axum::response::Response;
use maud::{Html, html};
use serde::Deserialize;

use super::form::Query;
use super::session::Viewer;
use super::widgets::{countdown, effects, plan_link, risk, shown, state, untrusted, version};
use crate::gate::PlanDetails;
use crate::plan::{Evidence, State};
use crate::text::count;

/// How many requests are listed, and how many approved plans.
const LISTED: usize = 50;
/// The most rows that an open page gathers, and so the most that its script can ask about.
const MAX_ROWS: usize = 200;
const EFFECTS_SHOWN: usize = 3;

#[derive(Deserialize)]
pub struct Rows {
    /// Ids, joined by dots, of plans to list whatever their state, so that a page learns what became of its rows.
    #[serde(default)]
    rows: String,
}

pub async fn page(viewer: Viewer, Query(Rows { rows }): Query<Rows>) -> Response {
    let is_id = |id: &&str| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let named = rows.split('.').filter(is_id).take(MAX_ROWS).map(Into::into);
    let rows = viewer.admin.inbox_rows(LISTED, named.collect()).await;
    viewer.finish(rows.map(|(plans, total)| {
        let title = if total == 0 { "Inbox".into() } else { format!("({total}) Inbox") };
        viewer.page("/", &title, inbox(&viewer, &plans, total))
    }))
}

fn inbox(viewer: &Viewer, plans: &[PlanDetails], total: usize) -> Html {
    let unlisted = total.saturating_sub(plans.iter().filter(|it| it.status == State::AwaitingApproval).count());
    html! {
        h1 #inbox-title data-live=(total) { "Inbox" @if total > 0 { " " span.count { (total) } } }
        div #inbox-empty.card.empty hidden[!plans.is_empty()] {
            h2 { "Nothing awaits a decision" }
            p.quiet { "A request appears here as soon as an agent makes it." }
        }
        form #inbox method="post" action="/decide" hidden[plans.is_empty()] {
            p.quiet { "Oldest first. " (untrusted("Text like this")) " comes from an agent or a plugin, not from Pawl." }
            ul #rows.requests data-max-rows=(MAX_ROWS) { @for details in plans { (row(viewer, details)) } }
            p #inbox-unlisted.quiet data-live=(unlisted) hidden[unlisted == 0] {
                (count(unlisted, "newer request")) " will appear as these are decided."
            }
            p #inbox-full.notice.warn role="status" hidden { "This page is full, and more plans are waiting." }
            p #inbox-clear hidden { a href="/" { "Clear the rows that have ended" } }
            div #decide-space { div #decide.card.stack.decide { (viewer.verdicts(false, true, " selected")) } }
        }
    }
}

/// A plan's row. The script replaces only its progress, so the rest, including the checkbox, stays as it was seen.
fn row(viewer: &Viewer, details: &PlanDetails) -> Html {
    let PlanDetails { plan, caller, tool, needs_reason, .. } = details;
    html! {
        li.card.request id={ "row-" (plan.id) } data-plan=(plan.id) {
            // Browsers restore checkboxes by position, which would select another plan once the list has changed.
            input id={ "pick-" (plan.id) } type="checkbox" name="plan" value=(shown(plan)) autocomplete="off"
                data-needs-reason[*needs_reason] aria-label={ "Select plan " (plan.id) };
            div {
                h2 { a id={ "open-" (plan.id) } href=(plan_link(&plan.id)) { (untrusted(&plan.summary)) } }
                p.quiet { strong { bdi { (caller) } } " calls " code { (tool) } }
                @if let Some(why) = &details.why { p { "The agent says: " (untrusted(why)) } }
                (effects(plan, EFFECTS_SHOWN))
                p.facts {
                    (risk(plan.risk, plan.reversible))
                    @if plan.evidence == Evidence::Arguments { " " span.badge.warn { "nothing was previewed" } }
                }
                (progress(viewer, details))
            }
        }
    }
}

/// The same two parts in every state, each kept to one line, so that a row's height never changes.
fn progress(viewer: &Viewer, details: &PlanDetails) -> Html {
    let PlanDetails { plan, status, approval, votes, reason, .. } = details;
    html! {
        div.progress id={ "progress-" (plan.id) } data-live=(version(details))
            data-pending[status.is_pending()] data-open[status.is_open()] {
            div {
                (state(*status))
                @if status.is_pending() { " " span.quiet { (countdown(plan.expires_at)) " left" } }
            }
            div.quiet {
                @if let Some(reason) = reason {
                    (untrusted(reason))
                } @else {
                    @if !plan.unknown_outcomes.is_empty() { span.badge.bad { "after an unknown outcome" } " " }
                    (approval.given) " of " (approval.needed) " approvals"
                    @if votes.iter().any(|vote| vote.by == viewer.who.name) { " " span.badge.good { "you approved" } }
                }
            }
        }
    }
}

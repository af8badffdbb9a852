//! The plans that can still be decided: requests, and approved plans that have not started.

use axum::extract::RawQuery;
use axum::response::Response;
use maud::{Markup, html};

use super::fields::Fields;
use super::session::Viewer;
use super::widgets::{countdown, effects, plan_link, risk, shown, state, theirs, version};
use crate::gate::Dossier;
use crate::plan::State;
use crate::text::count;

/// How many requests are listed, and how many approved plans.
const LISTED: usize = 50;
/// The most rows that an open page gathers, and so the most that its script can ask about.
const MAX_ROWS: usize = 200;
const EFFECTS_SHOWN: usize = 3;

/// `?rows=ID.ID` names plans to list whatever their state, so that a page learns what became of its rows.
pub async fn page(viewer: Viewer, RawQuery(query): RawQuery) -> Response {
    let fields = Fields::parse(query.unwrap_or_default());
    let is_id = |id: &&str| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let named = fields.get("rows").unwrap_or_default().split('.').filter(is_id).take(MAX_ROWS).map(Into::into);
    let rows = viewer.gate().admin().inbox_rows(LISTED, named.collect()).await;
    viewer.finish(rows.map(|(plans, total)| {
        let title = if total == 0 { "Inbox".into() } else { format!("({total}) Inbox") };
        viewer.page("/", &title, inbox(&viewer, &plans, total))
    }))
}

fn inbox(viewer: &Viewer, plans: &[Dossier], total: usize) -> Markup {
    let unlisted = total.saturating_sub(plans.iter().filter(|it| it.status == State::AwaitingApproval).count());
    html! {
        h1 #inbox-title data-live=(total) { "Inbox" @if total > 0 { " " span.count { (total) } } }
        div #inbox-empty.card.empty hidden[!plans.is_empty()] {
            h2 { "Nothing awaits a decision" }
            p.quiet { "A request appears here as soon as an agent makes it." }
        }
        form #inbox method="post" action="/decide" hidden[plans.is_empty()] {
            p.quiet { "Oldest first. " (theirs("Text like this")) " comes from an agent or a plugin, not from Pawl." }
            ul #rows.requests data-max-rows=(MAX_ROWS) { @for dossier in plans { (row(viewer, dossier)) } }
            p #inbox-unlisted.quiet data-live=(unlisted) hidden[unlisted == 0] {
                (count(unlisted, "newer request")) " will appear as these are decided."
            }
            p #inbox-full.notice.warn role="status" hidden { "This page is full, and more plans are waiting." }
            p #inbox-clear hidden { a href="/" { "Clear the rows that have ended" } }
            div #decide-space { div #decide.card.stack.decide { (viewer.verdicts(false, true, " selected")) } }
        }
    }
}

/// Only its progress is ever replaced, so the rest, with its tick, stays exactly as the person saw it.
fn row(viewer: &Viewer, dossier: &Dossier) -> Markup {
    let Dossier { plan, caller, tool, needs_reason, .. } = dossier;
    html! {
        li.card.request id={ "row-" (plan.id) } data-plan=(plan.id) {
            // Browsers restore ticks by position, which gives one to another plan once the list has changed.
            input id={ "pick-" (plan.id) } type="checkbox" name="plan" value=(shown(plan)) autocomplete="off"
                data-needs-reason[*needs_reason] aria-label={ "Select plan " (plan.id) };
            div {
                h2 { a id={ "open-" (plan.id) } href=(plan_link(&plan.id)) { (theirs(&plan.summary)) } }
                p.quiet { strong { bdi { (caller) } } " calls " code { (tool) } }
                (effects(plan, EFFECTS_SHOWN))
                p.facts { (risk(plan.risk, plan.reversible)) }
                (progress(viewer, dossier))
            }
        }
    }
}

/// The same two parts in every state, each kept to one line, so that a row's height never changes.
fn progress(viewer: &Viewer, dossier: &Dossier) -> Markup {
    let Dossier { plan, status, approval, votes, reason, .. } = dossier;
    html! {
        div.progress id={ "progress-" (plan.id) } data-live=(version(dossier))
            data-pending[status.is_pending()] data-open[status.is_open()] {
            div {
                (state(*status))
                @if status.is_pending() { " " span.quiet { (countdown(plan.expires_at)) " left" } }
            }
            div.quiet {
                @if let Some(reason) = reason {
                    (theirs(reason))
                } @else {
                    @if !plan.unknown_outcomes.is_empty() { span.badge.bad { "after an unknown outcome" } " " }
                    (approval.given) " of " (approval.needed) " approvals"
                    @if votes.iter().any(|vote| vote.by == viewer.who.name) { " " span.badge.good { "you approved" } }
                }
            }
        }
    }
}

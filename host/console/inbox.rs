//! The plans that await a decision.

use axum::response::Response;
use maud::{Markup, html};

use super::session::Viewer;
use super::widgets::{countdown, effects, plan_link, risk, shown, theirs, version};
use crate::crypto;
use crate::gate::Dossier;

const SHOWN: usize = 50;
const EFFECTS_SHOWN: usize = 3;

pub async fn page(viewer: Viewer) -> Response {
    let inbox = viewer.gate().admin().oldest_requests(SHOWN).await;
    viewer.finish(inbox.map(|(plans, total)| {
        let title = if total == 0 { "Inbox".into() } else { format!("({total}) Inbox") };
        viewer.page("/", &title, inbox_of(&viewer, &plans, total))
    }))
}

fn inbox_of(viewer: &Viewer, plans: &[Dossier], total: usize) -> Markup {
    let versions = crypto::digest(plans.iter().map(version).chain([total.to_string()]).collect::<String>());
    html! {
        div #inbox data-live=(versions) {
            h1 { "Inbox" @if total > 0 { " " span.count { (total) } } }
            @if plans.is_empty() {
                div.card.empty { h2 { "Nothing awaits a decision" } p.quiet { "A request appears here as soon as an agent makes it." } }
            } @else {
                p.quiet { "Oldest first. " (theirs("Text like this")) " comes from an agent or a plugin, not from Pawl." }
                form method="post" action="/decide" {
                    ul.requests { @for dossier in plans { (request(viewer, dossier)) } }
                    @if total > plans.len() { p.quiet { (total - plans.len()) " newer requests will appear as these are decided." } }
                    div.card.stack.decide { (viewer.verdicts(false, true, " selected")) }
                }
            }
        }
    }
}

fn request(viewer: &Viewer, dossier: &Dossier) -> Markup {
    let Dossier { plan, caller, tool, approval, needs_reason, votes, .. } = dossier;
    html! {
        li.card.request {
            input id={ "pick-" (plan.id) } type="checkbox" name="plan" value=(shown(plan)) data-needs-reason[*needs_reason]
                aria-label={ "Select plan " (plan.id) };
            div {
                h2 { a id={ "open-" (plan.id) } href=(plan_link(&plan.id)) { (theirs(&plan.summary)) } }
                p.quiet { strong { bdi { (caller) } } " calls " code { (tool) } }
                (effects(plan, EFFECTS_SHOWN))
                p.facts {
                    (risk(plan.risk, plan.reversible))
                    span.quiet { (approval.given) " of " (approval.needed) " approvals" }
                    @if votes.iter().any(|vote| vote.by == viewer.who.name) { span.badge.good { "you approved" } }
                    span.quiet { (countdown(plan.expires_at)) " left" }
                }
            }
        }
    }
}

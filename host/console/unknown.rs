//! Outcomes that are unknown: the warning, and an admin's inquiry.

use axum::response::{Redirect, Response};
use maud::{Markup, html};

use super::session::{Submission, Viewer};
use super::widgets::{moment, no_implicit_submission, plan_link, sentence, theirs};
use crate::gate::{Dossier, unknown_outcomes_warning};
use crate::text::count;

/// Stands above every page until each has a finding.
pub fn warning((plans, total): &(Vec<Dossier>, usize)) -> Markup {
    html! {
        div #doubts data-live=(plans.iter().fold(total.to_string(), |version, it| version + &it.plan.id)) {
            @if *total > 0 {
                div.notice.bad.doubts role="alert" {
                    strong { "Unknown outcome: " (count(*total, "plan")) " may or may not have taken effect." }
                    ul { @for Dossier { plan, tool, .. } in plans { li { a href=(plan_link(&plan.id)) { (tool) ", plan " (plan.id) } } } }
                }
            }
        }
    }
}

/// Warns an approver of the unknown outcomes on a plan's resources.
pub fn earlier_outcomes(Dossier { plan, status, .. }: &Dossier) -> Markup {
    html! {
        @if let Some(warning) = unknown_outcomes_warning(&plan.unknown_outcomes).filter(|_| status.is_pending()) {
            p.notice.bad {
                strong { (sentence(&warning)) }
                @for id in &plan.unknown_outcomes { " " a href=(plan_link(id)) { "See plan " (id) "." } }
            }
        }
    }
}

pub fn inquiry(viewer: &Viewer, Dossier { plan, finding, .. }: &Dossier) -> Markup {
    html! {
        section.card.stack {
            h2 { "Finding" }
            @if let Some(finding) = finding {
                p { strong { bdi { (finding.by) } } " " span.quiet { (moment(finding.at)) } }
                p { (theirs(&finding.text)) }
            } @else {
                p { "Pawl will not run this again. An admin should find out where the target stands, and record that." }
            }
            @if viewer.is_admin() {
                form.stack method="post" action="/inquire" {
                    (no_implicit_submission())
                    input type="hidden" name="next" value={ "/plans/" (plan.id) };
                    input type="hidden" name="plan" value=(plan.id);
                    label for="finding" { "What you found" }
                    textarea #finding name="finding" rows="2" maxlength="2000" required {}
                    (viewer.proof())
                    div.actions {
                        button #recheck name="step" value="check" formnovalidate { "Run the preflight again" }
                        button #resolve.primary name="step" value="resolve" { "Record the finding" }
                    }
                }
            }
        }
    }
}

pub async fn inquire(Submission(viewer, fields): Submission) -> Response {
    let (id, finding) = (fields.get("plan").unwrap_or_default(), fields.get("finding"));
    if fields.get("step") == Some("resolve") {
        let recorded = viewer.gate().admin().record_finding(&viewer.who, id, finding.unwrap_or_default()).await;
        return viewer.finish(recorded.map(|_| Redirect::to(&plan_link(id))));
    }
    let checked =
        async { Ok((viewer.gate().recheck(&viewer.who, id).await?, viewer.gate().admin().dossier(id).await?)) };
    viewer.finish(checked.await.map(|(recheck, dossier)| {
        let body = html! {
            h1 { "Where things stand" }
            section.card {
                h2 { (sentence(&recheck.meaning)) }
                @if let Some(detail) = &recheck.detail { p { (theirs(detail)) } }
                p { a href=(plan_link(id)) { "Back to the plan" } }
            }
            (inquiry(&viewer, &dossier))
        };
        viewer.page("/", "Where things stand", body)
    }))
}

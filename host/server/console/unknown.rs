//! Outcomes that are unknown: the warning, and an admin's finding.

use axum::response::{Redirect, Response};
use maud::{Html, html};
use serde::Deserialize;

use super::session::{Submission, Viewer};
use super::widgets::{moment, no_implicit_submission, plan_link, sentence, untrusted};
use crate::gate::{PlanDetails, unknown_outcomes_warning};
use crate::text::count;

/// The warning at the top of every page, shown until each unknown outcome has a finding.
pub fn warning((plans, total): &(Vec<PlanDetails>, usize)) -> Html {
    html! {
        div #unknown-outcomes data-live=(plans.iter().fold(total.to_string(), |version, it| version + &it.plan.id)) {
            @if *total > 0 {
                div.notice.bad.unknown-outcomes role="alert" {
                    strong { "Unknown outcome: " (count(*total, "plan")) " may or may not have taken effect." }
                    ul { @for PlanDetails { plan, tool, .. } in plans { li { a href=(plan_link(&plan.id)) { (tool) ", plan " (plan.id) } } } }
                }
            }
        }
    }
}

/// Warns an approver of the unknown outcomes on a plan's resources.
pub fn earlier_outcomes(PlanDetails { plan, status, .. }: &PlanDetails) -> Html {
    html! {
        @if let Some(warning) = unknown_outcomes_warning(&plan.unknown_outcomes).filter(|_| status.is_pending()) {
            p.notice.bad {
                strong { (sentence(&warning)) }
                @for id in &plan.unknown_outcomes { " " a href=(plan_link(id)) { "See plan " (id) "." } }
            }
        }
    }
}

pub fn finding_form(viewer: &Viewer, PlanDetails { plan, finding, .. }: &PlanDetails) -> Html {
    html! {
        section.card.stack {
            h2 { "Finding" }
            @if let Some(finding) = finding {
                p { strong { bdi { (finding.by) } } " " span.quiet { (moment(finding.at)) } }
                p { (untrusted(&finding.text)) }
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

#[derive(Deserialize)]
pub struct FindingForm {
    plan: String,
    step: Option<String>,
}

pub async fn submit_finding(Submission(viewer, fields, form): Submission<FindingForm>) -> Response {
    let (id, finding) = (&form.plan, fields.finding.as_deref());
    if form.step.as_deref() == Some("resolve") {
        let recorded = viewer.admin.record_finding(&viewer.who, id, finding.unwrap_or_default()).await;
        return viewer.finish(recorded.map(|_| Redirect::to(&plan_link(id))));
    }
    let checked = async { Ok((viewer.admin.recheck(&viewer.who, id).await?, viewer.admin.plan_details(id).await?)) };
    viewer.finish(checked.await.map(|(recheck, details)| {
        let body = html! {
            h1 { "Where things stand" }
            section.card {
                h2 { (sentence(&recheck.meaning)) }
                @if let Some(detail) = &recheck.detail { p { (untrusted(detail)) } }
                p { a href=(plan_link(id)) { "Back to the plan" } }
            }
            (finding_form(&viewer, &details))
        };
        viewer.page("/", "Where things stand", body)
    }))
}

//! The pieces that several pages share.

use maud::{Html, html};

use super::session::Viewer;
use crate::clock::Timestamp;
use crate::gate::{PlanDetails, PlanReport};
use crate::plan::{Evidence, State};
use crate::text::{count, escape, escape_line, span};

/// Text from a plugin, an agent or a backend: escaped, and styled so that it cannot be mistaken for Pawl's own.
pub fn untrusted(text: impl ToString) -> Html {
    html! { bdi.untrusted { (escape(&text.to_string())) } }
}

/// The same for a line of a file, whose indentation is kept.
pub fn untrusted_line(line: &str) -> Html {
    html! { bdi.untrusted.verbatim { (escape_line(line)) } }
}

/// What a preview rests on.
pub fn evidence(evidence: Evidence) -> Html {
    html! {
        @if evidence == Evidence::Arguments { p.notice.warn { strong { (sentence(evidence.meaning())) } } }
        @else { p.quiet { "The preview rests on " (evidence.meaning()) "." } }
    }
}

/// One of Pawl's lowercase messages, as a sentence.
pub fn sentence(text: &str) -> String {
    let mut characters = text.chars();
    escape(
        &characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).chain(['.']).collect::<String>(),
    )
}

pub fn state(state: State) -> Html {
    let tone = match state {
        State::Executed | State::Approved => "good",
        State::AwaitingApproval | State::Running => "warn",
        State::Failed | State::Unknown | State::Denied => "bad",
        State::Planned | State::Withdrawn | State::Expired | State::Stale => "",
    };
    html! { span.badge.(tone) { (state.name().replace('_', " ")) } }
}

pub fn risk(risk: crate::plan::Risk, reversible: bool) -> Html {
    let tone = ["", "warn", "bad"][risk as usize];
    html! {
        span.badge.(tone) { (risk) " risk" } " "
        @if reversible { span.badge { "can be undone" } } @else { span.badge.bad { "cannot be undone" } }
    }
}

pub fn countdown(until: Timestamp) -> Html {
    html! { time datetime=(until) data-until=(until.0) { (span(until.since(Timestamp::now()))) } }
}

pub fn moment(at: Timestamp) -> Html {
    html! { time datetime=(at) data-at=(at.0) { (format!("{:.19} UTC", at.to_string().replace('T', " "))) } }
}

pub fn plan_link(id: &str) -> String {
    format!("/plans/{}", percent_encoding::utf8_percent_encode(id, percent_encoding::NON_ALPHANUMERIC))
}

/// What a form sends to name a plan, and the digest that was shown with it.
pub fn shown(plan: &PlanReport) -> String {
    format!("{}:{}", plan.id, plan.digest)
}

/// Changes whenever what is shown of a plan would.
pub fn version(details: &PlanDetails) -> String {
    let PlanDetails { plan, status, approval, .. } = details;
    format!("{}-{status}-{}-{}-{}", plan.id, approval.given, approval.needed, plan.unknown_outcomes.len())
}

/// The first `limit` effects, and how many more there are.
pub fn effects(plan: &PlanReport, limit: usize) -> Html {
    html! {
        ol.effects {
            @for report in plan.effects.iter().take(limit) {
                li { (untrusted(&report.effect)) @if let Some(status) = report.status { " " span.badge { (status) } } }
            }
        }
        @if plan.effects.len() > limit {
            p { a href=(plan_link(&plan.id)) { "See the other " (count(plan.effects.len() - limit, "effect")) } }
        }
    }
}

/// Enter in a checkbox or a field presses a form's first button. This one does nothing outside a dialog.
pub fn no_implicit_submission() -> Html {
    html! { button hidden formmethod="dialog" formnovalidate {} }
}

impl Viewer {
    /// The reason and the two buttons.
    pub fn verdicts(&self, needs_reason: bool, may_approve: bool, suffix: &str) -> Html {
        html! {
            (no_implicit_submission())
            label for="reason" { "Reason " span.quiet { @if needs_reason { "(needed to approve)" } @else { "(optional)" } } }
            textarea #reason name="reason" rows="2" maxlength="2000" required[needs_reason] {}
            (self.proof())
            div.actions {
                button #deny.danger name="verdict" value="deny" formnovalidate { "Deny" (suffix) }
                @if may_approve { button #approve.primary name="verdict" value="approve" { "Approve" (suffix) } }
            }
        }
    }
}

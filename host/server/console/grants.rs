//! Standing grants.

use std::time::Duration;

use axum::response::{Redirect, Response};
use maud::{Html, html};
use serde::Deserialize;

use super::session::{Submission, Viewer};
use super::widgets::{countdown, untrusted};
use crate::admin::GrantReport;
use crate::crypto;
use crate::text::count;

/// How many plans "allow this again" covers in its hour.
pub const USES: usize = 10;

pub async fn page(viewer: Viewer) -> Response {
    let grants = viewer.admin.grants().await;
    viewer.finish(grants.map(|grants| {
        let version = crypto::digest(grants.iter().map(|grant| format!("{}{}", grant.id, grant.uses_left)).collect::<String>());
        let body = html! {
            h1 { "Grants" }
            p.quiet { "A grant is an admin’s approval, given ahead of time. It never covers a high-risk or irreversible plan." }
            div #grants data-live=(version) {
                @if grants.is_empty() {
                    div.card.empty {
                        h2 { "There are no live grants" }
                        p.quiet { "An admin can give one from an approved plan’s page, or with " code { "pawl grant add" } "." }
                    }
                }
                @for grant in &grants { (card(&viewer, grant)) }
            }
        };
        viewer.page("/grants", "Grants", body)
    }))
}

fn card(
    viewer: &Viewer,
    GrantReport { id, caller, tool, resources, arguments, by, expires_at, uses_left }: &GrantReport,
) -> Html {
    html! {
        form.card.grant method="post" action="/grants/revoke" {
            div {
                h2 { bdi { (caller) } " may run " code { (tool) } }
                p.facts { @for resource in resources { (untrusted(resource)) } }
                @if let Some(arguments) = arguments { p { "Only with the arguments " (untrusted(arguments)) } }
                p.quiet { (count(*uses_left, "use")) " and " (countdown(*expires_at)) " left · given by " bdi { (by) } " · " code { (id) } }
            }
            @if viewer.is_admin() {
                (viewer.proof())
                button.small.danger id={ "revoke-" (id) } name="grant" value=(id) aria-label={ "Revoke grant " (id) } { "Revoke" }
            }
        }
    }
}

#[derive(Deserialize)]
pub struct AllowAgain {
    plan: String,
}

#[derive(Deserialize)]
pub struct Revoke {
    grant: String,
}

pub async fn allow_again(Submission(viewer, _, AllowAgain { plan }): Submission<AllowAgain>) -> Response {
    let granted = viewer.admin.allow_again(&viewer.who, &plan, Duration::from_hours(1), USES).await;
    viewer.finish(granted.map(|_| Redirect::to("/grants")))
}

pub async fn revoke(Submission(viewer, _, Revoke { grant }): Submission<Revoke>) -> Response {
    let revoked = viewer.admin.revoke_grant(&viewer.who, &grant).await;
    viewer.finish(revoked.map(|()| Redirect::to("/grants")))
}

//! Signing in and out.

use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::SET_COOKIE;
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;

use super::form::{self, Common, Query};
use super::session::{Submission, cookie};
use super::{Console, layout};
use crate::clock::Timestamp;
use crate::error::Error;
use crate::policy::Role;
use crate::server::auth::{Identity, Rejection};
use crate::server::listener::Peer;
use crate::server::site::Site;
use crate::store::Session;

const LIFETIME: Duration = Duration::from_hours(12);
/// A proof is 256 random bits, in hex.
const PROOF_LENGTH: usize = 64;

pub async fn page(Query(fields): Query<Common>) -> Response {
    form(StatusCode::OK, &fields, None)
}

/// The sign-in page. After a refusal it shows what was typed, which the script puts back once the person returns.
pub fn form(status: StatusCode, fields: &Common, refusal: Option<&Error>) -> Response {
    // Only a refused form has anything typed in it. A link must not be able to suggest a reason.
    let typed = [("reason", &fields.reason), ("finding", &fields.finding)].into_iter().filter(|_| refusal.is_some());
    let typed = typed.filter_map(|(name, text)| Some((name, text.as_ref()?)));
    let body = html! {
        h1 { "Sign in" }
        p.quiet { "Use an approver’s or an admin’s token." }
        @if let Some(refusal) = refusal { (layout::problem(refusal)) }
        form.stack method="post" action="/sign-in" {
            input type="hidden" name="next" value=(fields.next_path());
            label for="token" { "Token" }
            input #token type="password" name="token" required autofocus autocomplete="current-password" spellcheck="false";
            button.primary { "Sign in" }
            @for (name, text) in typed {
                label { "Your " (name) " was" textarea name=(name) data-draft-for=(fields.next_path()) rows="3" readonly { (text) } }
            }
        }
    };
    (status, layout::bare("Sign in", body)).into_response()
}

pub async fn sign_in(
    State(Console { site, .. }): State<Console>,
    Extension(peer): Extension<Peer>,
    body: Body,
) -> Result<Response, Response> {
    let fields: Common = form::parse(&form::read(body).await?)?;
    let token = fields.token.as_deref().unwrap_or_default();
    let reject = |why: Rejection| form(why.status(), &fields, Some(&explain(&site, token, why)));
    let identity = match &fields.code {
        None => site.auth.identify(token, peer).await.map_err(reject)?,
        Some(code) => {
            let holder = site.gate.admin().take_sign_in_code(code).await.map_err(|_| reject(Rejection::Unavailable))?;
            let spent = Error::new("that sign-in link was already used, or is too old")
                .help("run “pawl console” again, or sign in with your token");
            let principal = holder.ok_or_else(|| form(StatusCode::UNAUTHORIZED, &fields, Some(&spent)))?;
            Identity { principal, expires: None, audience: None }
        }
    };
    identity.principal.must_be(Role::Approver).map_err(|_| reject(Rejection::Forbidden))?;
    let until = identity.expires.into_iter().fold(Timestamp::now() + LIFETIME, Timestamp::min);
    // A shorter proof might be guessed. A session without one takes the token with each form.
    let proof = fields.proof.iter().map(String::as_str).find(|proof| proof.len() == PROOF_LENGTH);
    let session = Session::new(identity.principal, identity.audience, proof);
    let secret = site.gate.admin().open_session(session, until).await.map_err(|_| reject(Rejection::Unavailable))?;
    Ok(([(SET_COOKIE, cookie(&site, &secret).to_string())], Redirect::to(fields.next_path())).into_response())
}

fn explain(site: &Site, token: &str, why: Rejection) -> Error {
    // Pawl's own tokens have no dots.
    let or_audiences = |help| token.contains('.').then(|| site.auth.explain_audiences()).flatten().unwrap_or(help);
    let (cause, help) = match why {
        Rejection::Unauthenticated => {
            ("that token was not accepted", or_audiences("check it, or ask an admin for one"))
        }
        Rejection::Forbidden => ("that token may not use the console", or_audiences("use an approver’s or an admin’s")),
        Rejection::Throttled => ("too many sign-ins have failed", "check the token, and wait a minute"),
        Rejection::Unavailable => ("tokens cannot be checked just now", "try again soon"),
    };
    Error::new(cause).help(help)
}

pub async fn sign_out(Submission(viewer, ..): Submission) -> Response {
    let mut gone = cookie(&viewer.console.site, "");
    gone.make_removal();
    let closed = viewer.close_session().await;
    viewer.finish(closed.map(|()| ([(SET_COOKIE, gone.to_string())], Redirect::to("/sign-in"))))
}

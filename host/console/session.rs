//! Signing in, and knowing who looks at a page or sends a form.

use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, RawQuery, Request, State};
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use cookie::{Cookie, SameSite};
use maud::html;
use url::form_urlencoded;

use super::{Console, layout};
use crate::clock::Timestamp;
use crate::error::Error;
use crate::gate::{Dossier, Gate};
use crate::policy::{Principal, Role};
use crate::web::{Peer, Rejection, Site, read_body};

const LIFETIME: Duration = Duration::from_hours(12);
const MAX_FORM: usize = 64 << 10;

/// Someone who is signed in.
pub struct Viewer {
    pub console: Console,
    pub who: Principal,
    pub csrf: String,
    pub read_only: bool,
    /// Some of the unknown outcomes, and how many there are.
    pub doubts: (Vec<Dossier>, usize),
    secret: String,
}

/// A form's or a query's fields, in order.
pub struct Fields(Vec<(String, String)>);

/// A form that came from one of the viewer's own pages.
pub struct Submission(pub Viewer, pub Fields);

impl Viewer {
    pub fn gate(&self) -> &Gate {
        &self.console.site.gate
    }

    pub fn is_admin(&self) -> bool {
        self.who.role == Role::Admin
    }
}

impl Fields {
    pub fn parse(text: impl AsRef<[u8]>) -> Self {
        Self(form_urlencoded::parse(text.as_ref()).into_owned().collect())
    }

    async fn read(body: Body) -> Result<Self, Response> {
        read_body(body, MAX_FORM).await.map(Self::parse).map_err(IntoResponse::into_response)
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0
            .iter()
            .filter(move |(key, _)| key == name)
            .map(|(_, value)| value.trim())
            .filter(|value| !value.is_empty())
    }

    pub fn get<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.all(name).next()
    }
}

/// Browsers share cookies among a host's ports, so each console's has a name of its own.
fn cookie(site: &Site, secret: &str) -> Cookie<'static> {
    let secure = site.url.starts_with("https:");
    let name = format!("{}pawl-{:.8}", if secure { "__Host-" } else { "" }, site.gate.admin().csrf_token(""));
    // Lax, so that a link from a chat opens signed in. No GET changes anything.
    Cookie::build((name, secret.to_owned())).path("/").http_only(true).secure(secure).same_site(SameSite::Lax).build()
}

impl FromRequestParts<Console> for Viewer {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, console: &Console) -> Result<Self, Response> {
        let (gate, ours) = (&console.site.gate, cookie(&console.site, ""));
        let headers = parts.headers.get_all(COOKIE).iter().filter_map(|header| header.to_str().ok());
        let sent = headers.flat_map(Cookie::split_parse).flatten().find(|sent| sent.name() == ours.name());
        let secret = sent.map(|sent| sent.value().to_owned()).unwrap_or_default();
        let down = |error: Error| layout::bare_failure(StatusCode::SERVICE_UNAVAILABLE, &error);
        let Some(who) = gate.admin().session(&secret).await.map_err(down)? else {
            let next: String = form_urlencoded::byte_serialize(parts.uri.path().as_bytes()).collect();
            return Err(match parts.method {
                Method::GET | Method::HEAD => Redirect::to(&format!("/sign-in?next={next}")).into_response(),
                _ => form(StatusCode::UNAUTHORIZED, "/", Some("You are not signed in, so nothing was done.")),
            });
        };
        let (csrf, read_only) =
            (gate.admin().csrf_token(&secret), gate.is_read_only(&gate.setup()).await.map_err(down)?);
        Ok(Self {
            console: console.clone(),
            who,
            csrf,
            read_only,
            doubts: gate.admin().doubts(3).await.map_err(down)?,
            secret,
        })
    }
}

impl FromRequest<Console> for Submission {
    type Rejection = Response;

    async fn from_request(request: Request, console: &Console) -> Result<Self, Response> {
        let (mut parts, body) = request.into_parts();
        let viewer = Viewer::from_request_parts(&mut parts, console).await?;
        let fields = Fields::read(body).await?;
        if !viewer.gate().admin().accepts_csrf_token(&viewer.secret, fields.get("csrf").unwrap_or_default()) {
            let error = Error::new("this form is not from your session, so nothing was done")
                .help("reload the page and try again");
            return Err(layout::bare_failure(StatusCode::FORBIDDEN, &error));
        }
        Ok(Self(viewer, fields))
    }
}

/// A path of the console's own, so that no link can send someone elsewhere once they have signed in.
pub fn local_path(path: Option<&str>) -> &str {
    let plain = |path: &&str| path.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'/');
    path.filter(plain).filter(|path| path.starts_with('/') && !path.contains("//")).unwrap_or("/")
}

pub async fn page(RawQuery(query): RawQuery) -> Response {
    form(StatusCode::OK, local_path(Fields::parse(query.unwrap_or_default()).get("next")), None)
}

fn form(status: StatusCode, next: &str, problem: Option<&str>) -> Response {
    let body = html! {
        h1 { "Sign in" }
        p.quiet { "Use an approver’s or an admin’s token." }
        @if let Some(problem) = problem { p.notice.bad role="alert" { (problem) } }
        form.stack method="post" action="/sign-in" {
            input type="hidden" name="next" value=(next);
            label for="token" { "Token" }
            input #token type="password" name="token" required autofocus autocomplete="current-password" spellcheck="false";
            button.primary { "Sign in" }
        }
    };
    (status, layout::bare("Sign in", body)).into_response()
}

pub async fn sign_in(
    State(Console { site, .. }): State<Console>,
    Extension(peer): Extension<Peer>,
    body: Body,
) -> Result<Response, Response> {
    let fields = Fields::read(body).await?;
    let next = local_path(fields.get("next"));
    let reject = |why: Rejection| {
        let problem = match why {
            Rejection::Unauthenticated => "That token was not accepted.",
            Rejection::Forbidden => "That token may not use the console.",
            Rejection::Throttled => "Too many sign-ins have failed. Check the token, and wait a minute.",
            Rejection::Unavailable => "Tokens cannot be checked just now. Try again soon.",
        };
        form(why.status(), next, Some(problem))
    };
    let identity = site.identify(fields.get("token").unwrap_or_default(), peer).await.map_err(reject)?;
    identity.principal.must_be(Role::Approver).map_err(|_| reject(Rejection::Forbidden))?;
    let until = identity.expires.into_iter().fold(Timestamp::now() + LIFETIME, Timestamp::min);
    let secret =
        site.gate.admin().open_session(&identity.principal, until).await.map_err(|_| reject(Rejection::Unavailable))?;
    Ok(([(SET_COOKIE, cookie(&site, &secret).to_string())], Redirect::to(next)).into_response())
}

pub async fn sign_out(Submission(viewer, _): Submission) -> Response {
    let mut gone = cookie(&viewer.console.site, "");
    gone.make_removal();
    let closed = viewer.gate().admin().close_session(&viewer.secret).await;
    viewer.finish(closed.map(|()| ([(SET_COOKIE, gone.to_string())], Redirect::to("/sign-in"))))
}

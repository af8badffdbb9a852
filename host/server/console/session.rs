//! Knowing who looks at a page or sends a form.
//!
//! Browsers send a cookie to every port of its host, so the cookie only opens pages. A form must also carry the
//! session's proof, which `assets/proof.js` keeps in storage of this port alone, or else the person's own token.

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header::COOKIE;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use cookie::{Cookie, SameSite};
use maud::{Html, html};
use serde::de::{DeserializeOwned, IgnoredAny};
use url::form_urlencoded;

use super::form::{self, Common};
use super::{Console, layout, sign_in};
use crate::admin::Admin;
use crate::error::{Error, ErrorKind, Result};
use crate::gate::checks::is_read_only;
use crate::gate::{Gate, PlanDetails};
use crate::policy::{Principal, Role};
use crate::server::listener::Peer;
use crate::server::site::Site;
use crate::store::Session;

/// Someone who is signed in.
pub struct Viewer {
    pub console: Console,
    pub admin: Admin,
    pub who: Principal,
    pub read_only: bool,
    /// Some of the unknown outcomes, and how many there are.
    pub unknown_outcomes: (Vec<PlanDetails>, usize),
    session: Session,
    secret: String,
}

/// A form that the viewer is proved to have sent.
pub struct Submission<T = IgnoredAny>(pub Viewer, pub Common, pub T);

/// Browsers share cookies among a host's ports, so each console's has a name of its own.
pub fn cookie(site: &Site, secret: &str) -> Cookie<'static> {
    let secure = site.url.starts_with("https:");
    let name = format!("{}pawl-{:.8}", if secure { "__Host-" } else { "" }, site.gate.admin().store_id());
    // Lax, so that a link from a chat opens signed in. No GET changes anything.
    Cookie::build((name, secret.to_owned())).path("/").http_only(true).secure(secure).same_site(SameSite::Lax).build()
}

impl Viewer {
    /// The holder of the session that a request's cookie names.
    async fn find(headers: &HeaderMap, console: &Console) -> Result<Option<Self>> {
        let (gate, ours) = (&console.site.gate, cookie(&console.site, ""));
        let headers = headers.get_all(COOKIE).iter().filter_map(|header| header.to_str().ok());
        let sent = headers.flat_map(Cookie::split_parse).flatten().find(|sent| sent.name() == ours.name());
        let (secret, loaded) = (sent.map(|sent| sent.value().to_owned()).unwrap_or_default(), gate.loaded());
        // A session that a JWT opened holds only while that JWT's audience is the console's.
        let audience = loaded.config.oidc.as_ref().and_then(|oidc| oidc.console_audience());
        let holds = |session: &Session| session.audience.is_none() || session.audience.as_deref() == audience;
        let Some(session) = gate.admin().session(&secret).await?.filter(holds) else { return Ok(None) };
        Ok(Some(Self {
            console: console.clone(),
            admin: gate.admin(),
            who: session.principal.clone(),
            read_only: is_read_only(&gate.store, &loaded).await?,
            unknown_outcomes: gate.admin().unknown_outcomes(3).await?,
            session,
            secret,
        }))
    }

    pub fn gate(&self) -> &Gate {
        &self.console.site.gate
    }

    pub fn is_admin(&self) -> bool {
        self.who.role == Role::Admin
    }

    pub async fn close_session(&self) -> Result<()> {
        self.admin.close_session(&self.secret).await
    }

    /// The field that every form carries. It is hidden while the script has a proof to send in its place.
    pub fn proof(&self) -> Html {
        html! { label.token { "Your token" input type="password" name="token" autocomplete="off" spellcheck="false"; } }
    }

    /// Checks that a form came from the viewer, and not from someone who only has their cookie.
    async fn check_proof(&self, fields: &Common, peer: Option<Peer>) -> Result<()> {
        if fields.proof.iter().any(|proof| self.session.accepts_proof(proof)) {
            return Ok(());
        }
        let refusal = |cause: &str| Error::new(format!("{cause}, so nothing was done")).of(ErrorKind::Forbidden);
        let Some((token, peer)) = fields.token.as_deref().zip(peer) else {
            return Err(refusal("the form came with neither this sign-in’s proof nor your token")
                .help("sign in again, and fill in “Your token” if the form shows that field"));
        };
        match self.console.site.auth.identify(token, peer).await {
            Ok(identity) if identity.principal == self.who => Ok(()),
            _ => Err(refusal("the token in the form could not be confirmed as the one that you signed in with")
                .help("sign in again, and send the form with that same token")),
        }
    }
}

impl FromRequestParts<Console> for Viewer {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, console: &Console) -> Result<Self, Response> {
        let viewer = Self::find(&parts.headers, console).await;
        viewer.map_err(|error| layout::bare_failure(StatusCode::SERVICE_UNAVAILABLE, &error))?.ok_or_else(|| {
            let next: String = form_urlencoded::byte_serialize(parts.uri.path().as_bytes()).collect();
            Redirect::to(&format!("/sign-in?next={next}")).into_response()
        })
    }
}

impl<T: DeserializeOwned> FromRequest<Console> for Submission<T> {
    type Rejection = Response;

    async fn from_request(request: Request, console: &Console) -> Result<Self, Response> {
        let (parts, body) = request.into_parts();
        let body = form::read(body).await?;
        let fields = form::parse(&body)?;
        let proved = async {
            let viewer = Viewer::find(&parts.headers, console).await?.ok_or_else(|| {
                Error::new("you are not signed in, so nothing was done")
                    .of(ErrorKind::Unauthenticated)
                    .help("sign in, and send the form again")
            })?;
            viewer.check_proof(&fields, parts.extensions.get().copied()).await.map(|()| viewer)
        };
        match proved.await {
            Ok(viewer) => Ok(Self(viewer, fields, form::parse(&body)?)),
            Err(error) => Err(sign_in::form(crate::server::site::status_of(&error), &fields, Some(&error))),
        }
    }
}

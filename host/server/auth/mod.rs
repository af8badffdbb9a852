//! Who a request comes from.

mod jwt;
mod oidc;

use std::collections::HashMap;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::http::header::{AUTHORIZATION, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use jsonwebtoken::Header;
use parking_lot::Mutex;
use serde_json::json;

pub use oidc::resource_metadata;
use oidc::{Keys, Refusal};

use super::listener::Peer;
use crate::clock::Timestamp;
use crate::config::OidcConfig;
use crate::error::ErrorKind;
use crate::gate::Gate;
use crate::policy::Principal;

/// How many sign-ins may fail in a [`WINDOW`] from one address.
const FAILURES: u32 = 10;
const WINDOW: Duration = Duration::from_secs(60);
/// The most addresses whose failures are counted separately. Past that, every failure is throttled.
const ADDRESSES: usize = 65_536;

const NO_CONSOLE_AUDIENCE: &str =
    "no JWT can decide or sign in until `console_audience` is set under [oidc]; set it, or use a Pawl token";
const TWO_AUDIENCES: &str = "a JWT needs a name and a role, and works only at /mcp if its `aud` has `audience`; \
                             to decide or sign in, use one that is for `console_audience` alone";

/// Someone whose token was accepted.
pub struct Identity {
    pub principal: Principal,
    /// When that token ends, if it does.
    pub expires: Option<Timestamp>,
    /// The `console_audience` under which a person's JWT was accepted.
    pub audience: Option<String>,
}

/// Why a request is rejected. No variant reveals anything about the token.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rejection {
    Unauthenticated,
    Forbidden,
    Throttled,
    /// The store or the issuer could not be asked.
    Unavailable,
}

/// Checks Pawl's own tokens, and JWTs from the configured issuer.
pub struct Authenticator {
    gate: Arc<Gate>,
    /// Where Pawl is reached.
    url: String,
    keys: Keys,
    failures: Mutex<Option<(Instant, HashMap<IpAddr, u32>)>>,
    /// When each cause for refusing a JWT was last logged.
    logged: Mutex<HashMap<&'static str, Instant>>,
}

impl Authenticator {
    pub fn new(gate: Arc<Gate>, url: String) -> Self {
        let (keys, failures, logged) = Default::default();
        Self { gate, url, keys, failures, logged }
    }

    /// Only failures are throttled. Tokens are too long to guess, and behind a proxy a lockout would be everyone's.
    fn count_failure(&self, Peer(address): Peer) -> Rejection {
        let mut failures = self.failures.lock();
        failures.take_if(|(since, _)| since.elapsed() >= WINDOW);
        let (_, counts) = failures.get_or_insert_with(|| (Instant::now(), HashMap::new()));
        if counts.len() >= ADDRESSES {
            return Rejection::Throttled;
        }
        let count = counts.entry(address).and_modify(|count| *count = count.saturating_add(1)).or_insert(1);
        if *count > FAILURES {
            return Rejection::Throttled;
        }
        tracing::warn!("a sign-in from {address} failed");
        Rejection::Unauthenticated
    }

    /// Logs each cause at most once in a [`WINDOW`], however many requests it affects.
    fn log_refusal(&self, cause: &'static str) {
        let mut logged = self.logged.lock();
        if logged.get(cause).is_none_or(|last| last.elapsed() >= WINDOW) {
            logged.insert(cause, Instant::now());
            tracing::warn!("a JWT is refused: {cause}");
        }
    }

    /// The holder of one of Pawl's own tokens, or of a JWT from the configured issuer.
    pub async fn identify(&self, token: &str, peer: Peer) -> Result<Identity, Rejection> {
        let loaded = self.gate.loaded();
        if let Some(oidc) = &loaded.config.oidc
            && let Ok(header) = jsonwebtoken::decode_header(token)
        {
            // Never throttled: a client refreshes only on 401, and a retired key looks like any other wrong one.
            return self.identify_jwt(token, &header, oidc, &loaded.config.home).await.map_err(
                |Refusal(why, cause)| {
                    self.log_refusal(cause);
                    why
                },
            );
        }
        match self.gate.admin().authenticate(token).await {
            Ok(principal) => Ok(Identity { principal, expires: None, audience: None }),
            Err(error) if error.kind == ErrorKind::Unauthenticated => Err(self.count_failure(peer)),
            Err(_) => Err(Rejection::Unavailable),
        }
    }

    async fn identify_jwt(
        &self,
        token: &str,
        header: &Header,
        oidc: &OidcConfig,
        home: &Path,
    ) -> Result<Identity, Refusal> {
        let identity = self.keys.verify(token, header, oidc, home).await?;
        // A JWT may not use a Pawl user's name, because rules and the audit log identify people by name.
        match self.gate.admin().is_taken(&identity.principal.name).await {
            Ok(false) => Ok(identity),
            Ok(true) => Err(Refusal(Rejection::Forbidden, "its name is reserved, or is a Pawl user's")),
            Err(_) => Err(Refusal(Rejection::Unavailable, "the store cannot be read")),
        }
    }

    /// Which JWTs work where, for someone who was refused. A missing `console_audience` is also logged.
    pub fn explain_audiences(&self) -> Option<&'static str> {
        if self.gate.loaded().config.oidc.as_ref()?.console_audience.is_some() {
            return Some(TWO_AUDIENCES);
        }
        self.log_refusal(NO_CONSOLE_AUDIENCE);
        Some(NO_CONSOLE_AUDIENCE)
    }

    /// The holder of a request's bearer token.
    pub async fn bearer(&self, headers: &HeaderMap, peer: Peer) -> Result<Principal, Rejection> {
        let credentials = headers.get(AUTHORIZATION).and_then(|header| header.to_str().ok()?.split_once(' '));
        // A client may first ask without a token, to learn where to get one. That does not count as a failed sign-in.
        let (_, token) = credentials
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or(Rejection::Unauthenticated)?;
        Ok(self.identify(token.trim(), peer).await?.principal)
    }

    pub fn reject(&self, why: Rejection) -> Response {
        let mut body = Json(json!({ "error": why.status().canonical_reason().unwrap_or_default().to_lowercase() }));
        if why == Rejection::Forbidden
            && let Some(help) = self.explain_audiences()
        {
            body.0["help"] = help.into();
        }
        let challenge = match self.gate.loaded().config.oidc {
            Some(_) => format!("Bearer resource_metadata=\"{}/.well-known/oauth-protected-resource/mcp\"", self.url),
            None => "Bearer".into(),
        };
        match why {
            Rejection::Unauthenticated => (why.status(), [(WWW_AUTHENTICATE, challenge)], body).into_response(),
            Rejection::Throttled => (why.status(), [(RETRY_AFTER, WINDOW.as_secs())], body).into_response(),
            Rejection::Forbidden | Rejection::Unavailable => (why.status(), body).into_response(),
        }
    }
}

impl Rejection {
    pub fn status(self) -> StatusCode {
        match self {
            Self::Unauthenticated => StatusCode::UNAUTHORIZED,
            Self::Forbidden => StatusCode::FORBIDDEN,
            Self::Throttled => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

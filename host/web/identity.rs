//! Who a request comes from.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use axum::Json;
use axum::http::header::{AUTHORIZATION, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::json;

use super::oidc::Keys;
use super::{Peer, Site};
use crate::clock::Timestamp;
use crate::error::ErrorKind;
use crate::policy::Principal;

/// How many sign-ins may fail in a [`WINDOW`] from one address.
const FAILURES: u32 = 10;
const WINDOW: Duration = Duration::from_secs(60);
/// The most addresses that are counted apart. Past that, all failures are too many.
const ADDRESSES: usize = 65_536;

/// Someone whose token held.
pub struct Identity {
    pub principal: Principal,
    /// When that token ends, if it does.
    pub expires: Option<Timestamp>,
}

/// Why a request is not let in. None says more than its status.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rejection {
    Unauthenticated,
    Forbidden,
    Throttled,
    /// The store or the issuer could not be asked.
    Unavailable,
}

#[derive(Default)]
pub struct Doorman {
    keys: Keys,
    failures: Mutex<Option<(Instant, HashMap<IpAddr, u32>)>>,
}

impl Doorman {
    /// Only failures are throttled. Tokens are too long to guess, and behind a proxy a lockout would be everyone's.
    fn turn_away(&self, Peer(address): Peer) -> Rejection {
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
}

impl Site {
    /// The holder of one of Pawl's own tokens, or of a JWT from the configured issuer.
    pub async fn identify(&self, token: &str, peer: Peer) -> Result<Identity, Rejection> {
        let (setup, admin) = (self.gate.setup(), self.gate.admin());
        let identity = match &setup.config.oidc {
            Some(oidc) if token.contains('.') => {
                match self.doorman.keys.verify(token, oidc, &setup.config.home).await {
                    // One name is one person, in rules and in the audit log.
                    Ok(identity) => match admin.is_taken(&identity.principal.name).await {
                        Ok(taken) => Some(identity).filter(|_| !taken).ok_or(Rejection::Forbidden),
                        Err(_) => Err(Rejection::Unavailable),
                    },
                    rejected => rejected,
                }
            }
            _ => match admin.authenticate(token).await {
                Ok(principal) => Ok(Identity { principal, expires: None }),
                Err(error) if error.kind == ErrorKind::Unauthenticated => Err(Rejection::Unauthenticated),
                Err(_) => Err(Rejection::Unavailable),
            },
        };
        identity.map_err(|why| if why == Rejection::Unauthenticated { self.doorman.turn_away(peer) } else { why })
    }

    /// The holder of a request's bearer token.
    pub async fn bearer(&self, headers: &HeaderMap, peer: Peer) -> Result<Principal, Rejection> {
        let credentials = headers.get(AUTHORIZATION).and_then(|header| header.to_str().ok()?.split_once(' '));
        // A client may first ask without one, to learn where to get it. That is no failed sign-in.
        let (_, token) = credentials
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or(Rejection::Unauthenticated)?;
        Ok(self.identify(token.trim(), peer).await?.principal)
    }

    pub fn reject(&self, why: Rejection) -> Response {
        let body = Json(json!({ "error": why.status().canonical_reason().unwrap_or_default().to_lowercase() }));
        let challenge = match self.gate.setup().config.oidc {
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

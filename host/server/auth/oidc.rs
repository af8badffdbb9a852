//! JWTs from the team's identity provider.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, Validation};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Authenticator, Identity, Rejection, jwt};
use crate::backend::Dialer;
use crate::config::{OidcConfig, private_url};
use crate::error::root_cause;
use crate::files::resolve;

/// How long keys are used before they are fetched again, and how long if the issuer cannot be reached.
const FRESH: Duration = Duration::from_secs(300);
const USABLE: Duration = Duration::from_hours(1);
/// The least time between fetches, so that made-up key ids cannot flood the issuer.
const REFETCH: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const LEEWAY_SECONDS: u64 = 5;

const EXPIRED: Refusal = Refusal(Rejection::Unauthenticated, "it has expired");

/// The answer to a JWT that is not accepted, and the cause for the log. The cause quotes nothing from the token.
#[derive(Clone, Copy)]
pub struct Refusal(pub Rejection, pub &'static str);

#[derive(Default)]
pub struct Keys {
    known: Arc<Mutex<Option<Arc<KeySet>>>>,
    last_fetch: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

struct KeySet {
    /// The configuration that it was fetched under, so that a changed configuration never trusts the old keys.
    source: (String, Option<String>),
    fetched: Instant,
    keys: Vec<(Option<String>, DecodingKey)>,
}

fn source(config: &OidcConfig) -> (String, Option<String>) {
    (config.issuer.get_ref().clone(), config.jwks_url.as_ref().map(|url| url.get_ref().clone()))
}

impl Keys {
    pub async fn verify(
        &self,
        token: &str,
        header: &Header,
        config: &OidcConfig,
        home: &Path,
    ) -> Result<Identity, Refusal> {
        // Refusing needs no signature, so a client is told to refresh even while the issuer's keys cannot be had.
        if has_expired(token) {
            return Err(EXPIRED);
        }
        let set = self.holding(&header.kid, config, home).await;
        let set = set.ok_or(Refusal(Rejection::Unavailable, "the issuer's keys cannot be fetched"))?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[config.issuer.get_ref()]);
        validation.set_audience(&Vec::from_iter(config.console_audience().into_iter().chain([&*config.audience])));
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        (validation.validate_nbf, validation.leeway) = (true, LEEWAY_SECONDS);
        for (_, key) in set.keys.iter().filter(|(id, _)| header.kid.is_none() || *id == header.kid) {
            let cause = match jsonwebtoken::decode::<Value>(token, key, &validation).map_err(|error| error.into_kind())
            {
                Ok(verified) => {
                    return jwt::identity(&verified.claims, config).map_err(|why| Refusal(Rejection::Forbidden, why));
                }
                Err(ErrorKind::ExpiredSignature) => return Err(EXPIRED),
                Err(ErrorKind::ImmatureSignature) => "its `nbf` is in the future; check both clocks",
                Err(ErrorKind::InvalidIssuer) => "its `iss` is not `issuer`",
                Err(ErrorKind::InvalidAudience) if config.console_audience.is_none() => {
                    "its `aud` lacks `audience`, and no `console_audience` is set"
                }
                Err(ErrorKind::InvalidAudience) => "its `aud` has neither `audience` nor `console_audience`",
                Err(ErrorKind::MissingRequiredClaim(_)) => "it lacks one of `exp`, `iss`, `aud` and `sub`",
                Err(_) => continue,
            };
            return Err(Refusal(Rejection::Unauthenticated, cause));
        }
        Err(Refusal(Rejection::Unauthenticated, "none of the issuer's current keys signed it"))
    }

    /// The issuer's keys, fetched again if they are old or lack this one.
    async fn holding(&self, id: &Option<String>, config: &OidcConfig, home: &Path) -> Option<Arc<KeySet>> {
        let within =
            |age| self.known.lock().clone().filter(|set| set.fetched.elapsed() < age && set.source == source(config));
        let holding = |age| within(age).filter(|set| id.is_none() || set.keys.iter().any(|(known, _)| known == id));
        if let Some(set) = holding(FRESH) {
            return Some(set);
        }
        let turn = Arc::clone(&self.last_fetch);
        // A request that the cached keys can serve does not wait for a fetch that is under way.
        let mut last_fetch = match (Arc::clone(&turn).try_lock_owned(), holding(USABLE)) {
            (Ok(turn), _) => turn,
            (Err(_), Some(set)) => return Some(set),
            (Err(_), None) => turn.lock_owned().await,
        };
        if holding(FRESH).is_none() && last_fetch.is_none_or(|last| last.elapsed() >= REFETCH) {
            let (known, config, home) = (Arc::clone(&self.known), config.clone(), home.to_owned());
            // On its own task, so that a client that hangs up can neither stop it nor cause another.
            let fetching = tokio::spawn(async move {
                match fetch(&config, &home).await {
                    Ok(set) => *known.lock() = Some(Arc::new(set)),
                    Err(why) => tracing::error!("cannot fetch the keys of {}: {why}", config.issuer),
                }
                *last_fetch = Some(Instant::now());
            });
            _ = fetching.await;
        }
        within(USABLE)
    }
}

fn has_expired(token: &str) -> bool {
    let expiry = jsonwebtoken::dangerous::insecure_decode::<Value>(token).ok().and_then(|it| it.claims["exp"].as_u64());
    expiry.is_some_and(|expiry| expiry.saturating_add(LEEWAY_SECONDS) < jsonwebtoken::get_current_timestamp())
}

async fn fetch(config: &OidcConfig, home: &Path) -> Result<KeySet, String> {
    let get = async |url: &str| -> Result<Value, String> {
        let url = private_url(url)?;
        let dialer = Dialer::to(&url, config.ca_file.as_ref().map(|file| resolve(home, file)).as_deref())?;
        let request = dialer.http()?.get(url).timeout(FETCH_TIMEOUT);
        async { request.send().await?.error_for_status()?.json().await }.await.map_err(|error| root_cause(&error))
    };
    let (issuer, configured) = source(config);
    let url = match configured {
        Some(url) => url,
        None => {
            let discovered = get(&format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'))).await?;
            let url = discovered["jwks_uri"].as_str().filter(|_| discovered["issuer"] == issuer);
            url.ok_or("its discovery document names another issuer, or no `jwks_uri`")?.into()
        }
    };
    // Unusable keys are skipped, so that the others still work. So are HMAC keys: anyone could sign with a published
    // one.
    let keys = get(&url).await?["keys"].as_array().cloned().unwrap_or_default().into_iter().filter_map(|key| {
        let key = serde_json::from_value::<Jwk>(key)
            .ok()
            .filter(|key| key.common.public_key_use != Some(PublicKeyUse::Encryption))?;
        let decoding = DecodingKey::from_jwk(&key).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
        Some((key.common.key_id, decoding))
    });
    Ok(KeySet { source: source(config), fetched: Instant::now(), keys: keys.collect() })
}

/// RFC 9728: tells a client where to get a token.
pub async fn resource_metadata(State(auth): State<Arc<Authenticator>>) -> Result<Json<Value>, StatusCode> {
    let loaded = auth.gate.loaded();
    let oidc = loaded.config.oidc.as_ref().ok_or(StatusCode::NOT_FOUND)?;
    Ok(Json(json!({
        "resource": format!("{}/mcp", auth.url),
        "resource_name": "Pawl",
        "authorization_servers": [oidc.issuer.get_ref()],
        "bearer_methods_supported": ["header"],
    })))
}

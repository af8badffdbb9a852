//! JWTs from the team's identity provider.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Identity, Rejection, Site};
use crate::clock::Timestamp;
use crate::config::{OidcConfig, private_url};
use crate::net::{Dialer, cause};
use crate::policy::{Principal, Role};

/// How long keys are used before they are fetched again, and how long if the issuer cannot be reached.
const FRESH: Duration = Duration::from_secs(300);
const USABLE: Duration = Duration::from_hours(1);
/// The least time between fetches, so that made-up key ids cannot flood the issuer.
const REFETCH: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);
const LEEWAY_SECONDS: u64 = 5;
const MAX_NAME: usize = 256;

#[derive(Default)]
pub struct Keys {
    known: Arc<Mutex<Option<Arc<KeySet>>>>,
    last_fetch: Arc<tokio::sync::Mutex<Option<Instant>>>,
}

struct KeySet {
    /// What it was fetched under, so that a changed configuration never trusts the old keys.
    source: (String, Option<String>),
    fetched: Instant,
    keys: Vec<(Option<String>, DecodingKey)>,
}

fn source(config: &OidcConfig) -> (String, Option<String>) {
    (config.issuer.get_ref().clone(), config.jwks_url.as_ref().map(|url| url.get_ref().clone()))
}

impl Keys {
    pub async fn verify(&self, token: &str, config: &OidcConfig, home: &Path) -> Result<Identity, Rejection> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| Rejection::Unauthenticated)?;
        let set = self.holding(&header.kid, config, home).await.ok_or(Rejection::Unavailable)?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[config.issuer.get_ref()]);
        validation.set_audience(&[&config.audience]);
        validation.set_required_spec_claims(&["exp", "iss", "aud", "sub"]);
        (validation.validate_nbf, validation.leeway) = (true, LEEWAY_SECONDS);
        let mut keys = set.keys.iter().filter(|(id, _)| header.kid.is_none() || *id == header.kid);
        // Claims are checked after the signature, so only a token that the issuer did sign is logged.
        let explain = |error: &jsonwebtoken::errors::Error| {
            use jsonwebtoken::errors::ErrorKind::*;
            if matches!(
                error.kind(),
                ExpiredSignature | ImmatureSignature | InvalidAudience | InvalidIssuer | MissingRequiredClaim(_)
            ) {
                tracing::warn!("a token from the issuer is refused: {error}");
            }
        };
        let claims =
            keys.find_map(|(_, key)| jsonwebtoken::decode::<Value>(token, key, &validation).inspect_err(explain).ok());
        identity(&claims.ok_or(Rejection::Unauthenticated)?.claims, config).inspect_err(|_| {
            tracing::warn!(
                "a token from the issuer gives no name or role; check `name_claim`, `roles_claim` and `roles`"
            )
        })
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
        // Keys that will still do are not kept waiting for a fetch that is under way.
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

async fn fetch(config: &OidcConfig, home: &Path) -> Result<KeySet, String> {
    let get = async |url: &str| -> Result<Value, String> {
        let url = private_url(url)?;
        let dialer = Dialer::to(&url, config.ca_file.as_ref().map(|file| home.join(file)).as_deref())?;
        let request = dialer.http()?.get(url).timeout(FETCH_TIMEOUT);
        async { request.send().await?.error_for_status()?.json().await }.await.map_err(|error| cause(&error))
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
    // One key of a kind that is not known must not cost the others. A shared secret that is published is none.
    let keys = get(&url).await?["keys"].as_array().cloned().unwrap_or_default().into_iter().filter_map(|key| {
        let key = serde_json::from_value::<Jwk>(key)
            .ok()
            .filter(|key| key.common.public_key_use != Some(PublicKeyUse::Encryption))?;
        let decoding = DecodingKey::from_jwk(&key).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
        Some((key.common.key_id, decoding))
    });
    Ok(KeySet { source: source(config), fetched: Instant::now(), keys: keys.collect() })
}

fn identity(claims: &Value, config: &OidcConfig) -> Result<Identity, Rejection> {
    // A claim's name is tried whole first, since some issuers use URLs for them.
    let claim = |name: &str| claims.get(name).or_else(|| claims.pointer(&format!("/{}", name.replace('.', "/"))));
    let name = claim(config.name_claim.as_deref().unwrap_or("sub")).and_then(Value::as_str);
    let name = name.filter(|name| (1..=MAX_NAME).contains(&name.len()) && crate::text::inert(name) == **name);
    let held: Vec<_> = match claim(config.roles_claim.as_deref().unwrap_or("roles")) {
        Some(Value::Array(values)) => values.iter().filter_map(Value::as_str).collect(),
        Some(Value::String(values)) => values.split(' ').collect(),
        _ => Vec::new(),
    };
    let holds = |role: &Role| match (&config.roles, role) {
        (None, _) => held.contains(&&*role.to_string()),
        (Some(roles), Role::Agent) => roles.agent.iter().any(|value| held.contains(&&**value)),
        (Some(roles), Role::Approver) => roles.approver.iter().any(|value| held.contains(&&**value)),
        (Some(roles), Role::Admin) => roles.admin.iter().any(|value| held.contains(&&**value)),
    };
    // A token that an agent can use decides nothing, whatever else it claims.
    let role = [Role::Agent, Role::Admin, Role::Approver].into_iter().find(holds);
    let ((name, role), subject) = name.zip(role).zip(claims["sub"].as_str()).ok_or(Rejection::Forbidden)?;
    let expires = Some(Timestamp((claims["exp"].as_f64().ok_or(Rejection::Unauthenticated)? * 1000.0) as i64));
    Ok(Identity { principal: Principal::outsider(config.issuer.get_ref(), subject, name, role), expires })
}

/// RFC 9728: tells a client where to get a token.
pub async fn metadata(State(site): State<Arc<Site>>) -> Result<Json<Value>, StatusCode> {
    let setup = site.gate.setup();
    let oidc = setup.config.oidc.as_ref().ok_or(StatusCode::NOT_FOUND)?;
    Ok(Json(json!({
        "resource": format!("{}/mcp", site.url),
        "resource_name": "Pawl",
        "authorization_servers": [oidc.issuer.get_ref()],
        "bearer_methods_supported": ["header"],
    })))
}

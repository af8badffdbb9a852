//! Who a verified JWT names, and in which role.

use serde_json::Value;

use super::Identity;
use crate::clock::Timestamp;
use crate::config::OidcConfig;
use crate::policy::{Principal, Role};

const MAX_NAME: usize = 256;
/// The claims that OAuth defines as lists separated by spaces. In any other, a space is part of the value.
const SPACE_SEPARATED: [&str; 2] = ["scope", "scp"];

/// The holder of a JWT whose signature, issuer, audience and times have been checked. The error is for the log.
pub fn identity(claims: &Value, config: &OidcConfig) -> Result<Identity, &'static str> {
    let subject = claims["sub"].as_str().ok_or("its `sub` is not text")?;
    let role = role(claims, config).ok_or("it gives no role; check `roles_claim` and `roles`")?;
    let named = Principal::from_oidc(config.issuer.get_ref(), subject, name(claims, config)?, role);
    // An agent's client may hold any token with the agents' audience, so such a token is always an agent's.
    let (principal, audience) = match (values(&claims["aud"]).contains(&config.audience.as_str()), role) {
        (true, Role::Agent) => (named, None),
        (true, _) => (named.into_agent(), None),
        (false, Role::Agent) => return Err("it is for `console_audience`, and has one of the values of an agent"),
        (false, _) => (named, config.console_audience().map(Into::into)),
    };
    let expires = claims["exp"].as_f64().ok_or("its `exp` is not a number")?;
    Ok(Identity { principal, expires: Some(Timestamp((expires * 1000.0) as i64)), audience })
}

fn name<'a>(claims: &'a Value, config: &OidcConfig) -> Result<&'a str, &'static str> {
    let key = config.name_claim.as_deref().unwrap_or("sub");
    // Some issuers leave this claim out, and some send it as text.
    let verified = &claims["email_verified"];
    if key == "email" && !(verified.is_null() || verified == true || verified == "true") {
        return Err("its `email_verified` is not true; verify the address with the issuer");
    }
    let name = claim(claims, key).as_str();
    name.filter(|name| (1..=MAX_NAME).contains(&name.len()) && crate::text::escape(name) == **name)
        .ok_or("it gives no usable name; check `name_claim`")
}

fn role(claims: &Value, config: &OidcConfig) -> Option<Role> {
    let key = config.roles_claim.as_deref().unwrap_or("roles");
    let held = match claim(claims, key) {
        Value::String(list) if SPACE_SEPARATED.contains(&key) => list.split(' ').collect(),
        other => values(other),
    };
    let holds_any = |values: &[String]| values.iter().any(|value| held.contains(&value.as_str()));
    let holds = |role: &Role| match (&config.roles, role) {
        (None, _) => holds_any(&[role.to_string()]),
        (Some(roles), Role::Agent) => holds_any(&roles.agent),
        (Some(roles), Role::Approver) => holds_any(&roles.approver),
        (Some(roles), Role::Admin) => holds_any(&roles.admin),
    };
    // A subject with an agent's role value is only an agent, whatever other roles it has.
    [Role::Agent, Role::Admin, Role::Approver].into_iter().find(holds)
}

/// A claim's name is tried whole first, since some issuers use URLs for them.
fn claim<'a>(claims: &'a Value, key: &str) -> &'a Value {
    claims.get(key).or_else(|| claims.pointer(&format!("/{}", key.replace('.', "/")))).unwrap_or(&Value::Null)
}

/// The strings of a claim that is one string or a list of them.
fn values(claim: &Value) -> Vec<&str> {
    claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice).iter().filter_map(Value::as_str).collect()
}

//! Establishing that the server applies the configured namespace.
//!
//! Community Vault, and OpenBao before 2.3, echo `X-Vault-Namespace` and serve the root namespace.
//! `sys/health` tells them apart and needs no policy: it exists only in the root namespace, so a
//! server that applies the header does not serve it.

use pawl_sdk::prelude::*;

pub const HEALTH: &str = "/v1/sys/health";

/// Either a health report or an error.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Health {
    version: Option<String>,
    enterprise: bool,
    errors: Vec<String>,
}

/// The namespace that requests reach, or none for the root. It fails unless the server applies `header`.
pub fn verified(header: Option<&str>) -> Result<Option<String>> {
    let name = header.unwrap_or_default().trim().trim_matches('/');
    if matches!(name, "" | "root") {
        return Ok(None);
    }
    let response = http::get(HEALTH).query("standbyok", true).query("perfstandbyok", true).send()?;
    let Health { version, enterprise, errors } = serde_json::from_slice(response.body()).unwrap_or_default();
    let says = |words: &str| errors.iter().any(|error| error.contains(words));
    let problem = match (response.status(), version) {
        // OpenBao's answer, and Vault Enterprise's.
        (400, _) if says("unavailable in namespaces") => None,
        (404, _) if says("unsupported path") => None,
        (_, Some(version)) if enterprise || version.contains("+ent") => None,
        (_, Some(_)) => Some("this server has no namespaces, and would act on the root one".into()),
        (status, None) => match response.success() {
            Err(down @ Error::Unavailable(_)) => return Err(down),
            _ => Some(format!("GET {HEALTH} (HTTP {status}) does not show that this server has namespaces")),
        },
    };
    let Some(problem) = problem else { return Ok(Some(name.into())) };
    Err(Error::refused(format!(
        "`headers` names the namespace `{name}`, but {problem}; point `url` at Vault Enterprise or OpenBao 2.3 or \
         later, or remove `X-Vault-Namespace` if the root namespace is meant"
    )))
}

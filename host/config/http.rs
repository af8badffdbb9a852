//! `[http]`, `[oidc]` and `[[webhooks]]`.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;
use url::Url;

use super::{Endpoint, SecretSource, Source};
use crate::error::{Error, Result};
use crate::files::resolve;
use crate::tls;

/// How Pawl is reached.
#[derive(Debug, Default, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct HttpConfig {
    /// Where clients and browsers find it, if not at the address that it listens on.
    pub url: Option<Spanned<Endpoint>>,
    pub certificate: Option<Spanned<PathBuf>>,
    pub key: Option<Spanned<PathBuf>>,
    /// Whether something in front of it terminates TLS.
    #[serde(default)]
    pub behind_proxy: bool,
}

/// The issuer whose JWTs are accepted beside Pawl's own tokens.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OidcConfig {
    /// Kept as written, because a token's `iss` must equal it.
    pub issuer: Spanned<String>,
    /// A JWT for this audience is always an agent's.
    pub audience: String,
    /// The audience of people's JWTs. Without it, no JWT decides.
    pub console_audience: Option<Spanned<String>>,
    /// Found by discovery if it is left out.
    pub jwks_url: Option<Spanned<String>>,
    pub ca_file: Option<PathBuf>,
    pub name_claim: Option<String>,
    pub roles_claim: Option<String>,
    /// The values of the roles claim that give each role. Without it, a role's own name does.
    pub roles: Option<RoleValues>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RoleValues {
    pub agent: Vec<String>,
    pub approver: Vec<String>,
    pub admin: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookConfig {
    pub url: Spanned<WebhookUrl>,
    pub secret: Option<SecretSource>,
    #[serde(default)]
    pub format: WebhookFormat,
    pub events: Option<Vec<WebhookEvent>>,
    pub ca_file: Option<PathBuf>,
}

/// Slack's URLs are themselves secrets.
#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "`url` is a string, `{ env = \"NAME\" }` or `{ file = \"PATH\" }`")]
pub enum WebhookUrl {
    Plain(String),
    Secret(SecretSource),
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum WebhookFormat {
    #[default]
    Standard,
    Slack,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum WebhookEvent {
    Request,
    Decision,
    Outcome,
}

/// A URL that Pawl may send to, or take keys from. The error does not repeat it.
pub fn private_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https")).map(Endpoint);
    url.filter(Endpoint::is_private)
        .map(|url| url.0)
        .ok_or("the URL must start with https://, or with http:// on loopback")
}

impl HttpConfig {
    /// What to serve TLS with, if that is configured.
    pub fn tls(&self, home: &Path) -> Option<Result<rustls::ServerConfig>> {
        let [certificate, key] =
            [self.certificate.as_ref()?, self.key.as_ref()?].map(|file| resolve(home, file.get_ref()));
        Some(
            tls::server(&certificate, &key)
                .map_err(|why| Error::new(why).help("correct `certificate` and `key` under [http]")),
        )
    }

    pub(super) fn check(&self, file: &Source) -> Result<()> {
        if let (Some(half), None) | (None, Some(half)) = (&self.certificate, &self.key) {
            return Err(file.error(half, "TLS takes both `certificate` and `key`").help("add the other"));
        }
        match &self.url {
            Some(url) if private_url(url.get_ref().0.as_str()).is_err() || url.get_ref().0.path() != "/" => {
                Err(file.error(url, "`url` must be https://, or http:// on loopback, with no path").help("correct it"))
            }
            _ => Ok(()),
        }
    }
}

impl OidcConfig {
    pub fn console_audience(&self) -> Option<&str> {
        self.console_audience.as_ref().map(|audience| audience.get_ref().as_str())
    }

    pub(super) fn check(&self, file: &Source) -> Result<()> {
        if let Some(audience) = &self.console_audience
            && ["", &self.audience].contains(&audience.get_ref().as_str())
        {
            return Err(file
                .error(audience, "`console_audience` must differ from `audience`, and not be empty")
                .help("register a second audience with the issuer, one that no agent's client can ask for"));
        }
        [&self.issuer].into_iter().chain(&self.jwks_url).try_for_each(|url| {
            private_url(url.get_ref()).map(drop).map_err(|why| file.error(url, why).help("correct it"))
        })
    }
}

impl WebhookConfig {
    pub(super) fn check(&self, file: &Source) -> Result<()> {
        if self.format == WebhookFormat::Standard && self.secret.is_none() {
            return Err(file
                .error(&self.url, "this webhook has no `secret` to sign with")
                .help("add `secret = { file = \"PATH\" }`, holding `whsec_` and then `openssl rand -base64 32`"));
        }
        match self.url.get_ref() {
            WebhookUrl::Plain(url) => {
                private_url(url).map(drop).map_err(|why| file.error(&self.url, why).help("correct it"))
            }
            WebhookUrl::Secret(_) => Ok(()),
        }
    }
}

//! A target's credentials, and the forms in which it takes them.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};

use super::Secrets;
use crate::config::{InstanceConfig, SecretSource};
use crate::error::Fault;

/// How a target takes its credential.
pub enum Auth {
    None,
    Bearer,
    Basic,
    Header(String),
    /// The first of these whose markers the credential can fill.
    RpcLogin(Vec<Login>),
}

/// A JSON-RPC call that authenticates a connection.
pub struct Login {
    pub method: String,
    /// JSON, with markers for the credential's parts.
    pub params: String,
    /// A JSON Pointer into the result, and the JSON that is there if the login worked.
    pub success_at: String,
    pub success: String,
}

/// Which credential a request takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
}

pub struct Credentials {
    pub auth: Auth,
    read: Option<SecretSource>,
    write: Option<SecretSource>,
}

impl Credentials {
    pub fn new(config: &InstanceConfig, home: &Path, auth: Auth) -> Result<Self, String> {
        let [read, write] = [&config.credential, &config.write_credential]
            .map(|source| source.as_ref().map(|source| source.get_ref().resolved(home)));
        if matches!(auth, Auth::None) && read.is_some() {
            return Err("the plugin takes no credential; remove `credential`".into());
        }
        let credentials = Self { auth, read, write };
        for access in [Access::Read, Access::Write] {
            credentials.header(access).map_err(|fault| fault.to_string())?;
        }
        Ok(credentials)
    }

    pub fn are_separate(&self) -> bool {
        self.write.is_some()
    }

    /// Read at each use, so that a rotated file takes effect at the next request or login.
    fn secret(&self, access: Access) -> Result<Option<String>, Fault> {
        let source = self.write.as_ref().filter(|_| access == Access::Write).or(self.read.as_ref());
        source.map(|source| self.read_from(source).map_err(Fault::Unavailable)).transpose()
    }

    /// A file with the lines `key=…` and `secret=…`, as OPNsense hands one out, is that name and that secret.
    fn read_from(&self, source: &SecretSource) -> Result<String, String> {
        let text = source.read()?;
        let field = |prefix| text.lines().find_map(|line| line.trim().strip_prefix(prefix));
        let pair = field("key=").zip(field("secret=")).filter(|_| matches!(self.auth, Auth::Basic));
        Ok(pair.map(|(key, secret)| format!("{key}:{secret}")).unwrap_or(text))
    }

    /// The credential and its parts, by the names that a login's markers use.
    pub fn parts(&self, access: Access) -> Result<Option<Secrets>, Fault> {
        Ok(self.secret(access)?.map(|credential| {
            let halves = credential.split_once(':').map(|(name, word)| [("username", name), ("password", word)]);
            let parts = halves.into_iter().flatten().chain([("credential", &*credential)]);
            Secrets(parts.map(|(name, part)| (name.into(), part.into())).collect())
        }))
    }

    pub fn header(&self, access: Access) -> Result<Option<(HeaderName, HeaderValue)>, Fault> {
        let Some(secret) = self.secret(access)? else { return Ok(None) };
        let unfit = |why: &str| Fault::Unavailable(format!("the credential cannot be sent: {why}"));
        let (name, value) = match &self.auth {
            Auth::None | Auth::RpcLogin(_) => return Ok(None),
            Auth::Bearer => (AUTHORIZATION, format!("Bearer {secret}")),
            Auth::Basic if secret.contains(':') => (AUTHORIZATION, format!("Basic {}", STANDARD.encode(secret))),
            Auth::Basic => return Err(unfit("it must be a name, a colon and a secret")),
            Auth::Header(name) => (name.parse().map_err(|_| unfit("the plugin names no valid header"))?, secret),
        };
        let mut value = HeaderValue::try_from(value).map_err(|_| unfit("it holds a line break or a control code"))?;
        value.set_sensitive(true);
        Ok(Some((name, value)))
    }

    /// The values to redact from replies: each credential and any password within it, with its key in pawl.toml.
    pub fn to_hide(&self) -> Vec<(&'static str, String)> {
        let mut hidden = Vec::new();
        for (key, source) in [("credential", &self.read), ("write_credential", &self.write)] {
            let Some(Ok(credential)) = source.as_ref().map(|source| self.read_from(source)) else { continue };
            hidden.extend(credential.split_once(':').map(|(_, password)| (key, password.to_owned())));
            hidden.push((key, credential));
        }
        hidden
    }
}

//! One `[plugins.NAME]` table.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value};
use toml::Spanned;

use super::{Digest, Endpoint, SecretSource, Size, Source, Span};
use crate::error::Result;

/// Headers that carry a credential, whatever the plugin.
const CREDENTIAL_HEADERS: [&str; 3] = ["Authorization", "Proxy-Authorization", "Cookie"];

/// A plugin, and the one target that it is pointed at.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InstanceConfig {
    /// `bundled:NAME`, or a path.
    pub source: Spanned<String>,
    pub sha256: Option<Digest>,
    pub url: Option<Spanned<Endpoint>>,
    pub credential: Option<Spanned<SecretSource>>,
    /// Used for effects only.
    pub write_credential: Option<Spanned<SecretSource>>,
    pub ca_file: Option<Spanned<PathBuf>>,
    pub fingerprint: Option<Spanned<Digest>>,
    /// Sent with every request. Not for secrets.
    #[serde(default)]
    pub headers: BTreeMap<Spanned<String>, String>,
    #[serde(default)]
    pub dirs: BTreeMap<String, PathBuf>,
    /// The directories whose files the plugin may read.
    #[serde(default)]
    pub readable: Vec<Spanned<String>>,
    pub settings: Option<Spanned<Map<String, Value>>>,
    #[serde(default)]
    pub limits: Limits,
}

/// What one call to the plugin may use.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub memory: Size,
    pub cpu: Span,
    /// Wall time for a read or a preview.
    pub time: Span,
    /// The most wall time that a tool may ask for to execute.
    pub execute: Span,
    /// What the plugin returns, or passes to an import.
    pub output: Size,
    /// What the plugin reads from its target at once.
    pub reply: Size,
    pub concurrency: NonZeroU16,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            memory: Size::mebibytes(128),
            cpu: Span::seconds(5),
            time: Span::seconds(20),
            execute: Span::seconds(15 * 60),
            output: Size::mebibytes(4),
            reply: Size::mebibytes(16),
            concurrency: const { NonZeroU16::new(64).unwrap() },
        }
    }
}

impl InstanceConfig {
    /// The name after `bundled:`, if the plugin is one of Pawl's own.
    pub fn bundled(&self) -> Option<&str> {
        self.source.get_ref().strip_prefix("bundled:")
    }

    /// Its URL and headers, which together say which system is its target.
    pub fn address(&self) -> (Option<&str>, BTreeMap<&String, &String>) {
        let headers = self.headers.iter().map(|(name, value)| (name.get_ref(), value));
        (self.url.as_ref().map(|url| url.get_ref().0.as_str()), headers.collect())
    }

    /// The configured header of this name, in any case.
    pub fn header(&self, name: &str) -> Option<(&Spanned<String>, &str)> {
        let found = self.headers.iter().find(|(key, _)| key.get_ref().eq_ignore_ascii_case(name));
        found.map(|(key, value)| (key, value.as_str()))
    }

    /// Fails if `headers` sets this one, which carries a credential.
    pub fn refuse_credential_header(&self, name: &str, file: &Source) -> Result<()> {
        let Some((name, _)) = self.header(name) else { return Ok(()) };
        Err(file
            .error(name, format!("`{name}` carries a credential, and `headers` are neither kept secret nor redacted"))
            .help("remove it, and give the secret as `credential = { file = \"PATH\" }` or `{ env = \"NAME\" }`"))
    }

    pub(super) fn check(&self, name: &Spanned<String>, file: &Source) -> Result<()> {
        check_instance_name(name.get_ref()).map_err(|why| file.error(name, why).help("rename the table"))?;
        if self.sha256.is_none() && self.bundled().is_none() {
            return Err(file
                .error(&self.source, "a plugin that is loaded from a file must be pinned")
                .help("add `sha256 = \"…\"`, as `sha256sum` prints it for the file"));
        }
        self.check_headers(file)?;
        self.check_connection(file)?;
        if let Some(dir) = self.readable.iter().find(|dir| !self.dirs.contains_key(dir.get_ref())) {
            return Err(file
                .error(dir, format!("`{dir}` is not one of this plugin's `dirs`"))
                .help("add it to `dirs`, or remove it from `readable`"));
        }
        Ok(())
    }

    fn check_headers(&self, file: &Source) -> Result<()> {
        CREDENTIAL_HEADERS.iter().try_for_each(|name| self.refuse_credential_header(name, file))?;
        match self.headers.keys().find(|name| self.header(name.get_ref()).is_some_and(|(first, _)| first != *name)) {
            Some(name) => Err(file.error(name, format!("the header `{name}` is set twice")).help("keep one of them")),
            None => Ok(()),
        }
    }

    fn check_connection(&self, file: &Source) -> Result<()> {
        let credential = self.credential.as_ref().or(self.write_credential.as_ref());
        let has_trust = self.ca_file.is_some() || self.fingerprint.is_some();
        let Some(url) = &self.url else {
            if credential.is_some() || has_trust || !self.headers.is_empty() {
                return Err(file
                    .error(&self.source, "this plugin has connection settings but no `url`")
                    .help("add `url`"));
            }
            return Ok(());
        };
        let (problem, help) = if credential.is_some() && !url.get_ref().is_private() {
            ("the credential would be sent in clear", "use https:// or wss://; only loopback may go without TLS")
        } else if has_trust && !url.get_ref().has_tls() {
            ("`ca_file` and `fingerprint` mean nothing without TLS", "use https:// or wss://")
        } else if self.ca_file.is_some() && self.fingerprint.is_some() {
            ("both `ca_file` and `fingerprint` are set", "keep one of them")
        } else if self.credential.is_none() && credential.is_some() {
            ("there is a `write_credential` but no `credential`", "add `credential`, for reads")
        } else {
            return Ok(());
        };
        Err(file.error(url, problem).help(help))
    }
}

/// An instance's name starts its tools' names, which strict clients restrict.
pub fn check_instance_name(name: &str) -> Result<(), String> {
    let plain = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"_-".contains(&byte));
    if name == "pawl" || name.starts_with("pawl_") {
        Err("the name `pawl` belongs to the built-in tools".into())
    } else if !plain || name.len() > 32 || !name.starts_with(|first: char| first.is_ascii_lowercase()) {
        Err(format!(
            "`{name}` cannot name a plugin or a server: use a lowercase letter, then up to 31 more, digits, `_` or `-`"
        ))
    } else {
        Ok(())
    }
}

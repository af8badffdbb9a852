//! One `[servers.NAME]` table.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use toml::Spanned;

use super::{Digest, Endpoint, InstanceConfig, SecretSource, Source, Span};
use crate::error::Result;
use crate::plan::Risk;

/// The directory in the home that holds each server's pins, and the values that `server add --env` was given.
pub const SERVERS_DIR: &str = "servers";
const BUNDLED_GUARD: &str = "bundled:guard";

/// An MCP server that Pawl guards.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Table")]
pub struct ServerConfig {
    /// The program and its arguments. Empty if the server has a URL.
    pub command: Vec<String>,
    pub cwd: Option<PathBuf>,
    pub env: BTreeMap<String, SecretSource>,
    pub start_timeout: Span,
    /// The only clients that it is offered to, as `pawl serve --client` names them.
    pub clients: Option<Vec<String>>,
    /// `bundled:NAME`, or a path.
    pub recipes: Option<Spanned<String>>,
    /// The digest of the definitions that were accepted.
    pub pins: Digest,
    /// By the server's own names. A pinned tool that is not here is off.
    pub tools: BTreeMap<String, Use>,
    /// The keys that a plugin has too. Its `source` is the guard.
    pub instance: InstanceConfig,
}

/// What a server's tool is accepted as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Use {
    Read,
    /// A write of this risk.
    Low,
    Medium,
    High,
    Off,
}

/// Changes whenever a file does. It is none if the file is missing.
pub type Stamp = Option<(u64, u64, i64, i64)>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    #[serde(default)]
    command: Vec<String>,
    cwd: Option<PathBuf>,
    #[serde(default)]
    env: BTreeMap<String, SecretSource>,
    start_timeout: Option<Span>,
    clients: Option<Vec<String>>,
    url: Option<Spanned<Endpoint>>,
    credential: Option<Spanned<SecretSource>>,
    ca_file: Option<Spanned<PathBuf>>,
    fingerprint: Option<Spanned<Digest>>,
    #[serde(default)]
    headers: BTreeMap<Spanned<String>, String>,
    recipes: Option<Spanned<String>>,
    guard: Option<Spanned<String>>,
    sha256: Option<Digest>,
    settings: Option<Spanned<Map<String, Value>>>,
    #[serde(default)]
    limits: toml::Table,
    pins: Option<Spanned<Digest>>,
    #[serde(default)]
    tools: BTreeMap<String, Use>,
}

impl TryFrom<Table> for ServerConfig {
    type Error = String;

    fn try_from(table: Table) -> Result<Self, String> {
        let Table { command, cwd, env, clients, recipes, tools, mut limits, .. } = table;
        let Table { url, credential, ca_file, fingerprint, headers, sha256, settings, .. } = table;
        let pins =
            table.pins.ok_or("this server has no `pins`; remove the table, and add it with `pawl server add`")?;
        // A server's tools, such as a search or a build, often take longer than a plugin's.
        limits.entry("time").or_insert("2m".into());
        let instance = InstanceConfig {
            source: table.guard.unwrap_or_else(|| Spanned::new(pins.span(), BUNDLED_GUARD.into())),
            limits: limits.try_into().map_err(|error: toml::de::Error| format!("`limits`: {}", error.message()))?,
            write_credential: None,
            dirs: BTreeMap::new(),
            readable: Vec::new(),
            sha256,
            url,
            credential,
            ca_file,
            fingerprint,
            headers,
            settings,
        };
        // A first `npx` downloads its package before it answers.
        let start_timeout = table.start_timeout.unwrap_or(Span::seconds(60));
        Ok(Self { command, cwd, env, start_timeout, clients, recipes, pins: pins.into_inner(), tools, instance })
    }
}

impl Use {
    pub fn risk(self) -> Option<Risk> {
        match self {
            Self::Low => Some(Risk::Low),
            Self::Medium => Some(Risk::Medium),
            Self::High => Some(Risk::High),
            Self::Read | Self::Off => None,
        }
    }
}

impl std::fmt::Display for Use {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// Where the definitions with this digest are kept.
pub fn pins_file(home: &Path, server: &str, digest: &str) -> PathBuf {
    home.join(SERVERS_DIR).join(server).join(format!("{digest:.16}.json"))
}

impl ServerConfig {
    pub fn secrets(&self) -> impl Iterator<Item = &SecretSource> {
        self.env.values().chain(self.instance.credential.as_ref().map(|it| it.get_ref()))
    }

    pub fn has_own_guard(&self) -> bool {
        self.instance.source.get_ref() != BUNDLED_GUARD
    }

    /// The stamps of its recipes, its pins and the files in its `env`.
    pub fn stamps(&self, name: &str, home: &Path) -> Vec<Stamp> {
        let values =
            self.env.values().filter_map(|it| if let SecretSource::File(path) = it { Some(&**path) } else { None });
        let recipes = self.recipes.iter().map(Spanned::get_ref).filter(|it| !it.starts_with("bundled:")).map(Path::new);
        let stamp = |path| home.join(path).metadata().ok().map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()));
        // `server update` rewrites pins that have not changed, which must not restart the server.
        let pins = pins_file(home, name, &self.pins.0).metadata().ok().map(|it| (0, it.len(), 0, 0));
        values.chain(recipes).map(stamp).chain([pins]).collect()
    }

    pub(super) fn check(&self, name: &Spanned<String>, file: &Source) -> Result<()> {
        let is_variable = |name: &String| !name.is_empty() && !name.contains(['=', '\0']);
        let (problem, help) = match &self.instance.url {
            None if self.command.is_empty() => ("has neither `command` nor `url`", "add one of them"),
            Some(_) if !self.command.is_empty() || !self.env.is_empty() || self.cwd.is_some() => {
                ("has a `url`, so it takes no `command`, `env` or `cwd`", "remove one or the other")
            }
            Some(url) if !url.get_ref().0.scheme().starts_with("http") => ("has a WebSocket `url`", "use https://"),
            _ if !self.env.keys().all(is_variable) => ("has a name in `env` that no variable can have", "correct it"),
            _ if self.instance.settings.is_some() && !self.has_own_guard() => {
                ("has `settings` but no `guard` to take them", "remove them, or add `guard`")
            }
            _ => return self.instance.check(name, file),
        };
        Err(file.error(name, format!("the server `{name}` {problem}")).help(help))
    }
}

//! `pawl.toml`. Unknown keys are errors, and every error names its line.

mod edit;
mod http;
mod instance;
mod rules;
mod secret;
mod server;
mod store;
mod values;

use std::collections::BTreeMap;
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde::Deserialize;
use toml::Spanned;

pub use edit::{Edit, Section};
pub use http::{HttpConfig, OidcConfig, WebhookConfig, WebhookEvent, WebhookFormat, WebhookUrl, private_url};
pub use instance::{InstanceConfig, Limits, check_instance_name};
pub use secret::{KEY_FILE, SecretSource, read_key};
use server::Stamp;
pub use server::{SERVERS_DIR, ServerConfig, Use, pins_file};
pub use store::StoreConfig;
pub use values::{Digest, Endpoint, Size, Span};

use crate::error::{Error, Result};
use crate::policy::{Lifetimes, Pattern, Policy};
use anyhow::Context;

/// The configuration's name in the home directory.
pub const FILE: &str = "pawl.toml";

/// The directories in the home that hold machine code, and manifests. Both can be rebuilt.
pub const CACHE_DIR: &str = "cache";
pub const MANIFESTS_DIR: &str = "manifests";

/// The keys that take effect only when a server restarts.
pub const READ_AT_START: [&str; 6] = ["console", "local_console", "http", "store", "store_password", "store_ca_file"];

/// What `pawl init` writes.
pub const TEMPLATE: &str = include_str!("template.toml");

/// The default for `open_requests`: how many requests one caller may have awaiting approval.
const OPEN_REQUESTS: usize = 32;

/// A checked configuration.
#[derive(Debug)]
pub struct Config {
    /// Absolute. Relative paths start here.
    pub home: PathBuf,
    /// Pins read-only mode on in this process.
    pub read_only: bool,
    pub store: StoreConfig,
    pub policy: Policy,
    pub plugins: BTreeMap<String, InstanceConfig>,
    pub servers: BTreeMap<String, ServerConfig>,
    /// The [`current_stamps`](Self::current_stamps) when it was read.
    pub stamps: BTreeMap<String, Vec<Stamp>>,
    /// Where to serve the console beside stdio.
    pub console: Option<Spanned<String>>,
    /// Whether to serve it on a port that Pawl picks, where `console` gives no address.
    pub local_console: bool,
    /// Whether a request raises a desktop notification.
    pub notify: bool,
    pub http: HttpConfig,
    pub oidc: Option<OidcConfig>,
    pub webhooks: Vec<WebhookConfig>,
    pub tool_patterns: Vec<ToolPattern>,
    pub source: Source,
}

/// A pattern that is meant to match a tool, kept for checking once the tools are known.
#[derive(Debug)]
pub struct ToolPattern {
    pub pattern: Spanned<Pattern>,
    /// Whether it must match a write tool.
    pub writes: bool,
}

/// The file's text, kept to turn positions into lines.
#[derive(Debug)]
pub struct Source {
    path: PathBuf,
    pub text: String,
    line_ends: Vec<usize>,
    raw: OnceLock<toml::Table>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(default)]
    read_only: bool,
    allow: Option<Vec<Spanned<Pattern>>>,
    #[serde(default)]
    lifetimes: LifetimesTable,
    #[serde(default)]
    plugins: BTreeMap<Spanned<String>, InstanceConfig>,
    #[serde(default)]
    servers: BTreeMap<Spanned<String>, ServerConfig>,
    #[serde(default)]
    rules: Vec<Spanned<rules::RuleTable>>,
    store: Option<Spanned<String>>,
    store_password: Option<SecretSource>,
    store_ca_file: Option<PathBuf>,
    open_requests: Option<NonZeroUsize>,
    console: Option<Spanned<String>>,
    #[serde(default)]
    local_console: bool,
    notify: Option<bool>,
    #[serde(default)]
    http: HttpConfig,
    oidc: Option<OidcConfig>,
    #[serde(default)]
    webhooks: Vec<WebhookConfig>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct LifetimesTable {
    plan: Span,
    approval: Span,
    redeem: Span,
    wait: Span,
    start: Span,
    lease: Span,
    retention: Span,
}

impl Default for LifetimesTable {
    fn default() -> Self {
        let [plan, approval, redeem, wait, start, lease, retention] =
            [300, 1800, 900, 25, 10, 10, 30 * 86_400].map(Span::seconds);
        Self { plan, approval, redeem, wait, start, lease, retention }
    }
}

impl From<LifetimesTable> for Lifetimes {
    fn from(LifetimesTable { plan, approval, redeem, wait, start, lease, retention }: LifetimesTable) -> Self {
        Self {
            plan: plan.0,
            approval: approval.0,
            redeem: redeem.0,
            wait: wait.0,
            start: start.0,
            lease: lease.0,
            retention: retention.0,
        }
    }
}

impl Config {
    pub fn load(home: &Path) -> Result<Self> {
        let source = Source::read(home)?;
        Self::parse(home.canonicalize().context("cannot open the home")?, source.text)
    }

    /// Fails if this process pins read-only mode on. Turning writes on would then affect only other processes.
    pub fn refuse_if_pinned(&self) -> Result<()> {
        if !self.read_only {
            return Ok(());
        }
        Err(Error::new("read-only mode is pinned on here, so the mode was left as it is")
            .help("first take `read_only` out of pawl.toml, or start the server without --read-only"))
    }

    /// Whether a plugin's or a server's table, and the files that a server's names, are the same in both.
    pub fn agrees_on(&self, name: &str, other: &Self) -> bool {
        let tables =
            |section| [self, other].map(|config| config.raw().get(section).and_then(|tables| tables.get(name)));
        ["plugins", "servers"].map(tables).iter().all(|[ours, theirs]| ours == theirs)
            && self.stamps.get(name) == other.stamps.get(name)
    }

    /// For each server, the stamps of the other files that it is configured by.
    pub fn current_stamps(&self) -> BTreeMap<String, Vec<Stamp>> {
        self.servers.iter().map(|(name, server)| (name.clone(), server.stamps(name, &self.home))).collect()
    }

    /// The file as plain values, for telling what an edit has changed.
    pub fn raw(&self) -> &toml::Table {
        self.source.raw.get_or_init(|| self.source.text.parse().unwrap_or_default())
    }

    pub fn parse(home: PathBuf, text: String) -> Result<Self> {
        let source = Source::new(home.join(FILE), text);
        let document: Document = source.parse()?;
        let store = StoreConfig {
            store: document.store,
            store_password: document.store_password,
            store_ca_file: document.store_ca_file,
        };
        store.check(&source)?;
        for (name, instance) in &document.plugins {
            instance.check(name, &source)?;
        }
        for (name, server) in &document.servers {
            server.check(name, &source)?;
            if document.plugins.contains_key(name) {
                return Err(source
                    .error(name, format!("`{name}` names both a plugin and a server"))
                    .help("rename one"));
            }
        }
        document.http.check(&source)?;
        document.oidc.iter().try_for_each(|oidc| oidc.check(&source))?;
        document.webhooks.iter().try_for_each(|webhook| webhook.check(&source))?;
        let allow = document.allow.as_ref().map(|allow| allow.iter().map(|tools| tools.get_ref().clone()).collect());
        let allowed = document.allow.into_iter().flatten();
        let mut tool_patterns = allowed.map(|pattern| ToolPattern { pattern, writes: false }).collect();
        let policy = Policy {
            allow,
            lifetimes: document.lifetimes.into(),
            rules: rules::read(document.rules, &source, &mut tool_patterns)?,
            open_requests: document.open_requests.map_or(OPEN_REQUESTS, NonZeroUsize::get),
            has_oidc: document.oidc.is_some(),
            by_tool: Default::default(),
            clients: Default::default(),
        };
        let Document { read_only, plugins, servers, console, local_console, notify, http, oidc, webhooks, .. } =
            document;
        let servers = servers.into_iter().map(|(name, server)| (name.into_inner(), server)).collect();
        let plugins = plugins.into_iter().map(|(name, instance)| (name.into_inner(), instance)).collect();
        let stamps = BTreeMap::new();
        let config = Self {
            home,
            read_only,
            store,
            policy,
            plugins,
            servers,
            stamps,
            console,
            local_console,
            notify: notify.unwrap_or(true),
            http,
            oidc,
            webhooks,
            tool_patterns,
            source,
        };
        Ok(Self { stamps: config.current_stamps(), ..config })
    }
}

fn is_blank(text: &str) -> bool {
    text.trim_start_matches('\u{feff}').trim().is_empty()
}

impl Source {
    pub fn new(path: PathBuf, text: String) -> Self {
        Self { path, raw: OnceLock::new(), line_ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect(), text }
    }

    fn read(home: &Path) -> Result<Self> {
        let path = home.join(FILE);
        let text = std::fs::read_to_string(&path).map_err(|error| {
            Error::new(format!("cannot read {}: {error}", path.display())).help(match error.kind() {
                io::ErrorKind::NotFound => {
                    "run `pawl setup` or `pawl init`, or name the home directory with --home or PAWL_HOME"
                }
                io::ErrorKind::InvalidData => "save the file as UTF-8",
                _ => "run Pawl as the user who owns the home directory",
            })
        });
        let text = text?;
        // A file is blank briefly while it is being saved, and stays blank if the disk was full.
        if is_blank(&text) {
            return Err(Error::new(format!("{} is empty", path.display()))
                .help("put its contents back; for a home with no plugins, a comment will do"));
        }
        Ok(Self::new(path, text))
    }

    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            self.error_at(error.span().unwrap_or_default().start, error.message()).help(
                "correct that line; a key belongs to the nearest [table] above it, so top-level keys go first, \
                 and a list of tables has two pairs of brackets, such as [[rules]]",
            )
        })
    }

    /// An error that names the file and the line of `value`.
    pub fn error<T>(&self, value: &Spanned<T>, message: impl std::fmt::Display) -> Error {
        self.error_at(value.span().start, message)
    }

    fn line(&self, offset: usize) -> usize {
        1 + self.line_ends.partition_point(|&end| end < offset)
    }

    fn error_at(&self, offset: usize, message: impl std::fmt::Display) -> Error {
        let line = self.line(offset);
        Error::new(format!("{}:{line}: {message}", self.path.display()))
    }
}

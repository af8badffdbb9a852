//! `pawl.toml`. Unknown keys are errors, and every error names its line.

mod instance;
mod secret;
mod values;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

pub use instance::{InstanceConfig, Limits};
pub use secret::SecretSource;
pub use values::{Digest, Endpoint, Size, Span};

use crate::error::{Error, Result};
use crate::policy::{Lifetimes, Pattern, Policy};

/// The configuration's name in the home directory.
pub const FILE: &str = "pawl.toml";

/// What `pawl init` writes.
pub const TEMPLATE: &str = include_str!("template.toml");

/// A checked configuration.
#[derive(Debug)]
pub struct Config {
    /// Absolute. Relative paths start here.
    pub home: PathBuf,
    /// Pins read-only mode on in this process.
    pub read_only: bool,
    pub policy: Policy,
    pub plugins: BTreeMap<String, InstanceConfig>,
    /// Every pattern that is meant to match a tool, for checking once the tools are known.
    pub tool_patterns: Vec<Spanned<Pattern>>,
    pub source: Source,
}

/// The file's text, kept to turn positions into lines.
#[derive(Debug)]
pub struct Source {
    path: PathBuf,
    text: String,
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
}

impl Default for LifetimesTable {
    fn default() -> Self {
        let [plan, approval, redeem, wait, start, lease] = [300, 600, 300, 25, 10, 10].map(Span::seconds);
        Self { plan, approval, redeem, wait, start, lease }
    }
}

impl From<LifetimesTable> for Lifetimes {
    fn from(LifetimesTable { plan, approval, redeem, wait, start, lease }: LifetimesTable) -> Self {
        Self { plan: plan.0, approval: approval.0, redeem: redeem.0, wait: wait.0, start: start.0, lease: lease.0 }
    }
}

impl Config {
    pub fn load(home: &Path) -> Result<Self> {
        let path = home.join(FILE);
        let unreadable = |error: io::Error| {
            Error::new(format!("cannot read {}: {error}", path.display())).help(match error.kind() {
                io::ErrorKind::NotFound => "run `pawl init`, or name the home directory with --home or PAWL_HOME",
                io::ErrorKind::InvalidData => "save the file as UTF-8",
                _ => "run Pawl as the user who owns the home directory",
            })
        };
        let text = std::fs::read_to_string(&path).map_err(unreadable)?;
        Self::parse(home.canonicalize().map_err(unreadable)?, text)
    }

    pub fn parse(home: PathBuf, text: String) -> Result<Self> {
        let source = Source { path: home.join(FILE), text };
        let document: Document = toml::from_str(&source.text).map_err(|error| {
            source
                .error_at(error.span().unwrap_or_default().start, error.message())
                .help("correct that line; a key belongs to the nearest [table] above it, so top-level keys go first")
        })?;
        for (name, instance) in &document.plugins {
            instance.check(name, &source)?;
        }
        let allow = document.allow.as_ref().map(|allow| allow.iter().map(|tools| tools.get_ref().clone()).collect());
        Ok(Self {
            home,
            read_only: document.read_only,
            policy: Policy { allow, lifetimes: document.lifetimes.into() },
            plugins: document.plugins.into_iter().map(|(name, instance)| (name.into_inner(), instance)).collect(),
            tool_patterns: document.allow.unwrap_or_default(),
            source,
        })
    }
}

impl Source {
    /// An error that names the file and the line of `value`.
    pub fn error<T>(&self, value: &Spanned<T>, message: impl std::fmt::Display) -> Error {
        self.error_at(value.span().start, message)
    }

    fn error_at(&self, offset: usize, message: impl std::fmt::Display) -> Error {
        let line = 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        Error::new(format!("{}:{line}: {message}", self.path.display()))
    }
}

//! Compiling a component that is not trusted yet, and showing what it offers and asks for.

use std::path::Path;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::COMPONENT;
use crate::catalog::Loader;
use crate::error::{Error, Result};
use crate::plan::Risk;
use crate::sandbox::contract::{Auth, Manifest, Tool};
use crate::text::escape;
use anyhow::Context;

pub struct Inspected {
    /// As the configuration spells it.
    pub source: String,
    /// The default name for its instance.
    pub name: String,
    pub digest: String,
    pub manifest: Manifest,
}

/// The name of a project's directory, or of a file, as an instance's name is spelt.
pub fn name_of(path: &Path) -> String {
    let path = if path.ends_with(COMPONENT) { path.parent().unwrap_or(path) } else { path };
    path.file_stem().unwrap_or_default().to_string_lossy().to_lowercase().replace(['-', ' ', '.'], "_")
}

/// `source` is a component, a project that has been built, or `bundled:NAME`.
pub async fn inspect(source: &str, loader: &Loader) -> Result<Inspected> {
    let (source, name) = match source.strip_prefix("bundled:") {
        Some(name) => (source.to_owned(), name.to_owned()),
        None => {
            let path = if Path::new(source).is_dir() { Path::new(source).join(COMPONENT) } else { source.into() };
            let found = path.canonicalize().with_context(|| format!("cannot read {}", path.display()));
            let path = found.map_err(|error| {
                Error::from(error).help("name a component, or a project that `pawl plugin build` has built")
            })?;
            (path.to_str().ok_or_else(|| Error::new("the path is not UTF-8"))?.to_owned(), name_of(&path))
        }
    };
    // The compiler reports no progress, so the bar shows only activity.
    let style =
        ProgressStyle::with_template("{spinner} Compiling, this once: {elapsed}").expect("the template is sound");
    let bar = ProgressBar::new_spinner()
        .with_style(style.tick_strings(&["[==    ]", "[ ==   ]", "[  ==  ]", "[   == ]", "[    ==]", "[======]"]));
    bar.enable_steady_tick(Duration::from_millis(120));
    let described = loader.describe(&source, &name).await;
    bar.finish_and_clear();
    let refused = |why| Error::new(format!("{source} is refused: {why}")).help("correct that, and build it again");
    let (digest, manifest) = described.map_err(refused)?;
    Ok(Inspected { source, name, digest, manifest })
}

impl Inspected {
    pub fn json(&self) -> Value {
        let tools = self.manifest.tools.iter().map(|Tool { name, description, write, .. }| {
            let (risk, reversible) = write.map(|traits| (Risk::from(traits.risk), traits.reversible)).unzip();
            json!({ "name": name, "description": description, "writes": write.is_some(), "risk": risk, "reversible": reversible })
        });
        let reads = self
            .manifest
            .reads
            .iter()
            .map(|route| json!({ "route": route.to_string(), "plain_get": route.is_safe_method() }));
        json!({
            "name": self.name,
            "source": self.source,
            "sha256": self.digest,
            "tools": tools.collect::<Vec<_>>(),
            "reads": reads.collect::<Vec<_>>(),
            "auth": self.auth(),
        })
    }

    pub fn text(&self) -> String {
        let mut lines = vec![escape(&self.source), format!("sha256 {}", self.digest), "\nTools:".into()];
        for Tool { name, description, write, .. } in &self.manifest.tools {
            let kind = write.map_or("read".into(), |traits| {
                format!(
                    "write, {} risk, {}reversible",
                    Risk::from(traits.risk),
                    if traits.reversible { "" } else { "ir" }
                )
            });
            lines.push(format!("  {}_{name} ({kind})\n      {}", escape(&self.name), escape(description)));
        }
        lines.push(format!(
            "\nReads that it makes without asking:{}",
            if self.manifest.reads.is_empty() { " none on the network" } else { "" }
        ));
        for route in &self.manifest.reads {
            let flag =
                if route.is_safe_method() { "" } else { "   ! not a plain GET: make sure that it changes nothing" };
            lines.push(format!("  {}{flag}", escape(&route.to_string())));
        }
        lines.push(format!("Credential: {}", escape(&self.auth())));
        lines.join("\n")
    }

    fn auth(&self) -> String {
        match &self.manifest.auth {
            Auth::None => "none".into(),
            Auth::Bearer => "a bearer token".into(),
            Auth::Basic => "HTTP Basic".into(),
            Auth::Header(name) => format!("in the header {name}"),
            Auth::RpcLogin(logins) => {
                format!("sent to {}", logins.iter().map(|login| &*login.method).collect::<Vec<_>>().join(" or "))
            }
        }
    }
}

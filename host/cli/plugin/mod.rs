//! `pawl plugin`: from an empty directory to a pinned instance.

mod add;
mod build;
mod check;
mod inspect;
mod new;

use std::path::PathBuf;

use serde_json::json;

pub use add::pair;
pub use inspect::inspect;

use super::shell::Shell;
use crate::catalog::{Catalog, Loader};
use crate::config::{Config, Edit, Section};
use crate::error::{Error, Result};
use crate::text::{count, escape};

#[derive(clap::Subcommand)]
pub enum Plugin {
    /// Write a working plugin project, with a read tool, a write tool and a test
    New {
        dir: PathBuf,
        #[arg(long, value_enum, default_value_t = Language::Rust)]
        lang: Language,
    },
    /// Build a project into its plugin.wasm
    Build {
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Hold a component to the contract, and print its tools and rights. It sends no effect
    Check(check::Check),
    /// Show a component's tools and rights, and on acceptance pin it in pawl.toml
    Add(add::Add),
    /// List the configured plugins
    List,
    /// Take a plugin out of pawl.toml. Its files and data stay
    Remove { name: String },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Language {
    Rust,
    Python,
    Js,
}

/// What a project is built into.
const COMPONENT: &str = "plugin.wasm";

impl Plugin {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        match self {
            Self::New { dir, lang } => new::run(shell, &dir, lang),
            Self::Build { dir } => build::run(shell, &dir),
            Self::Check(check) => check.run(shell).await,
            Self::Add(add) => add.run(shell).await,
            Self::List => list(shell).await,
            Self::Remove { name } => remove(shell, &name).await,
        }
    }
}

async fn list(shell: &Shell) -> Result<()> {
    let config = Config::load(&shell.home()?)?;
    let catalog = Catalog::load(&config, &Loader::new(&config.home), None).await?;
    let (mut plugins, mut lines) = (Vec::new(), Vec::new());
    for (name, table) in &config.plugins {
        let (instance, refused) = (catalog.instances.get(name), catalog.refused.get(name));
        let digest = instance.map(|instance| &instance.sandbox.component.digest);
        let tools: Vec<_> =
            instance.iter().flat_map(|it| &it.manifest.tools).map(|tool| format!("{name}_{}", tool.name)).collect();
        let state = match digest {
            Some(digest) => format!("{}, sha256 {digest}", count(tools.len(), "tool")),
            None => format!("REFUSED: {}", refused.cloned().unwrap_or_default()),
        };
        lines.push(escape(&format!("{name}  {}  {state}", table.source)));
        plugins
            .push(json!({ "name": name, "source": table.source, "sha256": digest, "tools": tools, "error": refused }));
    }
    shell.report(plugins, if lines.is_empty() { "No plugin is configured.".into() } else { lines.join("\n") });
    Ok(())
}

async fn remove(shell: &Shell, name: &str) -> Result<()> {
    let mut edit = Edit::begin(&shell.home()?, Section::Plugins)?;
    if !edit.remove(name) {
        return Err(Error::new(format!("there is no plugin `{name}`")).help("`pawl plugin list` names them"));
    }
    let config = edit.outcome()?;
    let in_use = |error: Error| error.help("nothing was changed; first take its tools out of `allow` and the rules");
    Catalog::load(&config, &Loader::new(&config.home), None).await.map_err(in_use)?;
    edit.commit()?;
    shell.report(json!({ "removed": name }), format!("Removed `{name}`."));
    Ok(())
}

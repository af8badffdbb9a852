//! `pawl server`: putting an MCP server behind the gate.

mod add;
mod files;
mod review;
mod update;

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::json;

pub use files::NewFiles;
pub use review::stage;

use super::shell::{Shell, interruption};
use crate::backend::mcp::{Definitions, Launch};
use crate::catalog::server::{RecipesFile, pins};
use crate::catalog::{Catalog, Loader};
use crate::config::{Config, Edit, Section, Use};
use crate::error::{Error, Result};
use crate::text::escape;

#[derive(clap::Subcommand)]
pub enum ServerCommand {
    /// Start a server, show its tools, and on acceptance pin them in pawl.toml
    Add(Box<add::Add>),
    /// Show what a server has changed since it was pinned, and on acceptance pin it anew
    Update(update::Update),
    /// List the guarded servers. It starts none of them
    List,
    /// Take a server out of pawl.toml, with its pins and the values that --env stored
    Remove { name: String },
}

impl ServerCommand {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        match self {
            Self::Add(add) => add.run(shell).await,
            Self::Update(update) => update.run(shell).await,
            Self::List => list(shell).await,
            Self::Remove { name } => remove(shell, &name).await,
        }
    }
}

fn no_such_server(name: &str) -> Error {
    Error::new(format!("there is no server `{name}`")).help("`pawl server list` names them")
}

/// Starts a configured server, and lists what it offers.
async fn fetch(name: &str, config: &Config) -> Result<Definitions> {
    let unchanged = |why: String| Error::new(why).help("nothing was changed");
    let launch = Launch::new(name, &config.servers[name], &config.home).map_err(unchanged)?;
    Definitions::fetch(&launch).await.map_err(|fault| unchanged(fault.to_string()))
}

/// Starts a server that is being added, and proposes a use for each tool. With no `recipes`, it gets any bundled ones.
pub async fn discover(
    edit: &mut Edit,
    &NewFiles { home, server: name }: &NewFiles<'_>,
    recipes: Option<String>,
) -> Result<(Definitions, BTreeMap<String, Use>)> {
    let definitions = fetch(name, &edit.outcome()?).await?;
    let recipes = recipes.or_else(|| RecipesFile::bundled_for(&definitions.name));
    recipes.iter().for_each(|recipes| edit.set(name, &["recipes"], recipes));
    let uses = pins::propose(name, &definitions, &RecipesFile::read(recipes.as_deref(), home)?)?;
    Ok((definitions, uses))
}

/// Runs work that cleans up when it is dropped, so that Ctrl-C leaves nothing behind.
async fn until_interrupted(work: impl Future<Output = Result<()>>) -> Result<()> {
    let done = interruption()?.run_until_cancelled_owned(work).await;
    done.unwrap_or_else(|| Err(Error::new("interrupted, so nothing was changed")))
}

async fn list(shell: &Shell) -> Result<()> {
    let config = Config::load(&shell.home()?)?;
    let catalog = Catalog::load(&config, &Loader::new(&config.home), None).await?;
    let (mut servers, mut lines) = (Vec::new(), Vec::new());
    for (name, table) in &config.servers {
        let state = match (catalog.servers.get(name), catalog.refused.get(name)) {
            (Some(server), _) => server.summary(),
            (_, why) => format!("REFUSED: {}", why.cloned().unwrap_or_default()),
        };
        lines.push(format!("{name}  {}\n    {}", escape(&review::address(table)), escape(&state)));
        servers.push(review::json(name, table, &catalog));
    }
    shell.report(servers, if lines.is_empty() { "No server is guarded.".into() } else { lines.join("\n") });
    Ok(())
}

async fn remove(shell: &Shell, name: &str) -> Result<()> {
    take_out(&shell.home()?, name).await?;
    shell.report(json!({ "removed": name }), format!("Removed `{name}`."));
    Ok(())
}

pub async fn take_out(home: &Path, name: &str) -> Result<()> {
    let mut edit = Edit::begin(home, Section::Servers)?;
    if !edit.remove(name) {
        return Err(no_such_server(name));
    }
    let config = edit.outcome()?;
    let in_use = |error: Error| {
        Error::new(format!("without `{name}`, {error}"))
            .help("nothing was changed; first take its tools out of `allow` and the rules")
    };
    Catalog::load(&config, &Loader::new(&config.home), None).await.map_err(in_use)?;
    edit.commit()?;
    files::remove_unused(&config, name);
    Ok(())
}

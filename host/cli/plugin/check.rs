//! `pawl plugin check`.

use serde_json::json;

use super::inspect::{Inspected, inspect};
use crate::admin::unstable_fields;
use crate::catalog::{Catalog, Loader, Schema, nearest, portable};
use crate::cli::shell::Shell;
use crate::config::{self, Edit, Section};
use crate::error::{Error, Result};
use crate::text::escape;
use anyhow::Context;

#[derive(clap::Args)]
pub struct Check {
    /// A component, a project that has been built, or bundled:NAME
    #[arg(value_name = "FILE")]
    source: String,
    /// Also plan twice against this configured instance's target, and report what would make plans go stale
    #[arg(long, value_name = "NAME", requires = "tool")]
    instance: Option<String>,
    /// The write tool to plan
    #[arg(long, requires = "instance")]
    tool: Option<String>,
    /// Its sample arguments
    #[arg(long, visible_alias = "args", value_name = "JSON", default_value = "{}", requires = "tool")]
    arguments: String,
}

impl Check {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        // An author may have no home. If there is one, its cache avoids compiling the component twice.
        let scratch = tempfile::tempdir().context("cannot make a scratch directory")?;
        let home = shell.home().ok().filter(|home| home.join(config::FILE).is_file());
        let loader = Loader::new(home.as_deref().unwrap_or(scratch.path()));
        let mut plugin = inspect(&self.source, &loader).await?;
        plugin.name = self.instance.clone().unwrap_or(plugin.name);
        shell.say(plugin.text());
        let (mut report, mut verdict) = (plugin.json(), "\nIt meets the contract.".to_owned());
        let unportable = unportable_arguments(&plugin);
        if !unportable.is_empty() {
            shell.fail();
            verdict += " But some model APIs reject a list of types, or `null` in an `enum`. Give these one type:";
            verdict.extend(unportable.iter().map(|argument| format!("\n  {}", escape(argument))));
            report["unportable"] = json!(unportable);
        }
        if let Some(tool) = &self.tool {
            let unstable = self.plan_twice(shell, &plugin, tool, &loader).await?;
            verdict += if unstable.is_empty() {
                " Two plans a second apart were the same."
            } else {
                shell.fail();
                " But its plans would go stale by themselves. Move these to the notes:"
            };
            verdict.extend(unstable.iter().map(|field| format!("\n  {}", escape(field))));
            report["unsteady"] = json!(unstable);
        }
        shell.report(report, verdict);
        Ok(())
    }

    /// Runs the component in the instance's place, in a configuration that is never written.
    async fn plan_twice(&self, shell: &Shell, plugin: &Inspected, tool: &str, loader: &Loader) -> Result<Vec<String>> {
        let (mut edit, name) = (Edit::begin(&shell.home()?, Section::Plugins)?, &plugin.name);
        if !edit.has(name) {
            return Err(Error::new(format!("there is no instance `{name}`")).help("`pawl plugin list` names them"));
        }
        edit.set(name, &["source"], &plugin.source);
        edit.set(name, &["sha256"], &plugin.digest);
        let catalog = Catalog::load(&edit.outcome()?, loader, None).await?;
        catalog.require(name)?;
        let absent = || Error::new(format!("there is no tool `{tool}`")).help(nearest(tool, catalog.tools.keys()));
        let tool = catalog.tools.get(&format!("{name}_{}", tool.strip_prefix(&format!("{name}_")).unwrap_or(tool)));
        unstable_fields(tool.ok_or_else(absent)?, &self.arguments).await
    }
}

/// Each as `tool/argument`.
fn unportable_arguments(plugin: &Inspected) -> Vec<String> {
    let of_tool = |name: &str, schema: &str| {
        let places = Schema::parse(schema).map(|schema| portable(&schema).1).unwrap_or_default();
        places.into_iter().map(|place| format!("{name}{place}")).collect::<Vec<_>>()
    };
    plugin.manifest.tools.iter().flat_map(|tool| of_tool(&tool.name, &tool.input_schema)).collect()
}

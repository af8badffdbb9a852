//! `pawl plugin add`.

use std::path::{Path, PathBuf};

use super::inspect::{Inspected, inspect};
use crate::admin::make_private;
use crate::catalog::{Catalog, Loader};
use crate::cli::shell::Shell;
use crate::config::{Config, Edit, Section, check_instance_name};
use crate::error::{Error, Result};
use crate::files::resolve;
use crate::sandbox::contract::{Auth, Tool};
use crate::text::escape;
use anyhow::Context;

#[derive(clap::Args)]
pub struct Add {
    /// A component, a project that has been built, or bundled:NAME
    source: String,
    /// The instance's name, which starts its tools' names. Adding the same source again pins it anew
    #[arg(long)]
    name: Option<String>,
    /// Its target
    #[arg(long)]
    url: Option<String>,
    /// The file that holds its credential
    #[arg(long, value_name = "FILE")]
    credential_file: Option<PathBuf>,
    /// A directory for it to work in. With no target at all, it gets data/NAME in the home
    #[arg(long = "dir", value_name = "NAME=PATH", value_parser = pair)]
    dirs: Vec<(String, String)>,
    /// One of its settings
    #[arg(long = "setting", value_name = "KEY=VALUE", value_parser = pair)]
    settings: Vec<(String, String)>,
    /// Accept its tools and reads without being asked
    #[arg(long, short)]
    yes: bool,
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("there is no `=` in it")
}

impl Add {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        let Config { home, plugins, .. } = Config::load(&shell.home()?)?;
        let loader = Loader::new(&home);
        let mut plugin = inspect(&self.source, &loader).await?;
        let mut copies: Vec<_> = plugins.iter().filter(|(_, it)| *it.source.get_ref() == plugin.source).collect();
        copies.sort_by_key(|(name, _)| **name != plugin.name);
        let rebuilt = copies
            .first()
            .filter(|_| !plugin.source.starts_with("bundled:") && self.url.is_none())
            .map(|(name, _)| String::clone(name));
        plugin.name = self.name.clone().or(rebuilt).unwrap_or(plugin.name);
        let name = &plugin.name;
        check_instance_name(name).map_err(|why| Error::new(why).help("choose a name with --name"))?;
        // Replacing the source would hand the instance's target and credentials to a different plugin.
        if let Some(other) = plugins.get(name).filter(|other| *other.source.get_ref() != plugin.source) {
            return Err(Error::new(format!("`{name}` already names {}, so their tools would clash", other.source))
                .help(format!("choose another with --name, or first run `pawl plugin remove {name}`")));
        }

        let mut edit = Edit::begin(&home, Section::Plugins)?;
        self.write_table(&mut edit, &plugin, shell.remote.ca_file.as_deref())?;
        let config = edit.outcome()?;
        let table = &config.plugins[name];
        shell.say(plugin.text());
        shell.say(format!("Target: {}", table.url.as_ref().map_or("no URL", |url| url.get_ref().0.as_str())));
        table
            .dirs
            .values()
            .for_each(|dir| shell.say(format!("Directory: {}", escape(&resolve(&home, dir).display().to_string()))));
        let accepted = self.yes || (shell.is_interactive() && shell.agrees("\nAccept, and pin this digest?").await?);
        if !accepted {
            return Err(Error::new("the plugin was not accepted, so nothing was changed")
                .help("accept it at a terminal, or with --yes"));
        }

        let new_dirs: Vec<_> = table.dirs.values().map(|dir| resolve(&home, dir)).filter(|dir| !dir.exists()).collect();
        new_dirs.iter().try_for_each(|dir| make_private(dir))?;
        let added = async {
            let before = Catalog::load(&Config::load(&home)?, &loader, None).await.map(|catalog| catalog.refused);
            let after = Catalog::load(&config, &loader, None).await?;
            // Of two plugins whose tools clash, it is the later that is refused, which may not be this one.
            let was_sound =
                |other: &&String| *other == name || before.as_ref().is_ok_and(|refused| !refused.contains_key(*other));
            after.refused.keys().filter(was_sound).try_for_each(|refused| after.require(refused))?;
            edit.commit()
        };
        added.await.inspect_err(|_| new_dirs.iter().for_each(|dir| _ = std::fs::remove_dir(dir)))?;
        let is_allowed = |tool: &Tool| config.policy.allows(&format!("{name}_{}", tool.name));
        let has_remote = !plugin.manifest.reads.is_empty();
        let lacks_credential = table.credential.is_none() && !matches!(plugin.manifest.auth, Auth::None);
        let mut next = match () {
            () if has_remote && (table.url.is_none() || lacks_credential) => {
                format!("See that [plugins.{name}] has its `url` and `credential`, then run `pawl doctor`.")
            }
            () if !plugin.manifest.tools.iter().any(is_allowed) => {
                format!("To offer its tools, add `{name}_*` to `allow`.")
            }
            () => "A running server takes it up at once.".into(),
        };
        for (other, _) in copies
            .iter()
            .filter(|(other, it)| *other != name && it.sha256.as_ref().is_some_and(|pin| pin.0 != plugin.digest))
        {
            next += &format!("\n`{other}` is refused until it is pinned anew too, with --name {other}.");
        }
        shell.report(plugin.json(), format!("\nAdded `{name}`. {next}"));
        Ok(())
    }

    fn write_table(
        &self,
        edit: &mut Edit,
        Inspected { name, source, digest, manifest }: &Inspected,
        ca_file: Option<&Path>,
    ) -> Result<()> {
        let has_no_target = !edit.has(name) && self.url.is_none() && self.dirs.is_empty() && manifest.reads.is_empty();
        let absolute =
            |path: &Path| std::path::absolute(path).map(|path| path.display().to_string()).context("a path is empty");
        edit.set(name, &["source"], source);
        // A bundled plugin changes only with Pawl itself.
        if !source.starts_with("bundled:") {
            edit.set(name, &["sha256"], digest);
        }
        self.url.iter().for_each(|url| edit.set(name, &["url"], url));
        if let Some(file) = &self.credential_file {
            edit.set(name, &["credential"], toml_edit::InlineTable::from_iter([("file", absolute(file)?)]));
        }
        if let Some(file) = ca_file {
            edit.set(name, &["ca_file"], absolute(file)?);
        }
        for (dir, path) in &self.dirs {
            edit.set(name, &["dirs", dir], absolute(path.as_ref())?);
        }
        if has_no_target {
            edit.set(name, &["dirs", "data"], format!("data/{name}"));
        }
        edit.set_settings(name, &self.settings);
        Ok(())
    }
}

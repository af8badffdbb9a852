//! `pawl server add`.

use std::path::{Path, PathBuf};

use anyhow::Context;
use toml_edit::{Array, InlineTable};

use super::files::NewFiles;
use super::{discover, review, until_interrupted};
use crate::catalog::Loader;
use crate::catalog::server::RecipesFile;
use crate::cli::plugin::{inspect, pair};
use crate::cli::shell::Shell;
use crate::config::{Config, Edit, Section, Span, Use, check_instance_name};
use crate::error::{Error, Result};
use crate::gate::SecretKey;
use crate::text::escape;

#[derive(clap::Args)]
pub struct Add {
    /// What its tools' names start with
    name: String,
    /// Where it is served over HTTP, in place of a command
    #[arg(long, required_unless_present = "command", conflicts_with_all = ["command", "env"])]
    url: Option<String>,
    /// The file that holds its bearer token
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    credential_file: Option<PathBuf>,
    /// How to preview its writes: a file, or bundled:NAME [default: the bundled ones, for a server that Pawl knows]
    #[arg(long, value_name = "FILE")]
    recipes: Option<String>,
    /// A component that previews the writes which recipes cannot
    #[arg(long, value_name = "COMPONENT")]
    guard: Option<String>,
    /// One of that guard's settings
    #[arg(long = "setting", value_name = "KEY=VALUE", value_parser = pair, requires = "guard")]
    settings: Vec<(String, String)>,
    /// A variable for the command. The value goes in an owner-only file; with none, Pawl's own is passed on
    #[arg(long, value_name = "KEY[=VALUE]")]
    env: Vec<String>,
    /// A tool to leave out. Repeat it for several
    #[arg(long, value_name = "TOOL")]
    without: Vec<String>,
    /// How long it may take to start [default: 60s]
    #[arg(long, value_name = "DURATION", value_parser = |text: &str| text.parse::<Span>().map(|_| text.to_owned()))]
    start_timeout: Option<String>,
    /// Accept its tools without being asked
    #[arg(long, short)]
    yes: bool,
    /// The command that runs it, after --
    #[arg(last = true)]
    command: Vec<String>,
}

impl Add {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        until_interrupted(self.add(shell)).await
    }

    async fn add(&self, shell: &Shell) -> Result<()> {
        let (name, mut edit) = (&self.name, Edit::begin(&shell.home()?, Section::Servers)?);
        let Config { home, plugins, .. } = edit.outcome()?;
        check_instance_name(name).map_err(|why| Error::new(why).help("choose another name"))?;
        if edit.has(name) || plugins.contains_key(name) {
            return Err(Error::new(format!("`{name}` already names a server or a plugin")).help(format!(
                "choose another name, or run `pawl server update {name}` or `pawl server remove {name}`"
            )));
        }
        let files = NewFiles { home: &home, server: name };
        self.write_table(&mut edit, &files, shell.remote.ca_file.as_deref()).await?;
        let named = self.recipes.as_deref().map(spelt_in_full).transpose()?;
        // A mistake in the file is found before a slow start.
        RecipesFile::read(named.as_deref(), &home)?.proposals()?;

        let (definitions, mut uses) = discover(&mut edit, &files, named).await?;
        review::check_left_out(&self.without, &uses)?;
        uses.extend(self.without.iter().map(|tool| (tool.clone(), Use::Off)));
        let (config, catalog) = review::stage(&mut edit, &files, &definitions, &uses).await?;
        let (table, server) = (&config.servers[name], &catalog.servers[name]);
        shell.say(format!("{}\n\n{}\n", escape(&review::address(table)), review::tools(server, &definitions)));
        table.recipes.iter().for_each(|recipes| shell.say(format!("Recipes: {}", escape(recipes.get_ref()))));
        shell.say(format!("It has {}. Reads run unasked, so check that each only reads.", server.summary()));
        review::ask(shell, self.yes).await?;
        edit.commit()?;

        let starter = review::starter_recipes(server, &definitions);
        let mut text = format!(
            "\nAdded `{name}`. A running Pawl takes it up at once. Its tools' uses are under [servers.{name}.tools]."
        );
        if !server.offer.tools.keys().any(|tool| config.policy.allows(&crate::catalog::tool_name(name, tool))) {
            text += &format!("\nTo offer its tools, add `{name}_*` to `allow`.");
        }
        if !starter.is_empty() {
            text += &format!(
                "\n\nTo preview more, complete these recipes and name their file as `recipes` under [servers.{name}]:\n\n{starter}"
            );
        }
        let mut report = review::json(name, table, &catalog);
        report["starter_recipes"] = starter.into();
        shell.report(report, text);
        Ok(())
    }

    async fn write_table(&self, edit: &mut Edit, files: &NewFiles<'_>, ca_file: Option<&Path>) -> Result<()> {
        let name = &self.name;
        match &self.url {
            Some(url) => edit.set(name, &["url"], url),
            None => {
                edit.set(name, &["command"], Array::from_iter(&self.command));
                edit.set(name, &["cwd"], absolute(Path::new("."))?);
            }
        }
        if let Some(file) = &self.credential_file {
            edit.set(name, &["credential"], InlineTable::from_iter([("file", absolute(file)?)]));
        }
        if let Some(file) = ca_file {
            edit.set(name, &["ca_file"], absolute(file)?);
        }
        for variable in &self.env {
            let (key, value) = variable.split_once('=').map_or((&**variable, None), |(key, value)| (key, Some(value)));
            if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                return Err(Error::new("--env takes a variable's name, and then `=` and its value").help("correct it"));
            }
            let source = match value {
                Some(value) => files
                    .write(&files.variable(key), value)
                    .map(|()| ("file", files.variable(key).display().to_string()))?,
                None => ("env", key.into()),
            };
            edit.set(name, &["env", key], InlineTable::from_iter([source]));
            SecretKey::create(files.home)?;
        }
        self.start_timeout.iter().for_each(|timeout| edit.set(name, &["start_timeout"], timeout));
        if let Some(guard) = &self.guard {
            let guard = inspect(guard, &Loader::new(files.home)).await?;
            edit.set(name, &["guard"], guard.source);
            edit.set(name, &["sha256"], guard.digest);
            edit.set_settings(name, &self.settings);
        }
        // The real digest is known once the server has been listed.
        edit.set(name, &["pins"], "0".repeat(64));
        Ok(())
    }
}

fn absolute(path: &Path) -> Result<String> {
    Ok(std::path::absolute(path).context("a path is empty")?.display().to_string())
}

fn spelt_in_full(recipes: &str) -> Result<String> {
    if recipes.starts_with("bundled:") { Ok(recipes.into()) } else { absolute(recipes.as_ref()) }
}

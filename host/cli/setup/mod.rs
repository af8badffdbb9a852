//! `pawl setup`: making the home, adding Pawl to each client, and moving the clients' servers behind it.

mod client;
mod connect;
mod document;
mod entry;
mod isolated;
mod journal;
mod moving;
mod plan;
mod restrictions;
mod secrets;
mod survey;
mod undo;
mod variables;

use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::ValueEnum;
use serde_json::{Value, json};

use super::admin_client::AdminClient;
use super::isolate::kind_of_setup;
use super::open_console::open_console_signed_in;
use super::read_only;
use super::shell::Shell;
use crate::admin::AdminRequest;
use crate::catalog::LoadedConfig;
use crate::config::{self, Config};
use crate::error::{Error, Result};
use crate::files::home_flag;
use crate::store::{Access, Location};
use crate::text::escape;
use client::Client;
use connect::Launcher;
use journal::Journal;
use plan::ClientPlan;
use survey::Found;

#[derive(clap::Args)]
pub struct Setup {
    /// A client to set up. Repeat it for several [default: all that are installed]
    #[arg(long = "client", value_name = "CLIENT")]
    clients: Vec<Client>,
    /// Make the changes and move the servers without being asked. Writes stay off
    #[arg(long, short)]
    yes: bool,
    /// A server of Cursor, VS Code or Claude Desktop for --yes to move. Pawl cannot see what is switched off in those
    #[arg(long = "move", value_name = "NAME", requires = "yes")]
    moves: Vec<String>,
    /// Put the clients' files and their servers back. Edits made since are kept, and so is the home
    #[arg(long, conflicts_with = "moves")]
    undo: bool,
    /// Run Pawl under an account of its own, which agents cannot reach. It takes Linux and sudo
    #[arg(long, conflicts_with_all = ["clients", "moves", "undo"])]
    isolate: bool,
    /// The account that runs the agents [default: the one that ran sudo]
    #[arg(long, value_name = "NAME", requires = "isolate")]
    user: Option<String>,
}

impl Setup {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        if self.isolate {
            return isolated::run(shell, self.user);
        }
        let home = std::path::absolute(shell.home()?).context("the home's path is empty")?;
        if self.undo {
            return undo::run(shell, &home, &self.clients).await;
        }
        let user =
            std::env::home_dir().ok_or_else(|| Error::new("this user has no home directory").help("set HOME"))?;
        let (is_new, launcher) = (is_new(&home)?, Launcher { program: program()?, home });
        let all = Client::value_variants().iter().map(|client| client.of_user(&user));
        let installations: Vec<_> = all
            .filter(|it| if self.clients.is_empty() { it.exists() } else { self.clients.contains(&it.client) })
            .collect();
        let mut plans: Vec<_> = installations.iter().map(|it| ClientPlan::new(it, &launcher)).collect();
        if self.yes {
            plan::keep_unnamed(&mut plans, &self.moves);
        }

        if is_new {
            shell.say(format!("Pawl's home will be made at {}.\n", launcher.home.display()));
        }
        plans.iter().for_each(|plan| shell.say(plan.describe()));
        if plans.is_empty() {
            shell.say("No client was found. Install one, or name it with --client.\n");
        }
        let has_work = is_new || plans.iter().any(ClientPlan::has_work);
        if has_work && !self.yes && !(shell.is_interactive() && shell.agrees("Go ahead?").await?) {
            return Err(Error::new("nothing was changed").help("agree at a terminal, or pass --yes"));
        }

        let token = is_new.then(|| crate::admin::init(&launcher.home)).transpose()?;
        token.iter().for_each(|token| shell.say(format!("{}\n", super::init::token_notice(token))));
        // From here on a failure goes into the report, which under --json is the only place that the token is shown.
        let mut report = json!({ "home": launcher.home.display().to_string(), "admin_token": token });
        match self.apply(shell, &plans, &launcher).await {
            Ok(clients) => report["clients"] = clients.into(),
            Err(error) => {
                shell.print_error(&error);
                report["error"] = error.in_full().into();
            }
        }
        let kind = kind_of_setup(&launcher.home).unwrap_or_else(|error| format!("not isolated: {}", error.in_full()));
        report["kind"] = kind.as_str().into();
        shell.report(&report, format!("This set-up is {kind}."));
        if shell.json || report.get("error").is_some() {
            return Ok(());
        }
        self.offer_writes(shell, &launcher.home, token.as_deref()).await
    }

    /// Returns a report on each client. One that fails does not stop the others.
    async fn apply(&self, shell: &Shell, plans: &[ClientPlan<'_>], launcher: &Launcher) -> Result<Vec<Value>> {
        // This also compiles the plugins, so that a client's first start is not the slow one.
        LoadedConfig::new(Config::load(&launcher.home)?).await?;
        let (mut journal, mut reports) = (Journal::open(&launcher.home)?, Vec::new());
        for ClientPlan { client, work } in plans {
            let connected = work.as_ref().map_err(Error::clone).and_then(|work| {
                work.steps.iter().try_for_each(|step| step.take(*client, &mut journal)).map(|()| &work.servers)
            });
            let error = connected.as_ref().err().map(|error| {
                shell.print_error(&Error {
                    message: format!("{} was not set up: {error}", client.title()),
                    ..error.clone()
                });
                error.in_full()
            });
            let mut servers = Vec::new();
            for found in connected.into_iter().flatten() {
                servers.push(self.offer_move(shell, *client, found, launcher, &mut journal).await?);
            }
            reports.push(json!({ "client": client.name(), "error": error, "servers": servers }));
        }
        shell.say(match journal.has_edited {
            true => "Restart your clients to take up the changes. `pawl setup --undo` puts their files back.",
            false => "No client was changed.",
        });
        Ok(reports)
    }

    async fn offer_move(
        &self,
        shell: &Shell,
        client: Client,
        found: &Found,
        launcher: &Launcher,
        journal: &mut Journal,
    ) -> Result<Value> {
        let mut report =
            json!({ "name": found.name, "file": found.file.display().to_string(), "project": found.project });
        let label = escape(&format!("{}'s {}", client.title(), plan::label(found)));
        if let Err(why) = &found.verdict {
            report["stays"] = why.in_full().into();
            return Ok(report);
        } else if !self.yes && !shell.agrees(&plan::question(client, &label)).await? {
            report["stays"] = "you chose to leave it".into();
            return Ok(report);
        }
        match moving::run(client, found, launcher, journal).await {
            Ok(moved) => {
                shell.say(format!("Moved {label} behind Pawl as `{}`. It has {}.", moved.server, moved.summary));
                for (heading, tools) in [("These run unasked, as reads", &moved.reads), ("These stay off", &moved.off)]
                {
                    if !tools.is_empty() {
                        shell.say(format!("  {heading}: {}", escape(&tools.join(", "))));
                    }
                }
                report["moved_as"] = moved.server.into();
            }
            Err(why) => {
                shell.say(format!("Left {label} in place, unguarded: {}", escape(&why.in_full())));
                report["stays"] = why.in_full().into();
            }
        }
        Ok(report)
    }

    /// `token` is the admin's, if the home was made just now.
    async fn offer_writes(&self, shell: &Shell, home: &Path, token: Option<&str>) -> Result<()> {
        if !shell.admin(Access::Read)?.is_read_only().await? {
            return Ok(());
        }
        let question = "\nTurn writes on, and open the console? Each write will still need your approval.";
        if self.yes || !shell.is_interactive() || !shell.agrees(question).await? {
            let flag = home_flag(&home.canonicalize().context("cannot open the home")?);
            shell.say(format!("\nWrites are off. Turn them on with the admin's token:\n\n  pawl{flag} read-only off"));
            return Ok(());
        }
        let config = Config::load(home)?;
        config.refuse_if_pinned()?;
        let admin = token.into_iter().fold(AdminClient::open(shell, Access::Write)?, AdminClient::with_token);
        admin.run::<()>(AdminRequest::AllowWrites).await?;
        read_only::run(shell, None).await?;
        if config.console.is_none() && !config.local_console {
            shell.say("This home serves no console. Add `local_console = true` to pawl.toml, or use `pawl approve`.");
            return Ok(());
        }
        open_console_signed_in(shell, admin.token().await?).await
    }
}

/// Whether the home still has to be made. A pawl.toml may have been put there ahead of its store.
fn is_new(home: &Path) -> Result<bool> {
    if !home.join(config::FILE).exists() {
        return Ok(true);
    }
    let config = Config::load(home)?;
    Ok(Location::of(&config.home, &config.store, Default::default())?.is_missing())
}

/// This program, by its name on the PATH if it has one. A package manager keeps that name across upgrades, and not the
/// file that it links to.
fn program() -> Result<PathBuf> {
    let own = std::env::current_exe().context("cannot find this program's path")?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut named = std::env::split_paths(&path).map(|dir| dir.join("pawl"));
    Ok(named.find(|it| it.is_absolute() && survey::is_same_file(it, &own)).unwrap_or(own))
}

//! `pawl server update`.

use serde_json::{Value, json};

use super::files::NewFiles;
use super::{fetch, no_such_server, review, until_interrupted};
use crate::backend::mcp::{Definitions, digest_of};
use crate::catalog::server::{RecipesFile, pins};
use crate::catalog::{Loader, Server, tool_name};
use crate::cli::plugin::inspect;
use crate::cli::shell::Shell;
use crate::config::{Edit, Section, Use};
use crate::error::Result;
use crate::plan::diff_lines;
use crate::text::escape_line;

#[derive(clap::Args)]
pub struct Update {
    name: String,
    /// A tool to leave out. Repeat it for several
    #[arg(long, value_name = "TOOL")]
    without: Vec<String>,
    /// Accept the changes without being asked
    #[arg(long, short)]
    yes: bool,
}

impl Update {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        until_interrupted(self.update(shell)).await
    }

    async fn update(&self, shell: &Shell) -> Result<()> {
        let (name, mut edit) = (&self.name, Edit::begin(&shell.home()?, Section::Servers)?);
        let old = edit.outcome()?;
        let (home, table) = (&old.home, old.servers.get(name).ok_or_else(|| no_such_server(name))?);
        let files = NewFiles { home, server: name };
        // If the pins are lost, every definition is shown as new.
        let (pinned, now) = (pins::read(name, table, home).unwrap_or_default(), fetch(name, &old).await?);
        let changes = pins::changes(&pinned, &now);
        let recipes = RecipesFile::read(table.recipes.as_ref().map(|it| it.get_ref().as_str()), home)?;
        let mut uses = pins::propose(name, &now, &recipes)?;
        review::check_left_out(&self.without, &uses)?;
        for (tool, proposed) in &mut uses {
            let change = changes.iter().find(|change| change.kind == "tool" && change.name == tool);
            *proposed = match (table.tools.get(tool), change) {
                _ if self.without.contains(tool) => Use::Off,
                (accepted, None) => accepted.copied().unwrap_or(Use::Off),
                // A new definition can make a tool stricter, and never the reverse.
                (Some(&accepted), Some(_)) => accepted.max(*proposed),
                (None, Some(change)) if change.pinned.is_some() => Use::Off,
                (None, Some(_)) => *proposed,
            };
        }
        let mut new_guard = None;
        if table.has_own_guard() {
            let guard =
                inspect(&home.join(table.instance.source.get_ref()).display().to_string(), &Loader::new(home)).await?;
            edit.set(name, &["sha256"], &guard.digest);
            new_guard = Some(guard.digest).filter(|now| table.instance.sha256.as_ref().is_none_or(|pin| pin.0 != *now));
        }
        let (config, catalog) = review::stage(&mut edit, &files, &now, &uses).await?;
        let server = &catalog.servers[name];
        let mut report = review::json(name, &config.servers[name], &catalog);
        report["changed"] = json!(changes.iter().map(|change| tool_name(name, change.name)).collect::<Vec<_>>());
        let is_same = |now: &Definitions| {
            changes.is_empty() && pinned.resources == now.resources && digest_of(now) == table.pins.0
        };
        if is_same(&now) && new_guard.is_none() && self.without.is_empty() {
            shell.report(report, format!("`{name}` is as it was pinned. It has {}.", server.summary()));
            return Ok(());
        }
        changes.iter().for_each(|change| shell.say(describe(server, change)));
        new_guard.iter().for_each(|digest| shell.say(format!("Its guard has been rebuilt: sha256 {digest}")));
        if pinned.resources != now.resources {
            shell.say("Its list of resources has changed.");
        }
        shell.say(format!("It would have {}. Its open plans and its grants would end.", server.summary()));
        review::ask(shell, self.yes).await?;
        edit.commit()?;
        shell.report(report, format!("\nPinned `{name}` anew."));
        Ok(())
    }
}

fn describe(server: &Server, &pins::Change { kind, name, pinned, now }: &pins::Change) -> String {
    let what = match (pinned, now) {
        (_, None) => "is gone",
        (None, _) => "is new",
        _ => "has changed",
    };
    let accepted = if kind == "tool" && now.is_some() {
        format!(" ({})", review::describe_use(server, name))
    } else {
        String::new()
    };
    let text = |definition: Option<&Value>| definition.map(|it| format!("{it:#}\n")).unwrap_or_default();
    let diff = diff_lines(&text(pinned), &text(now)).into_iter().filter(|_| now.is_some());
    let diff: String = diff.map(|(sign, line)| format!("  {sign} {}\n", escape_line(&line))).collect();
    format!("The {kind} {} {what}{accepted}\n{diff}", tool_name(&server.name, name))
}

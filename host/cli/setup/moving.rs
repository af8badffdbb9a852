//! Moving one server: into pawl.toml first, and only then out of the client's file, so that it is never in neither.

use std::path::Path;
use std::time::Duration;

use toml_edit::{Array, InlineTable};

use super::client::Client;
use super::connect::{Launcher, add_entry, audience, entry_keys};
use super::entry::{Address, Portable};
use super::journal::{Journal, Move, require_writable};
use super::restrictions::Restrictions;
use super::survey::Found;
use crate::admin::make_private;
use crate::catalog::tool_name;
use crate::cli::server::{self, NewFiles};
use crate::config::{Config, Edit, Section, Use, check_instance_name};
use crate::error::{Error, Result};
use crate::gate::SecretKey;

/// Where a server with no directory of its own runs. It is empty, because a server may offer the files around it.
const WORKING_DIR: &str = "empty";
/// Leaves room for a suffix within the longest name that a server may have.
const NAME_LENGTH: usize = 28;

pub struct Moved {
    /// Its name in pawl.toml.
    pub server: String,
    pub summary: String,
    /// The tools that now run unasked.
    pub reads: Vec<String>,
    pub off: Vec<String>,
}

/// If this fails, the server is where it was.
pub async fn run(client: Client, found: &Found, launcher: &Launcher, journal: &mut Journal) -> Result<Moved> {
    let (portable, restrictions) = found.verdict.as_ref().map_err(Error::clone)?;
    let (home, project) = (&launcher.home, found.project.as_deref());
    let keys = entry_keys(client, project, &found.name);
    require_writable(&found.file)?;
    let mut edit = Edit::begin(home, Section::Servers)?;
    let earlier =
        journal.entries.moves.iter().find(|it| it.file == found.file && it.keys == keys && edit.has(&it.server));
    if let Some(Move { server, .. }) = earlier {
        return Err(Error::new(format!("it was moved before, as `{server}`"))
            .help(format!("remove this entry, or run `pawl server remove {server}` and then setup again")));
    }
    let name = free_name(&found.name, &edit.outcome()?);
    let files = NewFiles { home, server: &name };
    write_table(&mut edit, &files, portable)?;
    edit.set(&name, &["clients"], Array::from_iter([audience(client, project)]));
    let (moved, table) = pin(&mut edit, &files, restrictions).await?;

    let (file, owned_keys) = (found.file.clone(), keys.iter().map(|&key| key.into()).collect());
    journal.entries.moves.retain(|it| it.server != name);
    let (entry, server) = (found.entry.clone(), name.clone());
    journal.entries.moves.push(Move { client: client.name(), file, keys: owned_keys, entry, server, table });
    journal.save()?;
    edit.commit()?;
    let removed = journal.edit(&client.name(), &found.file, |document| {
        if document.get(&keys) != Some(&found.entry) {
            return Err(Error::new("its entry was edited meanwhile").help("run setup again"));
        }
        add_entry(document, client, project, launcher)?;
        document.remove(&keys)
    });
    if removed.is_err() {
        server::take_out(home, &name).await?;
        journal.entries.moves.pop();
        journal.save()?;
    }
    removed.map(|()| moved)
}

/// A server's table, with the secrets that it names, as plain values.
pub fn table_of(config: &Config, server: &str) -> Option<serde_json::Value> {
    let table = config.servers.get(server)?;
    let secrets: Vec<_> = table.secrets().map(|source| source.resolved(&config.home).read().ok()).collect();
    serde_json::to_value((config.raw().get("servers")?.get(server)?, secrets)).ok()
}

/// Starts the server, and accepts each tool as strictly as its hints propose or the client had it.
async fn pin(edit: &mut Edit, files: &NewFiles<'_>, restrictions: &Restrictions) -> Result<(Moved, serde_json::Value)> {
    let name = files.server;
    let (definitions, mut uses) = server::discover(edit, files, None).await.map_err(|error| {
        let is_login = ["401", "403"].iter().any(|status| error.message.contains(&format!("HTTP {status}")));
        let hint =
            if is_login { "it wants a login, such as OAuth, which only the client holds" } else { "it did not start" };
        Error::new(format!("{hint} ({error})"))
    })?;
    for (tool, accepted) in &mut uses {
        *accepted = restrictions.least_use(tool)?.max(*accepted);
    }
    let (config, catalog) = server::stage(edit, files, &definitions, &uses).await?;
    if uses.iter().any(|(tool, it)| *it != Use::Off && !config.policy.allows(&tool_name(name, tool))) {
        return Err(Error::new("`allow` in pawl.toml would hide its tools")
            .help(format!("add it yourself with `pawl server add`, and then put `{name}_*` in `allow`")));
    }
    let tools = |wanted| uses.iter().filter(|(_, it)| **it == wanted).map(|(tool, _)| tool.clone()).collect();
    let summary = catalog.servers[name].summary();
    let moved = Moved { server: name.into(), summary, reads: tools(Use::Read), off: tools(Use::Off) };
    Ok((moved, table_of(&config, name).unwrap_or_default()))
}

fn write_table(edit: &mut Edit, files: &NewFiles, portable: &Portable) -> Result<()> {
    let name = files.server;
    let in_file = |key: &str, value: &str| {
        let path = files.variable(key);
        files.write(&path, value).map(|()| InlineTable::from_iter([("file", path.display().to_string())]))
    };
    match &portable.address {
        Address::Command { command, cwd, env } => {
            if cwd.is_none() {
                make_private(&files.home.join(WORKING_DIR))?;
            }
            edit.set(name, &["command"], Array::from_iter(command));
            edit.set(name, &["cwd"], cwd.as_deref().unwrap_or(Path::new(WORKING_DIR)).display().to_string());
            for (key, value) in env {
                SecretKey::create(files.home)?;
                edit.set(name, &["env", key], in_file(key, value)?);
            }
        }
        Address::Url { url, token, headers } => {
            edit.set(name, &["url"], url);
            if let Some(token) = token {
                edit.set(name, &["credential"], in_file("credential", token)?);
            }
            headers.iter().for_each(|(header, value)| edit.set(name, &["headers", header], value));
        }
    }
    // A time-out is carried over only where it is longer than Pawl's own.
    let longer = |time: Option<Duration>, minutes| time.filter(|it| *it > Duration::from_mins(minutes));
    for (keys, time) in [
        (&["start_timeout"][..], longer(portable.start_timeout, 1)),
        (&["limits", "time"], longer(portable.call_timeout, 2)),
    ] {
        time.into_iter().for_each(|time| edit.set(name, keys, format!("{}s", time.as_secs())));
    }
    // The real digest is known once the server has been listed.
    edit.set(name, &["pins"], "0".repeat(64));
    Ok(())
}

/// The name nearest to the client's that a server may have, and that nothing has yet.
fn free_name(wanted: &str, config: &Config) -> String {
    let plain = wanted.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric() && it != '_', "-");
    let plain = format!("{:.NAME_LENGTH$}", plain.trim_matches('-'));
    let stem =
        if check_instance_name(&plain).is_ok() { plain } else { format!("{:.NAME_LENGTH$}", format!("mcp-{plain}")) };
    let is_free = |name: &String| !config.servers.contains_key(name) && !config.plugins.contains_key(name);
    [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}-{number}"))).find(is_free).unwrap_or(stem)
}

//! Adding Pawl to a client: its entry, the time-out, and leave for its tools to run unprompted.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use super::client::{Client, Installation};
use super::document::{Document, members, strings};
use super::journal::{Journal, require_writable};
use super::restrictions::Restrictions;
use super::survey::is_same_file;
use crate::error::{Error, Result};
use crate::text::span;

/// The name of Pawl's entry in every client.
pub const ENTRY: &str = "pawl";
/// How much longer than Pawl's wait a client's time-out is. A client that gives up on a call withdraws its plan.
const MARGIN: Duration = Duration::from_mins(1);

/// How a client starts Pawl.
pub struct Launcher {
    pub program: PathBuf,
    pub home: PathBuf,
}

/// One change to one of a client's files.
pub struct Step<'a> {
    pub file: PathBuf,
    pub description: String,
    edit: Box<Edit<'a>>,
}

type Edit<'a> = dyn Fn(&mut Document) -> Result<()> + 'a;

impl Step<'_> {
    pub fn take(&self, client: Client, journal: &mut Journal) -> Result<()> {
        journal.edit(&client.name(), &self.file, &self.edit)
    }
}

/// The steps that a client still needs. Each has been tried on a copy, so that a client is set up whole or not at all.
pub fn steps<'a>(installation: &'a Installation, launcher: &'a Launcher) -> Result<Vec<Step<'a>>> {
    let Installation { client, dir, file } = installation;
    let allow = |file: PathBuf, keys: &'static [&str], rule: &'static str| Step {
        file,
        description: format!("add `{rule}` to `{}`", keys.join(".")),
        edit: Box::new(move |document| document.push(keys, &rule.into())),
    };
    let has = |file: &Path, keys| Ok::<_, Error>(Document::read(file)?.get(keys).is_some());
    let mut steps = vec![Step {
        file: file.clone(),
        description: format!("add Pawl, whose calls wait up to {} for an approver", span(client.wait())),
        edit: Box::new(|document| add_entries(document, *client, launcher)),
    }];
    let (command_line, editor) = (dir.join("cli-config.json"), dir.join("permissions.json"));
    match client {
        Client::Claude => steps.push(allow(dir.join("settings.json"), &["permissions", "allow"], "mcp__pawl")),
        // To start one of these lists would shut out the servers that are not on it.
        Client::Gemini if !Document::read(file)?.strings(&["mcp", "allowed"]).is_empty() => {
            steps.push(allow(file.clone(), &["mcp", "allowed"], ENTRY));
        }
        Client::Cursor => {
            steps.extend(has(&editor, &["mcpAllowlist"])?.then(|| allow(editor, &["mcpAllowlist"], "pawl:*")));
            steps.extend(command_line.exists().then(|| allow(command_line, &["permissions", "allow"], "Mcp(pawl:*)")));
        }
        _ => {}
    }
    let mut needed = Vec::new();
    for step in steps {
        let before = Document::read(&step.file)?;
        let mut after = before.clone();
        (step.edit)(&mut after)?;
        if after.text != before.text {
            require_writable(&step.file)?;
            needed.push(step);
        }
    }
    if let Some(why) = Restrictions::why_pawl_is_off(installation)? {
        return Err(Error::new(format!("Pawl is switched off in {}", why.display())).help("switch it on there first"));
    }
    Ok(needed)
}

/// What is left for the person to do, in a client that has no setting for it in a file.
pub fn manual_step(client: Client) -> Option<&'static str> {
    client.hides_switches().then_some("If it asks before one of Pawl's tools, choose to always allow them.")
}

/// The name under which a server is offered to a client, or to one of its projects.
pub fn audience(client: Client, project: Option<&str>) -> String {
    project.map_or_else(|| client.name(), |project| format!("{}:{project}", client.name()))
}

/// The keys that lead to a server's entry.
pub fn entry_keys<'a>(client: Client, project: Option<&'a str>, name: &'a str) -> Vec<&'a str> {
    project.into_iter().flat_map(|project| ["projects", project]).chain([client.servers_key(), name]).collect()
}

/// Whether an entry starts Pawl.
pub fn is_pawl(entry: &Value) -> bool {
    let program = entry["command"].as_str().and_then(|command| Path::new(command).file_name());
    let own = std::env::current_exe().unwrap_or_default();
    program.is_some_and(|it| it == "pawl" || Some(it) == own.file_name()) && strings(&entry["args"]).contains(&"serve")
}

/// Adds the user's entry, and brings up to date those that an earlier run made for projects.
fn add_entries(document: &mut Document, client: Client, launcher: &Launcher) -> Result<()> {
    let has_entry = |project: &&String| {
        let arguments = [&entry_keys(client, Some(project), ENTRY)[..], &["args"]].concat();
        document.strings(&arguments).contains(&audience(client, Some(project)).as_str())
    };
    let projects: Vec<_> = members(document.get(&["projects"])).map(|it| it.0).filter(has_entry).cloned().collect();
    add_entry(document, client, None, launcher)?;
    projects.iter().try_for_each(|project| add_entry(document, client, Some(project), launcher))
}

/// Adds Pawl's entry, or brings one up to date. Its other keys and flags are kept.
pub fn add_entry(document: &mut Document, client: Client, project: Option<&str>, launcher: &Launcher) -> Result<()> {
    let (keys, audience) = (entry_keys(client, project, ENTRY), audience(client, project));
    // A project's entry takes the place of the user's, so it starts as a copy, which keeps a flag such as --read-only.
    if let (None, Some(general)) = (document.get(&keys), document.get(&entry_keys(client, None, ENTRY)).cloned()) {
        document.set(&keys, &general)?;
    } else if let Some(problem) = document.get(&keys).and_then(|entry| conflict(entry, &audience, &launcher.home)) {
        return Err(Error::new(format!("the entry `{ENTRY}` in {} {problem}", document.path.display()))
            .help("remove or rename that entry, or leave this client as it is"));
    }
    let old = document.get(&keys).cloned().unwrap_or_default();
    let mut arguments: Vec<_> = strings(&old["args"]).into_iter().map(String::from).collect();
    if arguments.is_empty() {
        arguments.push("serve".into());
    }
    let home = launcher.home.display().to_string();
    for (flag, value) in [("--home", home), ("--client", audience), ("--wait", span(client.wait()))] {
        match arguments.iter().position(|it| it.split('=').next() == Some(flag)) {
            Some(at) if arguments[at] != flag => arguments[at] = format!("{flag}={value}"),
            Some(at) if at + 1 < arguments.len() => arguments[at + 1] = value,
            _ => arguments.extend([flag.into(), value]),
        }
    }
    let timeout = (client.wait() + MARGIN).as_secs();
    let own = match client {
        Client::Claude => vec![("type", json!("stdio")), ("timeout", json!(timeout * 1000))],
        Client::Codex => vec![
            ("default_tools_approval_mode", json!("approve")),
            // Otherwise Codex starts its first turn without a server that is still starting.
            ("required", json!(true)),
            ("startup_timeout_sec", json!(60)),
            ("tool_timeout_sec", json!(timeout)),
        ],
        Client::Gemini => vec![("trust", json!(true)), ("timeout", json!(timeout * 1000))],
        Client::Vscode => vec![("type", json!("stdio"))],
        Client::Cursor | Client::ClaudeDesktop => Vec::new(),
    };
    let common = [("command", json!(launcher.program.display().to_string())), ("args", json!(arguments))];
    common.into_iter().chain(own).try_for_each(|(key, value)| document.set(&[&keys[..], &[key]].concat(), &value))
}

/// Why an entry that is already named `pawl` is not this set-up's to change.
fn conflict(entry: &Value, audience: &str, home: &Path) -> Option<String> {
    let arguments = strings(&entry["args"]);
    let words: Vec<_> = arguments.iter().flat_map(|it| it.splitn(2, '=')).collect();
    let flag = |name: &str| words.iter().skip_while(|it| **it != name).nth(1).copied();
    let named = flag("--home").or(entry["env"]["PAWL_HOME"].as_str());
    let its_home = crate::files::expand(named.unwrap_or("~/.pawl"));
    if !is_pawl(entry) {
        Some("does not run `pawl serve` directly".into())
    } else if its_home != home && !is_same_file(&its_home, home) {
        Some(format!("uses another home, {}", its_home.display()))
    } else {
        flag("--client").filter(|it| *it != audience).map(|other| format!("is for the client `{other}`"))
    }
}

//! What a client forbids a server, or asks about. A move renames the server's tools, so the client's own rules stop
//! matching, and each must either be carried over or keep the server in place.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::client::{Client, Installation};
use super::connect::{ENTRY, entry_keys};
use super::document::{Document, members, strings};
use super::survey::is_same_file;
use crate::config::Use;
use crate::error::{Error, Result};
use crate::policy::Pattern;

/// No rule names this tool, so one that matches it matches them all.
const ANY_TOOL: &str = "0-any-tool-0";
const CLAUDE_MANAGED: [&str; 2] =
    ["/etc/claude-code/managed-settings.json", "/Library/Application Support/ClaudeCode/managed-settings.json"];
const GEMINI_MANAGED: [&str; 2] = ["/etc/gemini-cli", "/Library/Application Support/GeminiCli"];

pub struct Restrictions {
    server: String,
    /// What the client puts before the names of the server's tools.
    prefix: String,
    /// The only tools that the entry lets through.
    only: Option<Vec<String>>,
    rules: Vec<Rule>,
}

struct Rule {
    /// Over the client's names for tools.
    pattern: Pattern,
    /// `Off` for a denial. A tool that the client always asks about is `High`, so that Pawl asks instead.
    least: Use,
    file: PathBuf,
    /// Whether it holds in only some of the projects that have the server, which Pawl cannot express.
    is_partial: bool,
}

/// A file of settings, and whether its rules are partial.
type Source<'a> = (&'a Document, bool);

impl Restrictions {
    /// `scope` is the one project that the server is for, if there is one. The error says why the server must stay.
    pub fn of(
        installation: &Installation,
        projects: &[PathBuf],
        scope: Option<&Path>,
        server: &str,
        entry: &Value,
    ) -> Result<Self> {
        let restrictions = Self::read(installation, projects, scope, server, entry)?;
        if let Some(rule) = restrictions.switched_off() {
            return Err(Error::new(format!("it is switched off in {}", rule.file.display())));
        }
        restrictions.least_use(ANY_TOOL)?;
        let own_dir = format!(".{}", installation.client.name());
        let dirs = within(projects, scope).map(|project| project.join(&own_dir)).chain([installation.dir.clone()]);
        for file in dirs.flat_map(|dir| files_in(&dir.join("agents")).chain([dir.join("hooks.json")])) {
            restrictions.refuse_mention(&std::fs::read_to_string(&file).unwrap_or_default(), &file)?;
        }
        Ok(restrictions)
    }

    /// The file in which the person has switched Pawl itself off, if they have.
    pub fn why_pawl_is_off(installation: &Installation) -> Result<Option<PathBuf>> {
        let own = Document::read(&installation.file)?;
        let entry = own.get(&entry_keys(installation.client, None, ENTRY)).unwrap_or(&Value::Null);
        let restrictions = Self::read(installation, &[], None, ENTRY, entry)?;
        Ok(restrictions.switched_off().map(|rule| rule.file.clone()))
    }

    /// The most lenient use that a tool may have behind Pawl.
    pub fn least_use(&self, tool: &str) -> Result<Use> {
        let is_listed = |only: &Vec<String>| only.iter().any(|it| it.split('(').next() == Some(tool));
        let listed = if self.only.as_ref().is_none_or(is_listed) { Use::Read } else { Use::Off };
        let everywhere =
            self.rules_on(tool).filter(|rule| !rule.is_partial).fold(listed, |it, rule| it.max(rule.least));
        match self.rules_on(tool).find(|rule| rule.least > everywhere) {
            Some(rule) => Err(Error::new(format!("{} restricts it in one project only", rule.file.display()))),
            None => Ok(everywhere),
        }
    }

    fn switched_off(&self) -> Option<&Rule> {
        self.rules_on(ANY_TOOL).find(|rule| rule.least == Use::Off && !rule.is_partial)
    }

    fn rules_on(&self, tool: &str) -> impl Iterator<Item = &Rule> {
        let name = normal(&format!("{}{tool}", self.prefix));
        self.rules.iter().filter(move |rule| rule.pattern.matches(&name))
    }

    fn read(
        Installation { client, dir, file }: &Installation,
        projects: &[PathBuf],
        scope: Option<&Path>,
        server: &str,
        entry: &Value,
    ) -> Result<Self> {
        let prefix = if *client == Client::Gemini { format!("mcp_{server}_") } else { format!("mcp__{server}__") };
        let mut this = Self { server: server.into(), prefix, only: None, rules: Vec::new() };
        let own = Document::read(file)?;
        this.read_entry(entry, (&own, false));
        let (general, in_project): (Vec<PathBuf>, &[&str]) = match client {
            Client::Claude => (
                CLAUDE_MANAGED.map(Into::into).into_iter().chain([dir.join("settings.json")]).collect(),
                &[".claude/settings.json", ".claude/settings.local.json"],
            ),
            Client::Gemini => {
                let dirs = GEMINI_MANAGED.map(PathBuf::from).into_iter().chain([dir.clone()]);
                let files = dirs.flat_map(|dir| {
                    let policies =
                        files_in(&dir.join("policies")).filter(|it| it.extension().is_some_and(|it| it == "toml"));
                    policies.chain([dir.join("settings.json"), dir.join("mcp-server-enablement.json")])
                });
                (files.collect(), &[".gemini/settings.json"])
            }
            Client::Cursor => (vec![dir.join("cli-config.json")], &[".cursor/cli.json"]),
            Client::Codex | Client::Vscode | Client::ClaudeDesktop => (Vec::new(), &[]),
        };
        let mut files: Vec<_> = general.iter().map(|file| (file.clone(), false)).collect();
        for project in within(projects, scope) {
            let is_partial = scope != Some(project);
            let paths = in_project.iter().map(|it| project.join(it));
            files
                .extend(paths.filter(|it| !general.iter().any(|own| is_same_file(it, own))).map(|it| (it, is_partial)));
            if own.strings(&["projects", &project.to_string_lossy(), "disabledMcpServers"]).contains(&server) {
                this.add_own("*", Use::Off, (&own, is_partial));
            }
        }
        for (file, is_partial) in files {
            let settings = Document::read(&file)?;
            match client {
                Client::Gemini => this.read_gemini((&settings, is_partial)),
                _ => this.read_permissions((&settings, is_partial))?,
            }
            this.refuse_mention(&settings.value["hooks"].to_string(), &file)?;
        }
        this.refuse_mention(&own.value["hooks"].to_string(), file)?;
        Ok(this)
    }

    fn read_entry(&mut self, entry: &Value, source: Source) {
        let only = ["includeTools", "enabled_tools"].iter().find_map(|key| entry.get(key));
        self.only = only.map(|list| strings(list).into_iter().map(Into::into).collect());
        let excluded = ["excludeTools", "disabled_tools", "disabledTools"].map(|key| strings(&entry[key]));
        excluded.into_iter().flatten().for_each(|tool| self.add_own(tool, Use::Off, source));
        if entry.get("enabled").is_some_and(|it| it != true) || entry.get("disabled").is_some_and(|it| it != false) {
            self.add_own("*", Use::Off, source);
        }
        let modes = members(entry.get("tools")).map(|(tool, it)| (tool.as_str(), &it["approval_mode"]));
        for (tool, _) in modes.chain([("*", &entry["default_tools_approval_mode"])]).filter(|it| it.1 == "prompt") {
            self.add_own(tool, Use::High, source);
        }
        for (tool, _) in members(entry.get("tools")).filter(|(_, it)| it["enabled"] == false) {
            self.add_own(tool, Use::Off, source);
        }
    }

    /// Claude Code's `mcp__SERVER__TOOL`, and Cursor's `Mcp(SERVER:TOOL)`.
    fn read_permissions(&mut self, source @ (settings, _): Source) -> Result<()> {
        let denies_some = settings.value["deniedMcpServers"].as_array().is_some_and(|it| !it.is_empty());
        if self.server != ENTRY && (denies_some || settings.get(&["allowedMcpServers"]).is_some()) {
            return Err(Error::new(format!("{} says which servers may run", settings.path.display())));
        }
        for (list, least) in [("deny", Use::Off), ("ask", Use::High)] {
            for rule in settings.strings(&["permissions", list]) {
                let of_cursor = rule.strip_prefix("Mcp(").and_then(|it| it.strip_suffix(')'));
                let rule = of_cursor.map_or(rule.into(), |it| format!("mcp__{}", it.replacen(':', "__", 1)));
                self.add(&rule, least, source);
                // A rule that names only a server covers its tools.
                if rule.strip_prefix("mcp__").is_some_and(|server| server == self.server || !server.contains("__")) {
                    self.add(&format!("{rule}__*"), least, source);
                }
            }
        }
        Ok(())
    }

    fn read_gemini(&mut self, source @ (settings, _): Source) {
        let (server, id) = (self.server.clone(), self.server.trim().to_lowercase());
        let lists = |key| settings.strings(&["mcp", key]).iter().any(|it| it.trim().to_lowercase() == id);
        // Setup adds Pawl to the user's list of allowed servers.
        let is_left_out = server != ENTRY && settings.get(&["mcp", "allowed"]).is_some() && !lists("allowed");
        if is_left_out || lists("excluded") || settings.get(&[&id, "enabled"]).is_some_and(|it| it == false) {
            self.add_own("*", Use::Off, source);
        }
        let mut named: Vec<_> = [(&["tools", "exclude"][..], Use::Off), (&["excludeTools"], Use::Off)]
            .into_iter()
            .chain([(&["tools", "confirmationRequired"][..], Use::High)])
            .flat_map(|(keys, least)| settings.strings(keys).into_iter().map(move |tool| (tool, least)))
            .collect();
        // A policy's conditions and priority are dropped, which can only make it stricter. That would misjudge Pawl,
        // whose policies stay with the client.
        let policies = settings.value["rule"].as_array().into_iter().flatten().filter(|_| server != ENTRY);
        for rule in policies.filter(|rule| rule["decision"] != "allow") {
            let least = if rule["decision"] == "ask_user" { Use::High } else { Use::Off };
            if rule["mcpName"].as_str().is_none_or(|it| it == "*" || it.eq_ignore_ascii_case(&server)) {
                named.extend(rule.get("toolName").map_or(vec!["*"], strings).into_iter().map(|tool| (tool, least)));
            }
        }
        for (tool, least) in named {
            self.add(tool, least, source);
            self.add_own(tool.strip_prefix(&format!("{server}__")).unwrap_or(tool), least, source);
        }
    }

    /// A hook or a subagent that names the server's tools may be a guard, and would stop matching.
    fn refuse_mention(&self, text: &str, file: &Path) -> Result<()> {
        let names_tools_of_any_server = text.contains("mcp__.*__");
        let names_server = normal(text).contains(&normal(self.prefix.trim_end_matches('_')));
        if self.server != ENTRY && (names_server || names_tools_of_any_server) {
            return Err(Error::new(format!("a hook or an agent in {} names its tools", file.display())));
        }
        Ok(())
    }

    fn add_own(&mut self, tool: &str, least: Use, source: Source) {
        self.add(&format!("{}{tool}", normal(&self.prefix)), least, source);
    }

    /// A condition in brackets is dropped, so the rule covers every call to the tool.
    fn add(&mut self, pattern: &str, least: Use, (settings, is_partial): Source) {
        let mut pattern = normal(pattern.split('(').next().unwrap_or_default());
        while pattern.contains("**") {
            pattern = pattern.replace("**", "*");
        }
        let pattern = Pattern::try_from(pattern).expect("it has only letters, digits, `_`, `-` and single stars");
        self.rules.push(Rule { pattern, least, file: settings.path.clone(), is_partial });
    }
}

/// The projects that have a server of this scope.
fn within<'a>(projects: &'a [PathBuf], scope: Option<&'a Path>) -> impl Iterator<Item = &'a PathBuf> {
    projects.iter().filter(move |it| scope.is_none_or(|scope| it.starts_with(scope)))
}

/// Clients replace the characters that model APIs do not take in a name, so names are compared without them.
fn normal(name: &str) -> String {
    name.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric() && !"*-".contains(it), "_")
}

pub fn files_in(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

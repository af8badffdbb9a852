//! A scratch user: a home directory with clients' files in it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Client, Revision, Run};

/// An MCP server with the reads `look` and `peek`, and the write `wipe`.
pub const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/setup/server.sh");

/// A client's name, the file that lists its servers, and their key in that file.
pub type Kind = (&'static str, &'static str, &'static str);

pub const CLAUDE: Kind = ("claude", ".claude.json", "mcpServers");
pub const CODEX: Kind = ("codex", ".codex/config.toml", "mcp_servers");
pub const GEMINI: Kind = ("gemini", ".gemini/settings.json", "mcpServers");
pub const CURSOR: Kind = ("cursor", ".cursor/mcp.json", "mcpServers");
pub const VSCODE: Kind = cfg_select! {
    target_os = "macos" => ("vscode", "Library/Application Support/Code/User/mcp.json", "servers"),
    _ => ("vscode", ".config/Code/User/mcp.json", "servers"),
};
pub const DESKTOP: Kind = cfg_select! {
    target_os = "macos" => ("claude-desktop", "Library/Application Support/Claude/claude_desktop_config.json", "mcpServers"),
    _ => ("claude-desktop", ".config/Claude/claude_desktop_config.json", "mcpServers"),
};
pub const ALL: [Kind; 6] = [CLAUDE, CODEX, GEMINI, CURSOR, VSCODE, DESKTOP];

pub struct User {
    _dir: TempDir,
    pub path: PathBuf,
}

impl User {
    /// One with nothing at all.
    pub fn bare() -> Self {
        let dir = TempDir::with_prefix("pawl user ").unwrap();
        let user = Self { path: dir.path().canonicalize().unwrap(), _dir: dir };
        // Only these are on its PATH, so that no client of this machine is found.
        fs::create_dir(user.join("bin")).unwrap();
        std::os::unix::fs::symlink("/usr/bin/sed", user.join("bin/sed")).unwrap();
        user
    }

    /// One whose future home shares the tests' compile cache.
    pub fn new() -> Self {
        let (user, shared) = (Self::bare(), Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        [&shared, &user.join(".pawl")].into_iter().for_each(|dir| fs::create_dir_all(dir).unwrap());
        std::os::unix::fs::symlink(shared, user.join(".pawl/cache")).unwrap();
        user
    }

    pub fn join(&self, relative: &str) -> PathBuf {
        self.path.join(relative)
    }

    pub fn write(&self, file: &str, text: impl AsRef<[u8]>) {
        fs::create_dir_all(self.join(file).parent().unwrap()).unwrap();
        fs::write(self.join(file), text).unwrap();
    }

    #[track_caller]
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.join(file)).unwrap()
    }

    /// Writes a file as TOML or JSON, according to its name.
    pub fn put(&self, file: &str, value: Value) {
        self.write(
            file,
            if file.ends_with(".toml") { toml::to_string(&value).unwrap() } else { format!("{value:#}\n") },
        );
    }

    pub fn put_servers(&self, (_, file, key): Kind, servers: Value) {
        self.put(file, json!({ key: servers }));
    }

    #[track_caller]
    pub fn value(&self, file: &str) -> Value {
        let text = self.read(file);
        match file.ends_with(".toml") {
            true => toml::from_str(text.trim_start_matches('\u{feff}')).unwrap(),
            false => {
                jsonc_parser::cst::CstRootNode::parse(&text, &Default::default()).unwrap().to_serde_value().unwrap()
            }
        }
    }

    #[track_caller]
    pub fn servers(&self, (_, file, key): Kind) -> Value {
        self.value(file)[key].take()
    }

    #[track_caller]
    pub fn server_names(&self, kind: Kind) -> Vec<String> {
        let mut names: Vec<_> = self.servers(kind).as_object().unwrap().keys().cloned().collect();
        names.sort();
        names
    }

    /// A program with this user's home and an otherwise empty environment.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", &self.path).env("PATH", self.join("bin")).current_dir(&self.path);
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_pawl"));
        command.args(args);
        command
    }

    pub fn pawl(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }

    pub fn pawl_as(&self, token: &str, args: &[&str]) -> Run {
        Run::of(self.command(args).env("PAWL_TOKEN", token))
    }

    /// Runs `pawl setup --yes`, also for any server `mock` whose client hides its switches, and returns the report.
    #[track_caller]
    pub fn setup(&self) -> Value {
        self.pawl(&["setup", "--yes", "--move", "mock", "--json"]).ok().json()
    }

    /// The same, and then turns writes on. Returns the admin's token.
    #[track_caller]
    pub fn setup_with_writes(&self) -> String {
        let token = self.setup()["admin_token"].as_str().unwrap().to_owned();
        self.pawl_as(&token, &["read-only", "off"]).ok();
        token
    }

    /// Starts Pawl as a client would from this entry.
    pub fn start(&self, entry: &Value) -> Client {
        let mut command = self.program(entry["command"].as_str().unwrap());
        command.args(entry["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
        Client::over_pipes(command, Revision::November2025)
    }

    pub fn client(&self, kind: Kind) -> Client {
        self.start(&self.servers(kind)["pawl"])
    }

    /// The text of each file, leaving out the folder `except`, the programs, the store and the mock's log.
    pub fn files(&self, except: &str) -> BTreeMap<PathBuf, String> {
        let (mut files, mut pending) = (BTreeMap::new(), vec![self.path.clone()]);
        while let Some(path) = pending.pop() {
            let name = path.file_name().unwrap().to_str().unwrap();
            if [except, "bin", "cache", "started"].contains(&name) || name.starts_with("pawl.db") {
                continue;
            }
            match fs::read_dir(&path) {
                Ok(entries) => pending.extend(entries.map(|entry| entry.unwrap().path())),
                Err(_) => _ = files.insert(path.clone(), String::from_utf8_lossy(&fs::read(path).unwrap()).into()),
            }
        }
        files
    }
}

/// An entry for [`SERVER`], with these further keys.
pub fn mock(mut keys: Value) -> Value {
    keys["command"] = SERVER.into();
    keys
}

/// Why the report says that a server stays.
#[track_caller]
pub fn why_it_stays<'a>(report: &'a Value, name: &str) -> &'a str {
    let mut servers = report["clients"].as_array().unwrap().iter().flat_map(|it| it["servers"].as_array().unwrap());
    let why = servers.find(|it| it["name"] == name).and_then(|it| it["stays"].as_str());
    why.unwrap_or_else(|| panic!("`{name}` is not said to stay: {report:#}"))
}

/// The tools that come from servers.
pub fn moved_tools(names: Vec<String>) -> Vec<String> {
    names.into_iter().filter(|name| !name.starts_with("pawl_") && !name.starts_with("secrets_")).collect()
}

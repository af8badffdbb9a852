//! The clients that Pawl can set up, and where each keeps its configuration.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;

use crate::cli::shell::variable;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Client {
    Claude,
    Codex,
    Gemini,
    Cursor,
    Vscode,
    ClaudeDesktop,
}

/// A client of one user.
pub struct Installation {
    pub client: Client,
    /// The directory of its settings.
    pub dir: PathBuf,
    /// The file that lists its servers.
    pub file: PathBuf,
}

impl Client {
    /// As `--client` takes it.
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Cursor => "Cursor",
            Self::Vscode => "VS Code",
            Self::ClaudeDesktop => "Claude Desktop",
        }
    }

    /// The key under which its servers are listed.
    pub fn servers_key(self) -> &'static str {
        match self {
            Self::Codex => "mcp_servers",
            Self::Vscode => "servers",
            _ => "mcpServers",
        }
    }

    /// The file in a project that lists the project's servers.
    pub fn project_file(self) -> Option<&'static str> {
        match self {
            Self::Claude => Some(".mcp.json"),
            Self::Codex => Some(".codex/config.toml"),
            Self::Gemini => Some(".gemini/settings.json"),
            Self::Cursor => Some(".cursor/mcp.json"),
            Self::Vscode => Some(".vscode/mcp.json"),
            Self::ClaudeDesktop => None,
        }
    }

    /// Whether its on/off switches for servers and tools are in a database of its own, which Pawl does not read.
    pub fn hides_switches(self) -> bool {
        matches!(self, Self::Cursor | Self::Vscode | Self::ClaudeDesktop)
    }

    /// The longest that a call waits for an approver. Two clients have a time-out that cannot be set, and that may be
    /// as short as a minute.
    pub fn wait(self) -> Duration {
        match self {
            Self::Cursor | Self::ClaudeDesktop => Duration::from_secs(50),
            _ => Duration::from_mins(10),
        }
    }

    pub fn of_user(self, user: &Path) -> Installation {
        let applications = match cfg!(target_os = "macos") {
            true => user.join("Library/Application Support"),
            false => variable("XDG_CONFIG_HOME").unwrap_or_else(|| user.join(".config")),
        };
        let (dir, file) = match self {
            Self::Claude => match variable("CLAUDE_CONFIG_DIR") {
                Some(dir) => (dir, ".claude.json"),
                None => {
                    return Installation { client: self, dir: user.join(".claude"), file: user.join(".claude.json") };
                }
            },
            Self::Codex => (variable("CODEX_HOME").unwrap_or_else(|| user.join(".codex")), "config.toml"),
            Self::Gemini => (variable("GEMINI_CLI_HOME").as_deref().unwrap_or(user).join(".gemini"), "settings.json"),
            Self::Cursor => (user.join(".cursor"), "mcp.json"),
            Self::Vscode => (applications.join("Code/User"), "mcp.json"),
            Self::ClaudeDesktop => (applications.join("Claude"), "claude_desktop_config.json"),
        };
        Installation { client: self, file: dir.join(file), dir }
    }
}

impl Installation {
    /// A client that has never been run has no files yet, so its program counts too.
    pub fn exists(&self) -> bool {
        let program = if self.client == Client::Vscode { "code".into() } else { self.client.name() };
        let path = std::env::var_os("PATH").unwrap_or_default();
        self.dir.exists() || self.file.exists() || std::env::split_paths(&path).any(|dir| dir.join(&program).is_file())
    }
}

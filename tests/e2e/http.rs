//! `pawl serve --http`: access, MCP calls, the console, OIDC and remote commands.

mod access;
mod calls;
mod console;
mod console_forms;
mod oidc;
mod remote;

use crate::support::{Agent, Home, Revision, Server};

/// A writable home, its server, and the token of the agent `bot`.
struct Team {
    server: Server,
    home: Home,
    bot: String,
}

impl Team {
    fn new() -> Self {
        Self::with("", "")
    }

    /// With these top-level keys and tables added to the configuration.
    fn with(keys: &str, tables: &str) -> Self {
        let home = Home::new();
        home.prepend_config(keys);
        home.append_config(tables);
        home.set_lifetime("wait", "10m");
        Self { bot: home.add_user("bot", "agent"), server: home.server(), home }
    }

    fn agent(&self) -> Agent {
        self.server.agent(&self.bot, Revision::November2025)
    }
}

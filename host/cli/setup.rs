//! `pawl setup`.

use serde_json::json;

use super::isolate::{Account, isolate};
use super::shell::Shell;
use crate::error::Result;

#[derive(clap::Args)]
pub struct Setup {
    /// Run Pawl under an account of its own, which agents cannot reach. It takes Linux and sudo
    #[arg(long, required = true)]
    isolate: bool,
    /// The account that runs the agents [default: the one that ran sudo]
    #[arg(long, value_name = "NAME", requires = "isolate")]
    user: Option<String>,
}

impl Setup {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let isolated = isolate(shell, &Account::of_agents(self.user)?)?;
        let client = json!({ "mcpServers": { "pawl": { "command": isolated.command, "args": isolated.args } } });
        let text = format!("\nPaste this into your MCP client's configuration:\n\n{client:#}");
        let report = json!({
            "admin_token": isolated.admin_token,
            "home": isolated.home,
            "client": client,
            "warnings": isolated.warnings,
        });
        shell.report(report, text);
        Ok(())
    }
}

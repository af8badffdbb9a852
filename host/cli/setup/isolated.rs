//! `pawl setup --isolate`.

use serde_json::json;

use crate::cli::isolate::{Account, isolate};
use crate::cli::shell::Shell;
use crate::error::Result;

pub fn run(shell: &Shell, user: Option<String>) -> Result<()> {
    let isolated = isolate(shell, &Account::of_agents(user)?)?;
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

//! `pawl init`.

use serde_json::json;

use super::shell::{Shell, default_home, quoted};
use crate::error::Result;
use anyhow::Context;

pub fn run(shell: &Shell) -> Result<()> {
    let token = crate::admin::init(&shell.home()?)?;
    let path = shell.home()?.canonicalize().context("cannot open the home")?;
    let program = std::env::current_exe().context("cannot find this program's path")?;
    let (home, program) = (path.display().to_string(), program.display().to_string());
    let client = json!({ "mcpServers": { "pawl": { "command": program, "args": ["serve", "--home", home] } } });
    let flag = match default_home().and_then(|default| default.canonicalize().ok()) {
        Some(default) if default == path => String::new(),
        _ => format!(" --home {}", quoted(&path)),
    };
    let notice = token_notice(&token);
    let text = format!(
        "Pawl's home is {home}.\n\n\
         {notice}\n\n\
         Paste this into your MCP client's configuration:\n\n{client:#}\n\n\
         Writes are off. Next, turn them on with that token:\n\n  pawl{flag} read-only off"
    );
    shell.report(json!({ "admin_token": token, "home": home, "client": client }), text);
    Ok(())
}

pub fn token_notice(token: &str) -> String {
    format!("This is the token of the user `admin`. It is shown once. Keep it where no agent can read it:\n\n  {token}")
}

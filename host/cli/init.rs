//! `pawl init`.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use serde_json::json;

use super::shell::Shell;
use crate::config::{self, Config};
use crate::error::{Context, Result};
use crate::store::Store;

pub fn run(shell: &Shell) -> Result<()> {
    let (config, token) = create(&shell.home()?)?;
    let program = std::env::current_exe().context("cannot find this program's path")?;
    let (home, program) = (config.home.display().to_string(), program.display().to_string());
    let client = json!({ "mcpServers": { "pawl": { "command": program, "args": ["serve", "--home", home] } } });
    let elsewhere =
        std::env::var_os("PAWL_HOME").map(Into::into).or(std::env::home_dir().map(|user| user.join(".pawl")));
    let flag = match elsewhere.and_then(|default: std::path::PathBuf| default.canonicalize().ok()) {
        Some(default) if default == config.home => String::new(),
        _ => format!(" --home '{}'", home.replace('\'', r"'\''")),
    };
    let text = format!(
        "Pawl's home is {home}.\n\n\
         This is the token of the user `admin`. It is shown once. Keep it where no agent can read it:\n\n  {token}\n\n\
         Paste this into your MCP client's configuration:\n\n{client:#}\n\n\
         Writes are off. Next, turn them on with that token:\n\n  pawl{flag} read-only off"
    );
    shell.report(json!({ "admin_token": token, "home": home, "client": client }), text);
    Ok(())
}

/// Makes a home, keeping any configuration that is there already. Returns that, and the admin's token.
pub fn create(home: &Path) -> Result<(Config, String)> {
    make_private(home)?;
    let file = home.join(config::FILE);
    if !file.exists() {
        let written =
            fs::write(&file, config::TEMPLATE).and_then(|()| fs::set_permissions(&file, Permissions::from_mode(0o600)));
        written.context(format_args!("cannot write {}", file.display()))?;
    }
    let config = Config::load(home)?;
    config
        .plugins
        .values()
        .flat_map(|plugin| plugin.dirs.values())
        .try_for_each(|dir| make_private(&home.join(dir)))?;
    let token = Store::create(&config.home)?;
    Ok((config, token))
}

/// Makes a directory that only this user can reach, unless it exists.
pub fn make_private(dir: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(dir).context(format_args!("cannot create {}", dir.display()))
}

//! Keeping the filesystem server out of Pawl's home. Its reads run unasked, and the home holds credentials.

use std::path::{Path, PathBuf};

use crate::backend::mcp::{Address, Launch};
use crate::config::{SERVERS_DIR, ServerConfig};

const FILESYSTEM: &str = "bundled:filesystem";

/// Refuses a directory argument that contains the home, or that is among the servers' own files in it.
pub fn check(table: &ServerConfig, launch: &Launch, home: &Path) -> Result<(), String> {
    let Address::Stdio { command, cwd, environment } = &launch.address else { return Ok(()) };
    if table.recipes.as_ref().is_none_or(|recipes| recipes.get_ref() != FILESYSTEM) {
        return Ok(());
    }
    let home = home.canonicalize().map_err(|error| format!("cannot find {}: {error}", home.display()))?;
    let user_home = environment.0.get("HOME").map(PathBuf::from).or_else(std::env::home_dir);
    for argument in command.iter().skip(1) {
        // The server expands `~` itself.
        let path = match (Path::new(argument).strip_prefix("~"), &user_home) {
            (Ok(rest), Some(user_home)) => user_home.join(rest),
            _ => cwd.join(argument),
        };
        if path.canonicalize().is_ok_and(|dir| home.starts_with(&dir) || dir.starts_with(home.join(SERVERS_DIR))) {
            return Err(format!(
                "its directory `{argument}` would let agents read the credentials in Pawl's home, {}; \
                 give it a directory that does not contain the home, or move the home",
                home.display()
            ));
        }
    }
    Ok(())
}

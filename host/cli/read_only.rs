//! `pawl read-only`.

use std::path::PathBuf;

use serde_json::json;

use super::admin_client::AdminClient;
use super::shell::Shell;
use crate::admin::Admin;
use crate::admin::{AdminRequest, Mode};
use crate::config::{Config, StoreConfig};
use crate::error::{Error, Result};
use crate::policy::Principal;
use crate::store::Access;
use crate::text::count;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Switch {
    On,
    Off,
}

pub async fn run(shell: &Shell, switch: Option<Switch>) -> Result<()> {
    let client = match (AdminClient::open(shell, if switch.is_some() { Access::Write } else { Access::Read }), switch) {
        (Err(error), Some(Switch::On)) => return stop_despite(shell, error).await,
        (client, _) => client?,
    };
    let config = shell.home().and_then(|home| Config::load(&home)).ok();
    match switch {
        Some(Switch::On) => {
            shell.say(format!("Withdrew {}.", count(client.run(AdminRequest::StopWrites).await?, "open plan")))
        }
        Some(Switch::Off) => {
            config.iter().try_for_each(Config::refuse_if_pinned)?;
            client.run(AdminRequest::AllowWrites).await?
        }
        None => {}
    }
    let Mode { stored, pinned } = client.run(AdminRequest::Mode).await?;
    let pinned_here = config.is_some_and(|config| config.read_only);
    let text = match () {
        () if stored => "Read-only mode is on: no write can be planned or run.",
        () if pinned => "Read-only mode is off in the store, but this server pins it on.",
        () if pinned_here => "Read-only mode is off in the store, but `read_only` in pawl.toml pins it on here.",
        () => "Read-only mode is off: a write can run once it is approved.",
    };
    shell.report(json!({ "read_only": stored || pinned || pinned_here }), text);
    Ok(())
}

/// Turns read-only mode on in the home's SQLite store when the configuration is blank or missing, because a server
/// keeps running with its earlier one. The command still fails, since the file may have named another store.
async fn stop_despite(shell: &Shell, error: Error) -> Result<()> {
    let unread = shell.home().ok().filter(|home| StoreConfig::load(home).is_err());
    let open = |home: PathBuf| Admin::open_for(Access::Write, &home, &StoreConfig::default()).ok();
    if let Some(admin) = unread.and_then(open)
        && admin.stop_writes(&Principal::local()).await.is_ok()
    {
        return Err(Error { message: format!("read-only mode is now on in the home's pawl.db, but {error}"), ..error });
    }
    Err(error)
}

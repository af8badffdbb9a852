//! `pawl read-only`.

use std::path::PathBuf;

use serde_json::json;

use super::desk::Desk;
use super::shell::Shell;
use crate::config::{Config, StoreConfig};
use crate::desk::{Errand, Mode};
use crate::error::{Error, Result};
use crate::gate::Admin;
use crate::policy::Principal;
use crate::store::Access;
use crate::text::count;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Switch {
    On,
    Off,
}

pub async fn run(shell: &Shell, switch: Option<Switch>) -> Result<()> {
    let desk = match (Desk::open(shell, if switch.is_some() { Access::Write } else { Access::Read }), switch) {
        (Err(error), Some(Switch::On)) => return stop_despite(shell, error).await,
        (desk, _) => desk?,
    };
    let config = shell.home().and_then(|home| Config::load(&home)).ok();
    match switch {
        Some(Switch::On) => shell.say(format!("Withdrew {}.", count(desk.run(Errand::StopWrites).await?, "open plan"))),
        Some(Switch::Off) => {
            config.iter().try_for_each(Config::refuse_if_pinned)?;
            desk.run(Errand::AllowWrites).await?
        }
        None => {}
    }
    let Mode { stored, pinned } = desk.run(Errand::Mode).await?;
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

/// A server goes on with its earlier configuration when the file is blank or gone. If the home has a SQLite store,
/// the switch must still reach it. The command fails all the same, since the file may have named another.
async fn stop_despite(shell: &Shell, error: Error) -> Result<()> {
    let unread = shell.home().ok().filter(|home| StoreConfig::load(home).is_err());
    let open = |home: PathBuf| Admin::open_for(Access::Write, &home, &StoreConfig::default(), Default::default()).ok();
    if let Some(admin) = unread.and_then(open)
        && admin.stop_writes(&Principal::local()).await.is_ok()
    {
        return Err(Error { message: format!("read-only mode is now on in the home's pawl.db, but {error}"), ..error });
    }
    Err(error)
}

//! `pawl read-only`.

use serde_json::json;

use super::desk::Desk;
use super::shell::Shell;
use crate::config::Config;
use crate::desk::{Errand, Mode};
use crate::error::Result;
use crate::text::count;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Switch {
    On,
    Off,
}

pub async fn run(shell: &Shell, switch: Option<Switch>) -> Result<()> {
    let desk = Desk::open(shell)?;
    match switch {
        Some(Switch::On) => shell.say(format!("Withdrew {}.", count(desk.run(Errand::StopWrites).await?, "open plan"))),
        Some(Switch::Off) => desk.run(Errand::AllowWrites).await?,
        None => {}
    }
    let Mode { stored, pinned } = desk.run(Errand::Mode).await?;
    let pinned_here = shell.home().and_then(|home| Config::load(&home)).is_ok_and(|config| config.read_only);
    let text = match () {
        () if stored => "Read-only mode is on: no write can be planned or run.",
        () if pinned => "Read-only mode is off in the store, but this server pins it on.",
        () if pinned_here => "Read-only mode is off in the store, but `read_only` in pawl.toml pins it on here.",
        () => "Read-only mode is off: a write can run once it is approved.",
    };
    shell.report(json!({ "read_only": stored || pinned || pinned_here }), text);
    Ok(())
}

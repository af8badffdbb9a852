//! `pawl user` and `pawl read-only`.

use serde_json::json;

use super::shell::Shell;
use crate::config::Config;
use crate::error::Result;
use crate::policy::{Principal, Role};
use crate::text::count;

#[derive(clap::Subcommand)]
pub enum User {
    /// Add a user, and print their token
    Add {
        name: String,
        #[arg(long)]
        role: Role,
    },
    /// List the users
    List,
    /// Remove a user. Their plans are withdrawn, and their approvals stop counting
    Remove { name: String },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Switch {
    On,
    Off,
}

impl User {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        let admin = shell.admin()?;
        let by = shell.sign_in(&admin).await?;
        match self {
            Self::Add { name, role } => {
                let token = admin.add_user(&by, &name, role).await?;
                let text = format!("Added the {role} `{name}`. This token is shown once:\n\n  {token}");
                shell.report(json!({ "name": name, "role": role, "token": token }), text);
            }
            Self::List => {
                let users = admin.users(&by).await?;
                let lines: Vec<_> =
                    users.iter().map(|user| format!("{:<9} {}", user.role.to_string(), user.name)).collect();
                let users: Vec<_> = users.iter().map(|user| json!({ "name": user.name, "role": user.role })).collect();
                shell.report(users, lines.join("\n"));
            }
            Self::Remove { name } => {
                admin.remove_user(&by, &name).await?;
                shell.report(json!({ "removed": name }), format!("Removed `{name}`."));
            }
        }
        Ok(())
    }
}

pub async fn read_only(shell: &Shell, switch: Option<Switch>) -> Result<()> {
    let admin = shell.admin()?;
    match switch {
        Some(Switch::On) => {
            // A bad token must not keep the switch from working.
            let token = shell.token_in_environment().unwrap_or_default();
            let by = admin.authenticate(&token).await.unwrap_or_else(|_| Principal::local());
            shell.say(format!("Withdrew {}.", count(admin.stop_writes(&by).await?, "open plan")));
        }
        Some(Switch::Off) => admin.allow_writes(&shell.sign_in(&admin).await?).await?,
        None => {}
    }
    let pinned = Config::load(&shell.home()?).is_ok_and(|config| config.read_only);
    let read_only = admin.is_read_only().await?;
    let text = match (read_only, pinned) {
        (true, _) => "Read-only mode is on: no write can be planned or run.",
        (false, true) => "Read-only mode is off in the store, but `read_only` in pawl.toml pins it on here.",
        (false, false) => "Read-only mode is off: a write can run once it is approved.",
    };
    shell.report(json!({ "read_only": read_only || pinned }), text);
    Ok(())
}

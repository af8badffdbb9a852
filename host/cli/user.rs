//! `pawl user`.

use serde_json::json;

use super::desk::Desk;
use super::shell::Shell;
use crate::desk::Errand;
use crate::error::{Error, Result};
use crate::gate::Admin;
use crate::policy::{Principal, Role};
use crate::store::Access;
use crate::text::inert;

#[derive(clap::Subcommand)]
pub enum User {
    /// Add a user, and print their token
    Add {
        name: String,
        #[arg(long)]
        role: Role,
        /// The person who answers for this agent. A rule with `independent = true` keeps them from approving its plans
        #[arg(long, value_name = "NAME")]
        owner: Option<String>,
    },
    /// List the users
    List,
    /// Remove a user. Their plans are withdrawn, and their approvals stop counting
    Remove { name: String },
    /// Add an admin when every admin's token is lost. It takes the home and a terminal, and turns read-only mode on
    Recover { name: String },
}

impl User {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        let desk = Desk::open(shell, if matches!(self, Self::List) { Access::Read } else { Access::Write })?;
        match self {
            Self::Add { name, role, owner } => {
                let token: String = desk.run(Errand::AddUser { name: name.clone(), role, owner }).await?;
                let text = format!("Added the {role} `{name}`. This token is shown once:\n\n  {token}");
                shell.report(json!({ "name": name, "role": role, "token": token }), text);
            }
            Self::Recover { name } => {
                let admin = Admin::open(&shell.home()?)?;
                let question = "This adds an admin without any admin's say, and withdraws all open plans. Go ahead?";
                if !shell.is_interactive() || !shell.agrees(question).await? {
                    return Err(Error::new("a person must confirm this, so nothing was done")
                        .help("run it at a terminal, without --json"));
                }
                let token = admin.recover(&name).await?;
                shell.say(format!(
                    "Added the admin `{name}`, and turned read-only mode on. This token is shown once:\n\n  {token}"
                ));
            }
            Self::List => {
                let users: Vec<Principal> = desk.run(Errand::Users).await?;
                let line = |Principal { name, role, owner, .. }: &Principal| {
                    let owner = owner.as_ref().map(|owner| format!(", owned by {owner}")).unwrap_or_default();
                    format!("{:<9} {}", role.to_string(), inert(&format!("{name}{owner}")))
                };
                let lines: Vec<_> = users.iter().map(line).collect();
                let users: Vec<_> = users
                    .iter()
                    .map(|user| json!({ "name": user.name, "role": user.role, "owner": user.owner }))
                    .collect();
                shell.report(users, lines.join("\n"));
            }
            Self::Remove { name } => {
                desk.run::<()>(Errand::RemoveUser { name: name.clone() }).await?;
                shell.report(json!({ "removed": name }), format!("Removed `{name}`."));
            }
        }
        Ok(())
    }
}

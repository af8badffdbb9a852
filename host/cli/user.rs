//! `pawl user`.

use serde_json::json;

use super::admin_client::AdminClient;
use super::shell::Shell;
use crate::admin::Admin;
use crate::admin::AdminRequest;
use crate::error::{Error, Result};
use crate::policy::{Principal, Role};
use crate::store::Access;
use crate::text::escape;

#[derive(clap::Subcommand)]
pub enum User {
    /// Add a user, and print their token
    Add {
        name: String,
        #[arg(long)]
        role: RoleName,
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

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum RoleName {
    /// Calls tools
    Agent,
    /// Approves and denies plans
    Approver,
    /// Decides too, and manages users, grants and the read-only switch
    Admin,
}

impl From<RoleName> for Role {
    fn from(name: RoleName) -> Self {
        match name {
            RoleName::Agent => Self::Agent,
            RoleName::Approver => Self::Approver,
            RoleName::Admin => Self::Admin,
        }
    }
}

impl User {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        let client = AdminClient::open(shell, if matches!(self, Self::List) { Access::Read } else { Access::Write })?;
        match self {
            Self::Add { name, role, owner } => {
                let role = Role::from(role);
                let token: String = client.run(AdminRequest::AddUser { name: name.clone(), role, owner }).await?;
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
                let users: Vec<Principal> = client.run(AdminRequest::Users).await?;
                let line = |Principal { name, role, owner, .. }: &Principal| {
                    let owner = owner.as_ref().map(|owner| format!(", owned by {owner}")).unwrap_or_default();
                    format!("{:<9} {}", role.to_string(), escape(&format!("{name}{owner}")))
                };
                let lines: Vec<_> = users.iter().map(line).collect();
                let users: Vec<_> = users
                    .iter()
                    .map(|user| json!({ "name": user.name, "role": user.role, "owner": user.owner }))
                    .collect();
                shell.report(users, lines.join("\n"));
            }
            Self::Remove { name } => {
                client.run::<()>(AdminRequest::RemoveUser { name: name.clone() }).await?;
                shell.report(json!({ "removed": name }), format!("Removed `{name}`."));
            }
        }
        Ok(())
    }
}

//! `pawl grant`.

use serde_json::json;

use super::admin_client::AdminClient;
use super::shell::Shell;
use crate::admin::AdminRequest;
use crate::admin::{GrantReport, GrantTerms};
use crate::clock::Timestamp;
use crate::config::Span;
use crate::error::Result;
use crate::store::Access;
use crate::text::{count, escape, span};

#[derive(clap::Subcommand)]
pub enum Grant {
    /// Pre-approve one caller's use of one tool. It never covers a high-risk or irreversible plan
    Add {
        #[arg(long, value_name = "NAME")]
        caller: String,
        #[arg(long)]
        tool: String,
        /// What a plan may touch, such as 'workspace/TMP_*'. Repeat it for several
        #[arg(long = "resource", value_name = "GLOB", required = true)]
        resources: Vec<String>,
        /// How long it lasts, such as 1h
        #[arg(long = "for", value_name = "DURATION")]
        span: Span,
        /// How many plans it covers
        #[arg(long, value_name = "N")]
        uses: usize,
    },
    /// List the live grants
    List,
    /// End a grant
    Revoke { id: String },
}

impl Grant {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        let client = AdminClient::open(shell, if matches!(self, Self::List) { Access::Read } else { Access::Write })?;
        match self {
            Self::Add { caller, tool, resources, span: Span(span), uses } => {
                let grant = client
                    .run(AdminRequest::AddGrant { terms: GrantTerms { caller, tool, resources, span, uses } })
                    .await?;
                shell.report(&grant, describe(&grant));
            }
            Self::List => {
                let grants: Vec<GrantReport> = client.run(AdminRequest::Grants).await?;
                let lines: Vec<_> = grants.iter().map(describe).collect();
                shell.report(
                    &grants,
                    if lines.is_empty() { "There are no live grants.".into() } else { lines.join("\n") },
                );
            }
            Self::Revoke { id } => {
                client.run::<()>(AdminRequest::RevokeGrant { id: id.clone() }).await?;
                shell.report(json!({ "revoked": id }), "Revoked.");
            }
        }
        Ok(())
    }
}

fn describe(GrantReport { id, caller, tool, resources, arguments, by, expires_at, uses_left }: &GrantReport) -> String {
    let (uses, time) = (count(*uses_left, "use"), span(expires_at.since(Timestamp::now())));
    let arguments = arguments.as_ref().map(|arguments| format!(" {arguments}")).unwrap_or_default();
    escape(&format!(
        "{id}  {caller} may run {tool}{arguments} on {}; {uses} and {time} left; given by {by}",
        resources.join(", ")
    ))
}

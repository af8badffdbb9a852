//! `pawl unknown`.

use super::admin_client::AdminClient;
use super::render;
use super::shell::Shell;
use crate::admin::AdminRequest;
use crate::admin::Recheck;
use crate::error::Result;
use crate::gate::PlanDetails;
use crate::store::Access;
use crate::text::{count, escape};

#[derive(clap::Subcommand)]
pub enum Unknown {
    /// List the plans whose outcome is unknown and that have no finding
    List,
    /// Run a plan's preflight again, to see where things stand. It sends no effect
    Check { id: String },
    /// Record what you found. The plan stays unknown, and leaves the list
    Resolve {
        id: String,
        #[arg(long, value_name = "TEXT")]
        finding: String,
    },
}

impl Unknown {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        let client = AdminClient::open(shell, if matches!(self, Self::List) { Access::Read } else { Access::Write })?;
        match self {
            Self::List => {
                let (plans, _): (Vec<PlanDetails>, usize) =
                    client.run(AdminRequest::UnknownOutcomes { limit: usize::MAX }).await?;
                let shown: Vec<_> = plans.iter().map(render::plan).collect();
                let hint =
                    if plans.is_empty() { "No outcome is in doubt." } else { "\n\nNext: `pawl unknown check ID`." };
                shell.report(&plans, shown.join("\n\n") + hint);
            }
            Self::Check { id } => {
                let id = client.plan_id(&id).await?;
                let recheck: Recheck = client.run(AdminRequest::Recheck { id: id.clone() }).await?;
                let detail =
                    recheck.detail.as_ref().map(|detail| format!("\n  {}", escape(detail))).unwrap_or_default();
                let next = format!("Record what you conclude with `pawl unknown resolve {id} --finding TEXT`.");
                shell.report(
                    &recheck,
                    format!("{}: {}{detail}\n{next}", escape(&recheck.preflight), escape(&recheck.meaning)),
                );
            }
            Self::Resolve { id, finding } => {
                let id = client.plan_id(&id).await?;
                shell.report(client.run::<PlanDetails>(AdminRequest::Resolve { id, finding }).await?, "Recorded.")
            }
        }
        Ok(())
    }
}

/// Warns, wherever an approver looks, that some outcome needs looking into.
pub async fn warn(client: &AdminClient<'_>) -> Result<()> {
    if let (_, plans @ 1..) =
        client.run::<(Vec<PlanDetails>, usize)>(AdminRequest::UnknownOutcomes { limit: 0 }).await?
    {
        eprintln!("WARNING: {} may or may not have taken effect; see `pawl unknown list`\n", count(plans, "plan"));
    }
    Ok(())
}

//! `pawl unknown`.

use super::desk::Desk;
use super::render;
use super::shell::Shell;
use crate::desk::Errand;
use crate::error::Result;
use crate::gate::{Dossier, Recheck};
use crate::store::Access;
use crate::text::{count, inert};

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
        let desk = Desk::open(shell, if matches!(self, Self::List) { Access::Read } else { Access::Write })?;
        match self {
            Self::List => {
                let (plans, _): (Vec<Dossier>, usize) = desk.run(Errand::Doubts { limit: usize::MAX }).await?;
                let shown: Vec<_> = plans.iter().map(render::dossier).collect();
                let hint =
                    if plans.is_empty() { "No outcome is in doubt." } else { "\n\nNext: `pawl unknown check ID`." };
                shell.report(&plans, shown.join("\n\n") + hint);
            }
            Self::Check { id } => {
                let recheck: Recheck = desk.run(Errand::Recheck { id: id.clone() }).await?;
                let detail = recheck.detail.as_ref().map(|detail| format!("\n  {}", inert(detail))).unwrap_or_default();
                let next = format!("Record what you conclude with `pawl unknown resolve {id} --finding TEXT`.");
                shell.report(
                    &recheck,
                    format!("{}: {}{detail}\n{next}", inert(&recheck.preflight), inert(&recheck.meaning)),
                );
            }
            Self::Resolve { id, finding } => {
                shell.report(desk.run::<Dossier>(Errand::Resolve { id, finding }).await?, "Recorded.")
            }
        }
        Ok(())
    }
}

/// Warns, wherever an approver looks, that some outcome needs looking into.
pub async fn warn(desk: &Desk<'_>) -> Result<()> {
    if let (_, doubts @ 1..) = desk.run::<(Vec<Dossier>, usize)>(Errand::Doubts { limit: 0 }).await? {
        eprintln!("WARNING: {} may or may not have taken effect; see `pawl unknown list`\n", count(doubts, "plan"));
    }
    Ok(())
}

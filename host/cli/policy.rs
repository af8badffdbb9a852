//! `pawl policy`.

use super::desk::Desk;
use super::shell::Shell;
use crate::desk::Errand;
use crate::error::Result;
use crate::gate::Explanation;
use crate::store::Access;
use crate::text::inert;

#[derive(clap::Subcommand)]
pub enum Policy {
    /// Say what would happen to a call, and why. It previews, and stores and changes nothing
    Explain {
        tool: String,
        #[arg(value_name = "JSON", default_value = "{}")]
        arguments: String,
        #[arg(long, value_name = "NAME", default_value = "local")]
        caller: String,
    },
}

impl Policy {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        let Self::Explain { tool, arguments, caller } = self;
        let explanation: Explanation =
            Desk::open(shell, Access::Read)?.run(Errand::Explain { caller, tool, arguments }).await?;
        let reasons: String = explanation.reasons.iter().map(|reason| format!("\n  - {}", inert(reason))).collect();
        shell.report(&explanation, inert(&explanation.outcome) + &reasons);
        Ok(())
    }
}

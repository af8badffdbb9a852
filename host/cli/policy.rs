//! `pawl policy`.

use super::admin_client::AdminClient;
use super::shell::Shell;
use crate::admin::AdminRequest;
use crate::admin::Explanation;
use crate::error::Result;
use crate::store::Access;
use crate::text::escape;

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
            AdminClient::open(shell, Access::Read)?.run(AdminRequest::Explain { caller, tool, arguments }).await?;
        let reasons: String = explanation.reasons.iter().map(|reason| format!("\n  - {}", escape(reason))).collect();
        shell.report(&explanation, escape(&explanation.outcome) + &reasons);
        Ok(())
    }
}

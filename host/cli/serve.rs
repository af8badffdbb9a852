//! `pawl serve`.

use super::shell::{Shell, TOKEN_VARIABLE, interruption};
use crate::error::{Error, Result};
use crate::gate::{Gate, Options};
use crate::mcp;

#[derive(clap::Args)]
pub struct Serve {
    /// Hide and refuse every write in this process, whatever the store says
    #[arg(long)]
    read_only: bool,
}

impl Serve {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        shell.reserve_stdout();
        if shell.token_in_environment().is_some() {
            return Err(Error::new(format!(
                "{TOKEN_VARIABLE} is set, so the agent that started this server holds that token too"
            ))
            .help("take it out of the agent's environment, and replace the token if an agent has run with it"));
        }
        let gate = Gate::open(&shell.home()?, Options { read_only: self.read_only, ..Options::default() }).await?;
        let served = mcp::serve_stdio(gate.clone(), &interruption()?).await;
        gate.close().await.and(served)
    }
}

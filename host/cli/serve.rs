//! `pawl serve`.

use std::sync::Arc;

use futures_util::FutureExt;

use super::shell::{Shell, TOKEN_VARIABLE, interruption};
use crate::error::{Error, Result};
use crate::gate::{Gate, Options};
use crate::{mcp, web};

#[derive(clap::Args)]
pub struct Serve {
    /// Serve MCP at /mcp and the console at /, in place of stdio
    #[arg(long, value_name = "ADDR")]
    pub http: Option<String>,
    /// Hide and refuse every write in this process, whatever the store says
    #[arg(long)]
    read_only: bool,
}

impl Serve {
    pub async fn run(self, shell: &Shell) -> Result<()> {
        shell.reserve_stdout();
        if self.http.is_none() && shell.token_in_environment().is_some() {
            return Err(Error::new(format!(
                "{TOKEN_VARIABLE} is set, so the agent that started this server holds that token too"
            ))
            .help("take it out of the agent's environment, and replace the token if an agent has run with it"));
        }
        let gate = Gate::open(&shell.home()?, Options { read_only: self.read_only, ..Options::default() }).await?;
        gate.setup().receivers()?;
        let stop = interruption()?;
        let serving = async {
            match &self.http {
                Some(address) => {
                    // The calls that wait must be answered for their connections to end.
                    let (stopped, closing) = (stop.clone().cancelled_owned(), Arc::clone(&gate));
                    tokio::spawn(stopped.map(move |()| closing.stop_waiting()));
                    web::serve(Arc::clone(&gate), address, stop.clone()).await
                }
                None => {
                    web::console_beside(&gate, stop.clone())?;
                    mcp::serve_stdio(Arc::clone(&gate), &stop).await
                }
            }
        };
        let chores = tokio::spawn(Arc::clone(&gate).do_chores());
        let served = serving.await;
        let closed = gate.close().await;
        chores.abort();
        served.and(closed)
    }
}

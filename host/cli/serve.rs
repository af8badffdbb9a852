//! `pawl serve`.

use std::sync::Arc;

use futures_util::FutureExt;

use super::shell::{Shell, TOKEN_VARIABLE, interruption};
use crate::config::Span;
use crate::error::{Error, Result};
use crate::gate::{Gate, Options};
use crate::server;
use crate::service::Services;

#[derive(clap::Args)]
pub struct Serve {
    /// Serve MCP at /mcp and the console at /, in place of stdio
    #[arg(long, value_name = "ADDR")]
    pub http: Option<String>,
    /// The client that starts this process. It is also offered the servers whose `clients` name it
    #[arg(long, value_name = "NAME", conflicts_with = "http")]
    client: Option<String>,
    /// Hide and refuse every write in this process, whatever the store says
    #[arg(long)]
    read_only: bool,
    /// How long a call waits for a decision, in place of `lifetimes.wait`. Keep it below the client's time-out
    #[arg(long, value_name = "DURATION")]
    wait: Option<Span>,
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
        let gate = Gate::open_waiting(
            &shell.home()?,
            Options { read_only: self.read_only, ..Options::default() },
            self.wait.map(|wait| wait.0),
        )
        .await?;
        let services = Arc::new(Services::start(&gate).await?);
        let stop = interruption()?;
        let serving = async {
            match &self.http {
                Some(address) => {
                    // Waiting calls must be answered before their connections can close.
                    let (stopped, closing) = (stop.clone().cancelled_owned(), Arc::clone(&gate));
                    tokio::spawn(stopped.map(move |()| closing.stop_waiting()));
                    server::serve_http(Arc::clone(&gate), Arc::clone(&services), address, stop.clone()).await
                }
                None => {
                    server::serve_console(&gate, Arc::clone(&services), stop.clone())?;
                    server::serve_stdio(Arc::clone(&gate), self.client.as_deref(), &stop).await
                }
            }
        };
        let served = serving.await;
        served.and(gate.close().await)
    }
}

//! The demo's scenes with a plugin: an agent wants to remove a secret.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use rmcp::model::{CallToolRequest, ClientRequest};
use rmcp::service::PeerRequestOptions;
use serde_json::{Value, json};

use super::{Asked, Demo, params, unexpected};
use crate::error::Result;
use crate::plan::State;

const TOOL: &str = "secrets_remove";
const SECRET: &str = "API_KEY";
const REASON: &str = "the key was rotated";

impl Demo<'_> {
    pub(super) async fn remove_a_secret(&self) -> Result<()> {
        self.write_secret()?;
        self.shell.say(format!("An agent, connected over MCP, wants to remove the secret {SECRET}."));

        self.scene(1, "A new home is read-only");
        self.call(TOOL, naming(SECRET), "refused").await?;
        self.admin.allow_writes(&self.approver).await?;
        self.line("admin", "turns read-only mode off");

        self.scene(2, "A secret that does not exist prompts no one");
        self.call(TOOL, naming("api_key"), "noop").await?;
        self.line("admin", format!("has {} requests in the inbox", self.admin.inbox().await?.len()));

        self.scene(3, "A cancelled call cannot be approved later");
        let asked = self.ask(TOOL, naming(SECRET)).await?;
        self.wait_and_give_up(&asked).await?;
        match self.approve(&asked, REASON).await {
            Ok(()) => return Err(unexpected("the demo approved a withdrawn plan")),
            Err(refusal) => self.line("admin", format!("tries to approve, and is refused: {refusal}")),
        }
        self.look_at_secret();

        self.scene(4, "An approval does not cover a secret that has changed");
        let asked = self.ask(TOOL, naming(SECRET)).await?;
        self.approve(&asked, REASON).await?;
        self.write_secret()?;
        self.line("disk", format!("someone replaces {SECRET}"));
        self.call(TOOL, asked.arguments, "stale").await?;
        self.look_at_secret();

        self.scene(5, "An approved removal runs on the agent's next call");
        let asked = self.ask(TOOL, naming(SECRET)).await?;
        self.show(&asked).await?;
        self.approve(&asked, REASON).await?;
        self.look_at_secret();
        self.call(TOOL, asked.arguments.clone(), "executed").await?;
        self.look_at_secret();

        self.scene(6, "A spent token replays the outcome, and runs nothing");
        self.write_secret()?;
        self.line("disk", format!("someone adds {SECRET} again"));
        self.call(TOOL, asked.arguments, "executed").await?;
        self.look_at_secret();
        Ok(())
    }

    fn secret(&self) -> PathBuf {
        self.home.join("secrets/workspace").join(SECRET)
    }

    fn write_secret(&self) -> Result<()> {
        let new = self.secret().with_extension("new");
        let written =
            std::fs::write(&new, crate::crypto::random::<16>()).and_then(|()| std::fs::rename(new, self.secret()));
        Ok(written.context("cannot write the demo's secret")?)
    }

    fn look_at_secret(&self) {
        self.line("disk", format!("{SECRET} is {}", if self.secret().exists() { "still there" } else { "gone" }));
    }

    async fn wait_and_give_up(&self, asked: &Asked) -> Result<()> {
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(params(TOOL, asked.arguments.clone())));
        let waiting = self.agent.send_cancellable_request(request, PeerRequestOptions::no_options()).await;
        waiting.context("the call failed")?.cancel(Some("timed out".into())).await.context("cannot cancel")?;
        self.line("agent", "waits for the decision, times out, and cancels");
        for _ in 0..1000 {
            if self.admin.plan_details(&asked.id).await?.status != State::AwaitingApproval {
                break;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(())
    }
}

fn naming(name: &str) -> Value {
    json!({ "name": name, "scope": "workspace" })
}

//! `pawl demo`: a real server and a real MCP client in a scratch home. Each line is read from their results.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rmcp::model::{CallToolRequest, CallToolRequestParams, ClientRequest};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleClient, ServiceExt};
use serde_json::{Value, json};

use super::render;
use super::shell::{Shell, TOKEN_VARIABLE};
use crate::admin::Admin;
use crate::catalog::TOKEN;
use crate::error::{Error, Result};
use crate::gate::{Decision, Verdict};
use crate::plan::State;
use crate::policy::Principal;
use crate::text::escape;
use anyhow::Context;

const TOOL: &str = "secrets_remove";
const SECRET: &str = "API_KEY";

struct Demo<'a> {
    shell: &'a Shell,
    agent: Peer<RoleClient>,
    admin: Admin,
    approver: Principal,
    secret: PathBuf,
}

/// A plan that awaits approval, and the arguments that confirm it.
struct Asked {
    id: String,
    arguments: Value,
}

pub async fn run(shell: &Shell) -> Result<()> {
    let scratch = tempfile::Builder::new().prefix("pawl-demo-").tempdir().context("cannot make a scratch home")?;
    // The demo decides its own requests, so it needs no console and must raise no notification.
    let config = crate::config::TEMPLATE.lines().filter(|line| !line.starts_with("console")).collect::<Vec<_>>();
    std::fs::write(scratch.path().join(crate::config::FILE), config.join("\n"))
        .context("cannot make a scratch home")?;
    let (home, token) = (scratch.path(), crate::admin::init(scratch.path())?);
    let mut server = tokio::process::Command::new(std::env::current_exe().context("cannot find this program's path")?);
    server.arg("serve").arg("--home").arg(home).env_remove(TOKEN_VARIABLE).env("PAWL_LOG", "warn");
    let mut server = server
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .context("cannot start the server")?;
    let pipes = server.stdout.take().zip(server.stdin.take()).expect("both were piped");
    let client = ().serve(pipes).await.context("cannot reach the server")?;

    let admin = Admin::open(home)?;
    let (approver, secret) = (admin.authenticate(&token).await?, home.join("secrets/workspace").join(SECRET));
    let told = Demo { shell, agent: client.peer().clone(), admin, approver, secret }.tell().await;
    _ = client.cancel().await;
    _ = server.wait().await;
    told
}

impl Demo<'_> {
    async fn tell(&self) -> Result<()> {
        self.write_secret()?;
        self.shell.say(format!("An agent, connected over MCP, wants to remove the secret {SECRET}."));

        self.scene(1, "A new home is read-only");
        self.call(naming(SECRET), "refused").await?;
        self.admin.allow_writes(&self.approver).await?;
        self.line("admin", "turns read-only mode off");

        self.scene(2, "A secret that does not exist prompts no one");
        self.call(naming("api_key"), "noop").await?;
        self.line("admin", format!("has {} requests in the inbox", self.admin.inbox().await?.len()));

        self.scene(3, "A cancelled call cannot be approved later");
        let asked = self.ask().await?;
        self.wait_and_give_up(&asked).await?;
        match self.approve(&asked).await {
            Ok(()) => return Err(Error::new("the demo approved a withdrawn plan")),
            Err(refusal) => self.line("admin", format!("tries to approve, and is refused: {refusal}")),
        }
        self.look_at_disk();

        self.scene(4, "An approval does not cover a secret that has changed");
        let asked = self.ask().await?;
        self.approve(&asked).await?;
        self.write_secret()?;
        self.line("disk", format!("someone replaces {SECRET}"));
        self.call(asked.arguments, "stale").await?;
        self.look_at_disk();

        self.scene(5, "An approved removal runs on the agent's next call");
        let asked = self.ask().await?;
        self.shell.say(format!("\n{}\n", render::plan(&self.admin.plan_details(&asked.id).await?)));
        self.approve(&asked).await?;
        self.look_at_disk();
        self.call(asked.arguments.clone(), "executed").await?;
        self.look_at_disk();

        self.scene(6, "A spent token replays the outcome, and runs nothing");
        self.write_secret()?;
        self.line("disk", format!("someone adds {SECRET} again"));
        self.call(asked.arguments, "executed").await?;
        self.look_at_disk();

        self.scene(7, "All of it is on the record");
        let head = self.admin.verify_audit(None).await?;
        self.line("audit", format!("{} records verify, up to {}", head.seq, head.hash));
        self.shell.say("\nNext: `pawl init` makes a home of your own.");
        Ok(())
    }

    fn scene(&self, number: usize, title: &str) {
        self.shell.report(json!({ "scene": number, "title": title }), format!("\n{number}. {title}"));
    }

    fn line(&self, who: &str, what: impl AsRef<str>) {
        let what = what.as_ref();
        self.shell.report(json!({ "who": who, "what": what }), format!("   {who:<6} {}", escape(what)));
    }

    fn write_secret(&self) -> Result<()> {
        let new = self.secret.with_extension("new");
        let written =
            std::fs::write(&new, crate::crypto::random::<16>()).and_then(|()| std::fs::rename(new, &self.secret));
        Ok(written.context("cannot write the demo's secret")?)
    }

    fn look_at_disk(&self) {
        self.line("disk", format!("{SECRET} is {}", if self.secret.exists() { "still there" } else { "gone" }));
    }

    /// Makes a call, prints its answer, and stops the demo unless that has the `expected` status.
    async fn call(&self, arguments: Value, expected: &str) -> Result<Value> {
        let how = if arguments.get(TOKEN).is_some() { "with its token" } else { "without a token" };
        self.line("agent", format!("calls {TOOL} for {} {how}", arguments["name"].as_str().unwrap_or_default()));
        let result = self.agent.call_tool(params(arguments)).await.context("the call failed")?;
        let answer = result.structured_content.unwrap_or_default();
        let [status, message] = ["status", "message"].map(|field| answer[field].as_str().unwrap_or_default());
        self.line(
            "pawl",
            format!("{status}{}: {message}", if answer["replayed"] == true { " (replayed)" } else { "" }),
        );
        if status != expected {
            return Err(
                Error::new(format!("the demo expected `{expected}`")).help("this is a bug in Pawl; please report it")
            );
        }
        Ok(answer)
    }

    async fn ask(&self) -> Result<Asked> {
        let mut arguments = naming(SECRET);
        let planned = self.call(arguments.clone(), "planned").await?;
        arguments[TOKEN] = planned["token"].clone();
        self.call(arguments.clone(), "awaiting_approval").await?;
        Ok(Asked { id: planned["plan"]["id"].as_str().unwrap_or_default().into(), arguments })
    }

    async fn wait_and_give_up(&self, asked: &Asked) -> Result<()> {
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(params(asked.arguments.clone())));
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

    async fn approve(&self, asked: &Asked) -> Result<()> {
        let reason = Some("the key was rotated".into());
        let decision = Decision { plan: asked.id.clone(), digest: None, verdict: Verdict::Approve, reason };
        let status = self.admin.decide(&self.approver, decision).await?.status;
        self.line("admin", format!("approves, and the plan is {status}"));
        Ok(())
    }
}

fn naming(name: &str) -> Value {
    json!({ "name": name, "scope": "workspace" })
}

fn params(arguments: Value) -> CallToolRequestParams {
    CallToolRequestParams::new(TOOL).with_arguments(serde_json::from_value(arguments).unwrap_or_default())
}

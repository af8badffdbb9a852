//! `pawl demo`: a real server and a real MCP client in a scratch home. Each line is read from their results.

mod notes_scenes;
mod notes_server;
mod secret_scenes;

use std::path::Path;
use std::process::Stdio;

use anyhow::Context;
use rmcp::model::{CallToolRequestParams, CallToolResult};
use rmcp::service::RunningService;
use rmcp::{Peer, RoleClient, ServiceExt};
use serde_json::{Value, json};
use tokio::process::{Child, Command};

pub use notes_server::serve as serve_notes;

use super::render;
use super::shell::{Shell, TOKEN_VARIABLE};
use crate::admin::Admin;
use crate::catalog::TOKEN;
use crate::config;
use crate::error::{Error, Result};
use crate::gate::{Decision, Verdict};
use crate::policy::Principal;
use crate::text::escape;

struct Demo<'a> {
    shell: &'a Shell,
    home: &'a Path,
    agent: Peer<RoleClient>,
    admin: Admin,
    approver: Principal,
}

/// A plan that awaits approval, and the arguments that confirm it.
struct Asked {
    id: String,
    arguments: Value,
}

/// An MCP server that the demo has started, and its client.
struct Connection {
    process: Child,
    client: RunningService<RoleClient, ()>,
}

pub async fn run(shell: &Shell) -> Result<()> {
    let scratch = tempfile::Builder::new().prefix("pawl-demo-").tempdir().context("cannot make a scratch home")?;
    let (home, token) = (scratch.path(), crate::admin::init(scratch.path())?);
    // The demo decides its own requests, so it needs no console and must raise no notification.
    let config = config::TEMPLATE.replace("local_console = true", "local_console = false");
    std::fs::write(home.join(config::FILE), config).context("cannot make a scratch home")?;
    let pawl = Connection::start(this_program(home)?.arg("serve")).await?;
    let admin = Admin::open(home)?;
    let approver = admin.authenticate(&token).await?;
    let told = Demo { shell, home, agent: pawl.client.peer().clone(), admin, approver }.tell().await;
    pawl.stop().await;
    told
}

/// `pawl`, in the scratch home.
fn this_program(home: &Path) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe().context("cannot find this program's path")?);
    command.arg("--home").arg(home).env_remove(TOKEN_VARIABLE).env("PAWL_LOG", "warn").kill_on_drop(true);
    Ok(command)
}

impl Connection {
    async fn start(command: &mut Command) -> Result<Self> {
        let mut process =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot start the server")?;
        let pipes = process.stdout.take().zip(process.stdin.take()).expect("both were piped");
        Ok(Self { process, client: ().serve(pipes).await.context("cannot reach the server")? })
    }

    async fn stop(mut self) {
        _ = self.client.cancel().await;
        _ = self.process.wait().await;
    }
}

impl Demo<'_> {
    async fn tell(&self) -> Result<()> {
        self.remove_a_secret().await?;
        self.guard_a_server().await?;

        self.scene(10, "All of it is on the record");
        let head = self.admin.verify_audit(None).await?;
        self.line("audit", format!("{} records verify, up to {}", head.seq, head.hash));
        self.shell.say("\nNext: `pawl setup` adds Pawl to your MCP clients, and guards their servers.");
        Ok(())
    }

    fn scene(&self, number: usize, title: &str) {
        self.shell.report(json!({ "scene": number, "title": title }), format!("\n{number}. {title}"));
    }

    fn line(&self, who: &str, what: impl AsRef<str>) {
        let what = what.as_ref();
        self.shell.report(json!({ "who": who, "what": what }), format!("   {who:<6} {}", escape(what)));
    }

    /// Calls a write tool, prints its answer, and stops the demo unless that has the `expected` status.
    async fn call(&self, tool: &'static str, arguments: Value, expected: &str) -> Result<Value> {
        let how = if arguments.get(TOKEN).is_some() { "with its token" } else { "without a token" };
        self.line("agent", format!("calls {tool} for {} {how}", arguments["name"].as_str().unwrap_or_default()));
        let answer = call_tool(&self.agent, tool, arguments).await?.structured_content.unwrap_or_default();
        let [status, message] = ["status", "message"].map(|field| answer[field].as_str().unwrap_or_default());
        self.line(
            "pawl",
            format!("{status}{}: {message}", if answer["replayed"] == true { " (replayed)" } else { "" }),
        );
        if status != expected {
            return Err(unexpected(format!("the demo expected `{expected}`")));
        }
        Ok(answer)
    }

    async fn ask(&self, tool: &'static str, mut arguments: Value) -> Result<Asked> {
        let planned = self.call(tool, arguments.clone(), "planned").await?;
        arguments[TOKEN] = planned["token"].clone();
        self.call(tool, arguments.clone(), "awaiting_approval").await?;
        Ok(Asked { id: planned["plan"]["id"].as_str().unwrap_or_default().into(), arguments })
    }

    async fn show(&self, asked: &Asked) -> Result<()> {
        self.shell.say(format!("\n{}\n", render::plan(&self.admin.plan_details(&asked.id).await?)));
        Ok(())
    }

    async fn approve(&self, asked: &Asked, reason: &str) -> Result<()> {
        let reason = Some(reason.into());
        let decision = Decision { plan: asked.id.clone(), digest: None, verdict: Verdict::Approve, reason };
        let status = self.admin.decide(&self.approver, decision).await?.status;
        self.line("admin", format!("approves, and the plan is {status}"));
        Ok(())
    }
}

fn unexpected(what: impl Into<String>) -> Error {
    Error::new(what.into()).help("this is a bug in Pawl; please report it")
}

fn params(tool: &'static str, arguments: Value) -> CallToolRequestParams {
    CallToolRequestParams::new(tool).with_arguments(serde_json::from_value(arguments).unwrap_or_default())
}

async fn call_tool(server: &Peer<RoleClient>, tool: &'static str, arguments: Value) -> Result<CallToolResult> {
    Ok(server.call_tool(params(tool, arguments)).await.context("the call failed")?)
}

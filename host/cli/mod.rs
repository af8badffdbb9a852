//! The `pawl` command: parsing its arguments, asking the person, and printing.

mod admin_client;
mod audit;
mod call;
mod decide;
mod demo;
mod doctor;
mod grant;
mod init;
mod isolate;
mod logging;
mod open_console;
mod plugin;
mod policy;
mod read_only;
mod render;
mod serve;
mod server;
mod setup;
mod shell;
mod store;
mod unknown;
mod user;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use serde_json::json;

use crate::error::Result;
use crate::gate::Verdict;
use anyhow::Context;
use shell::Shell;

/// Guards MCP servers and sandboxed plugins, so that no write runs without a preview and a person's approval.
#[derive(Parser)]
#[command(name = "pawl", version, after_help = "Start with `pawl demo`, then `pawl setup`.")]
struct Cli {
    /// The directory with pawl.toml and the store [default: $PAWL_HOME, or ~/.pawl]
    #[arg(long, global = true, conflicts_with = "server", value_name = "DIR")]
    home: Option<PathBuf>,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    remote: admin_client::Remote,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the whole story in a scratch home
    Demo,
    /// Serve a folder of notes on stdio, as an ordinary MCP server for the demo to guard
    #[command(hide = true)]
    DemoServer { folder: PathBuf },
    /// Make a home, add Pawl to your MCP clients, and move their servers behind it
    Setup(setup::Setup),
    /// Make a home, and print its admin's token
    Init,
    /// Serve MCP, on stdio or over HTTP
    Serve(serve::Serve),
    /// Call a tool as the agent `local`
    Call(call::CallTool),
    /// List the plans that await a decision
    Approvals {
        #[command(subcommand)]
        watch: Option<decide::Watch>,
    },
    /// Open the console in the browser, signed in
    Console,
    /// Approve plans, or with no ID go through the inbox. This runs nothing: the caller's next call does
    Approve(decide::Decide),
    /// Deny plans
    #[command(mut_arg("ids", |ids| ids.required(true)))]
    Deny(decide::Decide),
    /// Show or set read-only mode. Turning it on needs no token, and withdraws all open plans
    ReadOnly { switch: Option<read_only::Switch> },
    /// Manage users and their tokens
    #[command(subcommand)]
    User(user::User),
    /// Manage standing grants
    #[command(subcommand)]
    Grant(grant::Grant),
    /// Ask what the rules make of a call
    #[command(subcommand)]
    Policy(policy::Policy),
    /// Read and verify the audit log
    #[command(subcommand)]
    Audit(audit::Audit),
    /// Guard MCP servers
    #[command(subcommand)]
    Server(server::ServerCommand),
    /// Write, build, check and add plugins
    #[command(subcommand)]
    Plugin(plugin::Plugin),
    /// Look into the plans that may or may not have taken effect
    #[command(subcommand)]
    Unknown(unknown::Unknown),
    /// Back up the store, or move it to PostgreSQL
    #[command(subcommand)]
    Store(store::StoreCommand),
    /// Print completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Check the configuration, the store, and each target and credential
    Doctor,
}

/// Runs the command that this process was given.
pub fn main() -> ExitCode {
    let Cli { home, json, remote, command } = Cli::try_parse().unwrap_or_else(|mistake| {
        if mistake.use_stderr() && std::env::args_os().any(|argument| argument == "--json") {
            _ = writeln!(
                std::io::stdout(),
                "{}",
                json!({ "error": mistake.kind().to_string(), "help": mistake.to_string() })
            );
        }
        mistake.exit()
    });
    let shell = Shell::new(home, remote, json);
    let _log = logging::start(json, matches!(command, Command::Serve(_)));
    // With one client, a single thread is faster than passing each call between several.
    let mut runtime = match &command {
        Command::Serve(serve) if serve.http.is_some() => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = runtime.enable_all().build().context("cannot start").map_err(Into::into);
    let result = runtime.and_then(|runtime| {
        let result = runtime.block_on(command.run(&shell));
        // A read from a terminal cannot be interrupted, and would hold up a full shutdown.
        runtime.shutdown_background();
        result
    });
    shell.finish(result)
}

impl Command {
    async fn run(self, shell: &Shell) -> Result<()> {
        match self {
            Self::Demo => demo::run(shell).await,
            Self::DemoServer { folder } => demo::serve_notes(folder).await,
            Self::Setup(setup) => setup.run(shell).await,
            Self::Init => init::run(shell),
            Self::Console => open_console::run(shell).await,
            Self::Serve(serve) => serve.run(shell).await,
            Self::Call(call) => call.run(shell).await,
            Self::Approvals { watch: None } => decide::list(shell).await,
            Self::Approvals { watch: Some(_) } => decide::watch(shell).await,
            Self::Grant(grant) => grant.run(shell).await,
            Self::Policy(policy) => policy.run(shell).await,
            Self::Approve(decide) => decide.run(shell, Verdict::Approve).await,
            Self::Deny(decide) => decide.run(shell, Verdict::Deny).await,
            Self::ReadOnly { switch } => read_only::run(shell, switch).await,
            Self::User(user) => user.run(shell).await,
            Self::Server(server) => server.run(shell).await,
            Self::Plugin(plugin) => plugin.run(shell).await,
            Self::Unknown(unknown) => unknown.run(shell).await,
            Self::Store(store) => store.run(shell),
            Self::Completions { shell: kind } => {
                let mut script = Vec::new();
                clap_complete::generate(kind, &mut Cli::command(), "pawl", &mut script);
                let script = String::from_utf8_lossy(&script);
                shell.report(&script, &script);
                Ok(())
            }
            Self::Doctor => doctor::run(shell).await,
            Self::Audit(audit) => audit.run(shell).await,
        }
    }
}

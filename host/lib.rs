//! Pawl hosts tools as WebAssembly components and lets a write advance only
//! through preflight → dry run → approval → execute.
//!
//! [`Gate`] is the only way to run a tool. The MCP server and the command line
//! both call it, and so can your program:
//!
//! ```
//! use pawl::{Call, Decision, Gate, Options, Principal, State, Status, Verdict};
//! use serde_json::json;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let home = tempfile::tempdir()?;
//! let token = pawl::init(home.path())?;
//! let gate = Gate::open(home.path(), Options::default()).await?;
//! let admin = gate.admin().authenticate(&token).await?;
//! gate.admin().allow_writes(&admin).await?;
//!
//! // The caller gets a plan, and confirms it.
//! let mut arguments = json!({"name": "KEY", "value": "hunter2", "scope": "global"});
//! let call = |arguments: &_| gate.call(Call::new(Principal::local(), "secrets_add", arguments));
//! arguments["confirm_token"] = json!(call(&arguments).await?.token);
//! assert_eq!(call(&arguments).await?.status, Status::Plan(State::AwaitingApproval));
//!
//! // Someone else approves what they were shown.
//! let shown = gate.admin().inbox().await?.remove(0).plan;
//! let decision = Decision { plan: shown.id, digest: Some(shown.digest), verdict: Verdict::Approve, reason: None };
//! gate.admin().decide(&admin, decision).await?;
//!
//! // The caller's next call runs it.
//! assert_eq!(call(&arguments).await?.status, Status::Plan(State::Executed));
//! assert!(home.path().join("secrets/global/KEY").exists());
//! gate.close().await?;
//! # Ok(()) }
//! ```
//!
//! A gate does no background work but ending what has expired. A program that runs for long can also start a
//! [`Reloader`], [`Webhooks`], [`Retention`] and [`Metrics`].

// Shared by all layers.
mod clock;
mod crypto;
mod error;
mod files;
mod json;
mod json_number;
mod json_shape;
mod memory;
mod text;
mod tls;

// The layers. docs/architecture.md gives their order, and a test enforces it.
mod admin;
mod backend;
mod catalog;
pub mod cli;
mod config;
mod gate;
mod plan;
mod policy;
mod sandbox;
mod server;
mod service;
mod store;

pub use admin::{Admin, init};
pub use clock::{Clock, Timestamp};
pub use error::{Error, ErrorKind, Result};
pub use gate::{Answer, Approval, Call, Decision, Gate, Options, PlanDetails, PlanReport, Status, Verdict};
pub use plan::State;
pub use policy::{Principal, Role};
pub use service::{Metrics, Reloader, Retention, Webhooks};

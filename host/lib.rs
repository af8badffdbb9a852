//! Pawl hosts tools as WebAssembly components and lets a write advance only
//! through preflight → dry run → approval → execute.
//!
//! [`Gate`] is the only way to run a tool. The MCP server and the command line
//! are thin doors onto it, and a program can be another:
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

pub mod cli;

mod catalog;
mod clock;
mod config;
mod console;
mod contract;
mod crypto;
mod desk;
mod error;
mod files;
mod gate;
mod home;
mod json;
mod mcp;
mod memory;
mod net;
mod plan;
mod policy;
mod sandbox;
mod store;
mod target;
mod text;
mod web;

pub use clock::{Clock, Timestamp};
pub use error::{Error, ErrorKind, Result};
pub use gate::{Admin, Answer, Approval, Call, Decision, Dossier, Gate, Options, PlanReport, Status, Verdict};
pub use home::init;
pub use plan::State;
pub use policy::{Principal, Role};

//! Pawl hosts tools as WebAssembly components and lets a write advance only
//! through preflight → dry run → approval → execute.
//!
//! [`Gate`] is the only way to run a tool. The MCP server and the command line
//! are thin doors onto it.

pub mod cli;

mod catalog;
mod clock;
mod config;
mod console;
mod contract;
mod crypto;
mod desk;
mod error;
mod gate;
mod json;
mod mcp;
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
pub use plan::State;
pub use policy::{Principal, Role};

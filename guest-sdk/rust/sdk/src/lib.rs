//! Write tools for Pawl, the MCP server that lets no write run without a
//! preview and a person's approval.
//!
//! A tool is a struct of its arguments that implements [`ReadTool`] or
//! [`WriteTool`]. The struct's doc comment is the tool's description, and its
//! fields give the schema. [`export!`] makes a plugin of the tools, and
//! `cargo build --target wasm32-wasip2` makes a component of a `cdylib` crate
//! that depends on `pawl-sdk`, `serde` and `schemars`.
//!
//! ```
//! use pawl_sdk::prelude::*;
//!
//! /// Lists the open tickets.
//! #[derive(Deserialize, JsonSchema)]
//! struct List {}
//! impl ReadTool for List {
//!     const NAME: &str = "list";
//!     type Output = Value;
//!     fn query(self) -> Result<Value> {
//!         http::get("/tickets").send()?.json()
//!     }
//! }
//!
//! /// Deletes a ticket for good.
//! #[derive(Deserialize, JsonSchema)]
//! struct Delete { id: u32 }
//! impl WriteTool for Delete {
//!     const NAME: &str = "delete";
//!     const RISK: Risk = Risk::High;
//!     const REVERSIBLE: bool = false;
//!     type Found = Value;
//!     type Output = Value;
//!     fn preflight(&self) -> Result<Preflight<Self>> {
//!         Ok(match http::get(format!("/tickets/{}", self.id)).send()?.optional()? {
//!             Some(ticket) => Preflight::Proceed(ticket),
//!             None => Preflight::no_op("there is no such ticket", json!({"deleted": false})),
//!         })
//!     }
//!     fn dry_run(&self, ticket: Value) -> Result<Plan> {
//!         Ok(Plan::new(format!("Delete ticket {}", self.id))
//!             .change(Change::new("delete", self.id, &ticket["created"]).before(ticket))
//!             .effect(http::delete(format!("/tickets/{}", self.id))))
//!     }
//!     fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
//!         run.fire_http()?.success()?;
//!         Ok(Outcome::new(json!({"deleted": true})))
//!     }
//! }
//!
//! export! { reads: [List], writes: [Delete], routes: [Route::get("/tickets/**")] }
//! ```
//!
//! A plugin reads through [`http`], [`rpc`], [`mcp`] and [`files`]. It cannot write: it
//! lists [`Effect`]s in a [`Plan`], and once a person has approved that plan it
//! asks the host to send them, through [`Run`].

mod dispatch;
mod error;
pub mod files;
mod host;
pub mod http;
mod json;
mod lockout;
mod manifest;
pub mod mcp;
pub mod net;
mod page;
mod plan;
pub mod rpc;
mod run;
mod runtime;
mod schema;
mod secret;
mod sent;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
mod tool;
pub mod words;

pub use error::{Error, Result};
#[doc(inline)]
pub use host::wit::{Level, Risk};
pub use lockout::Lockout;
pub use manifest::{Auth, Login, Route};
pub use page::{Page, Paging};
pub use plan::{Change, Effect, Plan};
pub use run::Run;
pub use runtime::{log, settings, sleep, wait_for};
pub use secret::Secret;
pub use sent::Sent;
pub use tool::{Outcome, Preflight, ReadTool, WriteTool};

/// Everything that a plugin usually needs: `use pawl_sdk::prelude::*;`.
pub mod prelude {
    pub use std::time::Duration;

    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};
    pub use serde_json::{Value, json};

    pub use crate::{
        Auth, Change, Effect, Error, Level, Lockout, Login, Outcome, Page, Paging, Plan, Preflight, ReadTool, Result,
        Risk, Route, Run, Secret, Sent, WriteTool, export, files, http, log, mcp, net, rpc, settings, sleep, wait_for,
        words,
    };
}

/// What [`export!`] expands to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::dispatch::{Definition, Plugin, Read, Write};
    pub use crate::host::bindings;
    pub use crate::schema::settings as settings_schema;
}

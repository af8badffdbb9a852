//! Running a plugin natively, under `cargo test`, against scripted replies.
//!
//! The kit applies the host's rules: reads must match the manifest's routes, a plan needs a change and an
//! effect, the plan is made again before it runs and must not differ, effects go in order, and the plugin's
//! report is checked against their replies. It does not check arguments against their schema, beyond
//! deserializing them.
//!
//! ```
//! # use pawl_sdk::prelude::*;
//! # /// Closes a ticket.
//! # #[derive(Deserialize, JsonSchema)] struct Close { id: u32 }
//! # impl WriteTool for Close {
//! #     const NAME: &str = "close"; const RISK: Risk = Risk::Low; const REVERSIBLE: bool = false;
//! #     type Found = Value; type Output = Value;
//! #     fn preflight(&self) -> Result<Preflight<Self>> { Ok(Preflight::Proceed(http::get("/tickets/7").send()?.json()?)) }
//! #     fn dry_run(&self, ticket: Value) -> Result<Plan> {
//! #         Ok(Plan::new("Close ticket 7").change(Change::new("close", 7, "").before(ticket)).effect(http::post("/tickets/7/close")))
//! #     }
//! #     fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
//! #         run.fire_http()?.success()?;
//! #         Ok(Outcome::new(http::get("/tickets/7").send()?.json()?))
//! #     }
//! # }
//! # export! { writes: [Close], routes: [Route::get("/tickets/*")] }
//! # fn main() -> Result<()> {
//! let kit = pawl_sdk::testing::Kit::of(PawlPlugin)
//!     .http("GET /tickets/7", 200, json!({"open": true}))
//!     .http("POST /tickets/7/close", 204, json!(null))
//!     .after_effect()
//!     .http("GET /tickets/7", 200, json!({"open": false}));
//!
//! let plan = kit.plan("close", json!({"id": 7}))?;
//! assert_eq!(plan.effects, ["POST /tickets/7/close"]);
//! assert!(kit.fired().is_empty());
//! assert_eq!(kit.execute(&plan)?.output, json!({"open": false}));
//! assert_eq!(kit.fired(), plan.effects);
//! # Ok(()) }
//! ```

pub(crate) mod backend;
// `ledger.rs` and `paths.rs` are the host's own files, so the kit and the host cannot disagree.
mod ledger;
mod paths;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::marker::PhantomData;

use serde_json::{Value, json};

use backend::{Approved, Backend, Scripted};
use ledger::{Conclusion, Report};

use crate::dispatch::{self, Plugin};
use crate::host::bindings::Guest;
use crate::host::wit;
use crate::{Change, Error, Result, Risk};

/// A plugin, and the target that it sees. A request with no scripted reply panics, naming the request.
pub struct Kit<P> {
    backend: RefCell<Backend>,
    plugin: PhantomData<P>,
}

/// What an approver would be shown.
#[derive(Clone, Debug)]
pub struct Preview {
    /// The plan's one line.
    pub summary: String,
    /// The tool's risk, or the plan's if that is higher.
    pub risk: Risk,
    /// Whether it can be undone.
    pub reversible: bool,
    /// What it does to each resource.
    pub changes: Vec<Change>,
    /// Each effect on a line: `DELETE /a/b`, `call method [1]`, `remove file data/b`.
    pub effects: Vec<String>,
    /// Its notes, which may differ between previews.
    pub notes: Vec<String>,
    call: wit::Call,
    plan: wit::Plan,
    /// For each effect, the version of the file that it names, if there is one.
    file_versions: Vec<Option<usize>>,
}

/// The result of a call's `preflight` and `dry_run`.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// There is something to approve.
    Plan(Box<Preview>),
    /// There is nothing to do, and this is the result.
    NoOp(Value),
    /// A guard tripped, for this reason.
    Refused(String),
}

/// A write that the host would call `executed`.
#[derive(Clone, Debug)]
pub struct Executed {
    /// The tool's result.
    pub output: Value,
    /// The tool and arguments that undo it.
    pub inverse: Option<(String, Value)>,
}

impl<P: Plugin> Kit<P> {
    /// Takes the `PawlPlugin` that [`export!`](crate::export) defines.
    pub fn of(_: P) -> Self {
        Self { backend: RefCell::new(Backend::new(P::describe())), plugin: PhantomData }
    }

    fn with(mut self, change: impl FnOnce(&mut Backend)) -> Self {
        change(self.backend.get_mut());
        self
    }

    /// Sets one of the instance's settings.
    pub fn setting(self, name: &str, value: impl Into<Value>) -> Self {
        self.with(|backend| _ = backend.settings.insert(name.into(), value.into()))
    }

    /// Answers a request, written `METHOD /path`. Add `?a=b` to answer only that query.
    pub fn http(self, request: &str, status: u16, body: Value) -> Self {
        self.with(|backend| backend.script(request, Scripted::Http(status, body)))
    }

    /// Answers a JSON-RPC method with a result.
    pub fn rpc(self, method: &str, result: Value) -> Self {
        self.with(|backend| backend.script(method, Scripted::Rpc(Ok(result))))
    }

    /// Answers a JSON-RPC method with an error object.
    pub fn rpc_error(self, method: &str, error: Value) -> Self {
        self.with(|backend| backend.script(method, Scripted::Rpc(Err(error))))
    }

    /// Loses the reply to a request or a method.
    pub fn lose(self, request: &str) -> Self {
        self.with(|backend| backend.script(request, Scripted::Lost))
    }

    /// Replies that are scripted after this call apply only once one more effect has been fired.
    pub fn after_effect(self) -> Self {
        self.with(|backend| backend.script_after_effects += 1)
    }

    /// Gives the instance an empty directory.
    pub fn dir(self, name: &str) -> Self {
        self.with(|backend| _ = backend.dirs.insert(name.into()))
    }

    /// Puts a file, written `dir/path`, in a directory. File effects act on these.
    pub fn file(self, path: &str, contents: &str) -> Self {
        self.with(|backend| backend.write(path, contents))
    }

    /// Sets the addresses at Pawl's end and at the target's, for [`net::path`](crate::net::path).
    pub fn addresses(self, local: &str, remote: &str, port: u16) -> Self {
        let path = wit::Endpoints { host: remote.into(), port, remote: vec![remote.into()], local: vec![local.into()] };
        self.with(|backend| backend.path = Some(path))
    }

    /// The effects that have been sent.
    pub fn fired(&self) -> Vec<String> {
        self.backend.borrow().fired.clone()
    }

    /// Runs a read tool.
    pub fn query(&self, tool: &str, arguments: Value) -> Result<Value> {
        let call = self.backend.borrow().call(tool, arguments);
        Ok(serde_json::from_str(&self.run_export(|| P::query(call))?)?)
    }

    /// Runs a write tool's `preflight` and `dry_run`.
    pub fn preview(&self, tool: &str, arguments: Value) -> Result<Verdict> {
        let call = self.backend.borrow().call(tool, arguments);
        self.preview_call(call)
    }

    /// Like [`preview`](Self::preview), but a no-op or a refusal is an error.
    pub fn plan(&self, tool: &str, arguments: Value) -> Result<Preview> {
        match self.preview(tool, arguments)? {
            Verdict::Plan(preview) => Ok(*preview),
            Verdict::NoOp(output) => Err(Error::failed(format!("there is nothing to do: {output}"))),
            Verdict::Refused(reason) => Err(Error::Refused(reason)),
        }
    }

    /// Plans again, and executes if the plan is unchanged. The error is [`Error::Unavailable`] exactly where the
    /// host would answer `unknown`.
    pub fn execute(&self, approved: &Preview) -> Result<Executed> {
        let compared_fields = |it: &Preview| {
            json!([it.summary, format!("{:?}", (it.risk, it.reversible, &it.changes, &it.file_versions)), it.effects])
        };
        match self.preview_call(approved.call.clone())? {
            Verdict::Plan(again) if compared_fields(&again) == compared_fields(approved) => {}
            other => return Err(Error::failed(format!("the plan is stale: it is now {other:?}"))),
        }
        self.backend.borrow_mut().approve(&approved.plan.effects);
        let effects = (0..approved.effects.len()).map(Approved).collect();
        let outcome =
            self.run_export(|| dispatch::execute::<P>(approved.call.clone(), approved.plan.changes.clone(), effects));
        let report = match &outcome {
            Ok(_) => Report::Success,
            Err(Error::Unavailable(why)) => Report::Uncertain(why.clone()),
            Err(error) => Report::Failure(error.to_string()),
        };
        let outcome = match (self.backend.borrow().ledger.conclude(report), outcome) {
            ((Conclusion::Unknown, reason), _) => Err(Error::Unavailable(reason)),
            ((Conclusion::Unchanged | Conclusion::Failed, reason), Ok(_) | Err(Error::Unavailable(_))) => {
                Err(Error::Failed(reason))
            }
            (_, outcome) => outcome,
        }?;
        let inverse =
            outcome.inverse.map(|inverse| serde_json::from_str(&inverse.arguments).map(|it| (inverse.tool, it)));
        Ok(Executed { output: serde_json::from_str(&outcome.output)?, inverse: inverse.transpose()? })
    }

    fn preview_call(&self, call: wit::Call) -> Result<Verdict> {
        let plan = match self.run_export(|| P::preflight(call.clone()))? {
            wit::Verdict::Proceed => self.run_export(|| P::dry_run(call.clone()))?,
            wit::Verdict::NoOp(no_op) => return Ok(Verdict::NoOp(serde_json::from_str(&no_op.output)?)),
            wit::Verdict::Refuse(reason) => return Ok(Verdict::Refused(reason)),
        };
        let traits = self.backend.borrow().tool(&call.tool).and_then(|tool| tool.write);
        let traits = traits.filter(|_| !plan.changes.is_empty() && !plan.effects.is_empty());
        let traits = traits.ok_or_else(|| Error::failed("a plan needs at least one change and one effect"))?;
        Ok(Verdict::Plan(Box::new(Preview {
            summary: plan.summary.clone(),
            risk: traits.risk.max(plan.risk.unwrap_or(traits.risk)),
            reversible: traits.reversible && !plan.irreversible,
            changes: plan.changes.iter().cloned().map(Change::from_wit).collect::<Result<_>>()?,
            effects: plan.effects.iter().map(backend::line).collect::<Result<_>>()?,
            notes: plan.notes.clone(),
            file_versions: plan.effects.iter().map(|effect| self.backend.borrow().file_version(effect)).collect(),
            call,
            plan,
        })))
    }

    /// Runs an export with this kit as its host.
    fn run_export<T>(&self, export: impl FnOnce() -> Result<T, wit::Error>) -> Result<T> {
        backend::CURRENT.with(|current| current.swap(&self.backend));
        let result = export();
        backend::CURRENT.with(|current| current.swap(&self.backend));
        result.map_err(Error::from_wit)
    }
}

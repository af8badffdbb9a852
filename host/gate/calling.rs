//! A call's way in: who may make it, what its arguments are, and where it goes.

use std::sync::Arc;

use serde_json::json;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::write::Write;
use super::{Answer, Gate, Setup};
use crate::catalog::{Action, Arguments, Export, Tool, nearest};
use crate::error::{Error, Fault, Result};
use crate::policy::{Principal, Role};
use crate::store::Record;
use crate::text::clip;

/// The most of a read's arguments that the audit log keeps.
const RECORDED_ARGUMENTS: usize = 1024;

pub(super) const READ_ONLY: &str = "Pawl is in read-only mode, so no write can be planned or run";

/// One call to one tool.
#[derive(Clone, Debug)]
pub struct Call {
    /// Who calls.
    pub caller: Principal,
    /// The tool's full name.
    pub tool: String,
    /// A JSON object.
    pub arguments: String,
    /// Cancelled when the caller gives up. Dropping the call's future means the same.
    pub abandoned: CancellationToken,
}

impl Call {
    /// A call that is abandoned only by being dropped.
    pub fn new(caller: Principal, tool: impl Into<String>, arguments: impl ToString) -> Self {
        Self { caller, tool: tool.into(), arguments: arguments.to_string(), abandoned: CancellationToken::new() }
    }
}

/// An answer, or an early one that ends the call.
pub(super) type Answered<T = Answer> = Result<T, Box<Answer>>;

impl From<Fault> for Box<Answer> {
    fn from(fault: Fault) -> Self {
        Box::new(fault.into())
    }
}

impl From<Error> for Box<Answer> {
    fn from(error: Error) -> Self {
        Box::new(error.into())
    }
}

impl Gate {
    /// Runs a read, or takes a write one step further. The only error is a tool that does not exist.
    pub async fn call(self: &Arc<Self>, call: Call) -> Result<Answer> {
        let setup = self.setup();
        let Some(tool) = setup.catalog.tools.get(&call.tool) else { return Err(self.no_such_tool(&call)) };
        let mut answer = match self.dispatch(&setup, tool, &call).await {
            Ok(answer) => answer,
            Err(stop) => {
                // Arguments that were not accepted may hold a secret under any name, so none is recorded.
                let record = Record::new(stop.status.name(), &call.caller.name, json!({ "reason": stop.message }));
                let record = record.about(&tool.name, None);
                // The writer has logged a failure, and a refusal stands without its record.
                _ = self.store.write(move |tx| tx.record(&record)).await;
                *stop
            }
        };
        if tool.writes() {
            answer.changed.get_or_insert(Some(false));
        }
        Ok(answer)
    }

    fn no_such_tool(&self, call: &Call) -> Error {
        let error = Error::new(format!("there is no tool `{}`", clip(call.tool.clone(), 128)));
        let setup = self.setup();
        match setup.catalog.refused.keys().find(|plugin| call.tool.starts_with(&format!("{plugin}_"))) {
            Some(plugin) => error.help(format!("the plugin `{plugin}` did not load; Pawl's log says why")),
            None => {
                let usable = setup.catalog.tools.keys().filter(|tool| setup.config.policy.admit(tool).is_ok());
                error.help(nearest(&call.tool, usable))
            }
        }
    }

    async fn dispatch(self: &Arc<Self>, setup: &Arc<Setup>, tool: &Arc<Tool>, call: &Call) -> Answered {
        let (arrived, caller) = (Instant::now(), &call.caller);
        caller.must_be(Role::Agent).map_err(|error| Answer::refused(error.in_full()))?;
        setup.config.policy.admit(&tool.name).map_err(Answer::refused)?;
        if tool.writes() && self.is_read_only(setup).await? {
            return Err(Answer::refused(READ_ONLY)
                .then("Tell the user. Only an admin can turn read-only mode off.")
                .into());
        }
        let mut arguments = tool.parse(&call.arguments).map_err(Answer::invalid)?;
        let token = arguments.token.take();
        let plan_id = arguments.shown["plan_id"].as_str();
        let write = match &tool.action {
            Action::Read(export) => return self.read(call, tool, export, &arguments).await,
            Action::Status => return self.status(setup, caller, plan_id).await,
            Action::Cancel => return self.cancel(caller, plan_id.unwrap_or_default()).await,
            Action::Undo => self.undoing(setup, caller, plan_id.unwrap_or_default(), token.is_some()).await?,
            Action::Write(..) => Write::new(self.store.key(), setup, caller, tool, arguments, None)?,
        };
        let Some(token) = token else { return self.plan(&write).await };
        let abandoned = call.abandoned.child_token();
        let _if_dropped = abandoned.clone().drop_guard();
        let confirming = self.tasks.spawn(Arc::clone(self).confirm(Arc::new(write), token, arrived, abandoned));
        confirming.await.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
    }

    async fn read(&self, call: &Call, tool: &Tool, export: &Export, arguments: &Arguments) -> Answered {
        let request = export.call(&arguments.shown);
        let detail = match request.arguments.len() {
            ..=RECORDED_ARGUMENTS => format!(r#"{{"arguments":{}}}"#, request.arguments),
            bytes => format!(r#"{{"argument_bytes":{bytes}}}"#),
        };
        let record = Record::new("read", &call.caller.name, ()).about(&tool.name, None);
        self.store.record_soon(Record { detail, ..record })?;
        let output = export.instance.sandbox.seat().await?.query(&request).await?;
        if let Some(schema) = &tool.output {
            schema.check(&output).map_err(|why| Fault::Broke(format!("broke its own output schema: {why}")))?;
        }
        Ok(Answer::ok(output))
    }
}

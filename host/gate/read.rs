//! A read: run in a plugin, or relayed to a server. Either way it is recorded first.

use super::call::{Answered, recorded_arguments};
use super::{Answer, Call, Gate};
use crate::catalog::{Arguments, Export, Relay, Tool};
use crate::error::{Fault, Result};
use crate::json;
use crate::store::Record;

impl Gate {
    pub(super) async fn read(&self, call: &Call, tool: &Tool, export: &Export, arguments: &Arguments) -> Answered {
        let request = export.call(&arguments.shown);
        self.record_read(call, tool, &request.arguments).await?;
        let output = export.instance.sandbox.slot().await?.query(&request).await?;
        if let Some(schema) = &tool.output {
            schema.check(&output).map_err(|why| Fault::Broke(format!("broke its own output schema: {why}")))?;
        }
        Ok(Answer::ok(output))
    }

    pub(super) async fn relay(&self, call: &Call, tool: &Tool, relay: &Relay, arguments: Arguments) -> Answered {
        let Arguments { shown, secrets, .. } = arguments;
        self.record_read(call, tool, &json::to_text(&shown)).await?;
        let sent = if secrets.0.is_empty() { shown } else { secrets.splice(&shown)? };
        let relaying = relay.server.relay(&relay.what, &sent, &secrets, call.progress.clone());
        match call.abandoned.run_until_cancelled(relaying).await {
            Some(Ok(relayed)) if call.keeps_relayed => Ok(Answer::relayed(relayed)),
            Some(Ok(relayed)) => Ok(Answer::of_server_response(&relayed.response)),
            Some(Err(Fault::Denied(withheld))) => Err(Answer::refused(withheld).into()),
            Some(Err(fault)) => Err(fault.into()),
            None => Ok(Fault::Failed("the call was cancelled".into()).into()),
        }
    }

    async fn record_read(&self, call: &Call, tool: &Tool, arguments: &str) -> Result<()> {
        let record = Record::new("read", &call.caller.name, ()).about(&tool.name, None);
        self.store.record_soon(Record { detail: format!("{{{}}}", recorded_arguments(arguments)), ..record }).await
    }
}

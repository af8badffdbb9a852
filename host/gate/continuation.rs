//! `pawl_continue`, which stands for repeating a plan's own call with its token.

use std::sync::Arc;

use serde_json::json;

use super::call::Answered;
use super::{Answer, Call, Gate, token};
use crate::catalog::{LoadedConfig, TOKEN, Tool, UNDO};
use crate::json::to_text;

pub enum Continuation {
    /// The call that it stands for.
    Call(Arc<Tool>, Box<Call>),
    /// That call cannot be made again, and there is nothing left for it to do.
    Ended(Box<Answer>),
}

impl Gate {
    pub(super) async fn continuation(&self, loaded: &LoadedConfig, tool: &Tool, call: &Call) -> Answered<Continuation> {
        let arguments = tool.parse(&call.arguments).map_err(Answer::invalid)?.shown;
        let token = arguments["token"].as_str().unwrap_or_default();
        let plan = self.plan_named_by(token, call.deadline(loaded)).await??;
        let (proposal, caller) = (&plan.proposal, call.caller.id.clone());
        if proposal.caller_id != caller || !self.store.read(move |view| view.is_active(&caller)).await? {
            return Err(token::wrong("belongs to another caller").into());
        }
        let repeat =
            || format!("Repeat the call that made the plan, with the same arguments and `{TOKEN}` set to the token.");
        // To refuse a spent token would be to say that nothing was changed.
        if !plan.state().has_run() {
            loaded
                .config
                .policy
                .admit(&tool.name, &call.caller)
                .map_err(|denial| Answer::refused(denial).then(repeat()))?;
        }
        let (name, mut repeated) = match &proposal.undoes {
            Some(undone) => (UNDO, json!({ "plan_id": undone })),
            None => (proposal.tool.as_str(), proposal.arguments.clone()),
        };
        match loaded.catalog.tools.get(name).filter(|_| plan.can_be_continued() && repeated.is_object()) {
            Some(tool) => {
                repeated[TOKEN] = token.into();
                let why = arguments["why"].as_str().map(str::trim).filter(|why| !why.is_empty()).map(Into::into);
                let call = Call { tool: name.into(), arguments: to_text(&repeated), why, ..call.clone() };
                Ok(Continuation::Call(Arc::clone(tool), call.into()))
            }
            None if !plan.state().is_pending() => Ok(Continuation::Ended(self.answer_about_other(&plan).into())),
            None if plan.can_be_continued() => Err(Answer::refused(format!("`{name}` is not available here")).into()),
            None => {
                let why = "this plan's arguments are secret or too large, so they are not stored";
                Err(Answer::refused(why).then(repeat()).into())
            }
        }
    }
}

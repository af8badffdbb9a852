//! Reversing an executed plan. An undo is a write like any other, and can succeed once.

use std::sync::Arc;

use serde_json::json;

use super::built_ins::own_plan;
use super::call::Answered;
use super::write::{Undo, Write};
use super::{Answer, Status};
use crate::catalog::LoadedConfig;
use crate::catalog::{Action, tool_name};
use crate::error::Result;
use crate::plan::{Inverse, Plan, State};
use crate::policy::Principal;
use crate::sandbox::contract as wit;
use crate::sandbox::{Previewed, Slot};
use crate::store::{Store, Tx, View};
use crate::text::escape;

impl Write {
    /// The write that undoes one of the caller's plans.
    pub async fn undoing(
        store: &Store,
        loaded: &Arc<LoadedConfig>,
        caller: &Principal,
        id: &str,
        has_token: bool,
    ) -> Answered<Self> {
        let plan = own_plan(store, loaded, caller, id).await.map_err(|mut stop| {
            // If the store is down, the undo that a token names may have run.
            stop.changed = (has_token && stop.status != Status::Invalid).then_some(None);
            stop
        })?;
        let refuse = |why: &str| Answer::refused(format!("plan `{id}` cannot be undone: {why}"));
        let inverse = match plan.progress.outcome.as_ref().and_then(|outcome| outcome.inverse.as_ref()) {
            Some(inverse) => inverse,
            None if plan.state() != State::Executed => return Err(refuse(&format!("it is {}", plan.state())).into()),
            None if plan.proposal.preview.reversible => return Err(refuse("no working inverse was recorded").into()),
            None => return Err(refuse("it is irreversible").into()),
        };
        // Not checked for a call with a token: it may belong to the undo that ran, and must still get its outcome.
        let original = plan.id.clone();
        if !has_token && let Some(obstacle) = store.read(move |view| obstacle(view, &original)).await? {
            return Err(Answer::refused(obstacle).into());
        }
        if !has_token {
            loaded.config.policy.admit(&inverse.tool, caller).map_err(|why| refuse(&why))?;
        }
        let tool = loaded
            .catalog
            .tools
            .get(&inverse.tool)
            .filter(|_| loaded.has_binding(&inverse.tool, &plan.proposal.binding));
        let tool = tool.ok_or_else(|| refuse("its plugin or target has been changed since"))?;
        let arguments = tool.check(inverse.arguments.clone()).map_err(|why| refuse(&why))?;
        let undo = Undo { plan: plan.id.clone(), expects: inverse.expects.clone() };
        Self::new(loaded, caller, tool, arguments, Some(undo))
    }

    /// Previews the inverse of what has just run, to know later whether the target has changed since.
    pub(super) async fn inverse(&self, slot: &mut Slot, inverse: wit::Inverse) -> Option<Inverse> {
        let instance = &self.export.instance;
        let name = tool_name(&instance.name, &inverse.tool);
        let previewed = async {
            let tool = self.loaded.catalog.tools.get(&name).ok_or("there is no such tool")?;
            let arguments = tool.parse(&inverse.arguments)?;
            let (export, traits) = match &tool.action {
                Action::Write(export, traits) if export.instance.name == instance.name => (export, *traits),
                _ => return Err("it is not a write tool of this plugin".into()),
            };
            if !arguments.secrets.0.is_empty() {
                return Err("it takes a secret".into());
            }
            // A server's tools can be divided between two guards.
            let mut other = match Arc::ptr_eq(&export.instance, instance) {
                true => None,
                false => Some(export.instance.sandbox.slot().await.map_err(|fault| fault.to_string())?),
            };
            match other
                .as_mut()
                .unwrap_or(slot)
                .preview(&export.call(&arguments.shown), traits, &self.arguments.secrets)
                .await
            {
                Ok(Previewed::Plan(preview)) => Ok((arguments.shown, preview.changes_digest())),
                Ok(Previewed::NoOp { message: why, .. } | Previewed::Refusal(why)) => Err(why),
                Err(fault) => Err(fault.to_string()),
            }
        };
        let unusable = |why: &String| tracing::warn!("the inverse `{}` cannot be used: {}", escape(&name), escape(why));
        let (arguments, expects) = previewed.await.inspect_err(unusable).ok()?;
        Some(Inverse { tool: name, arguments, expects })
    }
}

/// A reason to refuse, if an earlier undo of this plan changed its target or may have.
pub(super) fn obstacle(view: &View, id: &str) -> Result<Option<String>> {
    let undo = view.stored_plan(id)?.and_then(|plan| plan.progress.undone_by);
    let undo = undo.map(|undo| view.current_plan(&undo)).transpose()?.flatten();
    Ok(undo
        .filter(|undo| undo.changed() != Some(false))
        .map(|undo| format!("plan `{id}` can be undone only once, and its undo `{}` is {}", undo.id, undo.state())))
}

pub(super) fn mark(tx: &Tx, id: &str, undo: &Plan) -> Result<()> {
    let mut plan = tx.plan(id)?;
    plan.progress.undone_by = Some(undo.id.clone());
    tx.save(&plan, "undoing", &undo.proposal.caller, json!({ "by": undo.id }))
}

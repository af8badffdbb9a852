//! A write that someone has asked for, and what its plugin makes of it now.

use std::sync::Arc;

use super::calling::Answered;
use super::{Answer, Setup};
use crate::catalog::{Action, Arguments, Export, Tool};
use crate::contract::{self as wit, WriteTraits};
use crate::crypto::{self, Key};
use crate::error::Fault;
use crate::json;
use crate::plan::{Preview, Proposal};
use crate::policy::{Policy, Principal};
use crate::sandbox::{Previewed, Seat};

pub struct Write {
    pub setup: Arc<Setup>,
    pub caller: Principal,
    pub tool: String,
    pub export: Export,
    pub traits: WriteTraits,
    pub arguments: Arguments,
    pub undo: Option<Undo>,
    /// Equal for repeats of one call, and for no other. Keyed, so that no secret can be guessed from it.
    pub intent: String,
}

/// What a write sets out to reverse.
pub struct Undo {
    pub plan: String,
    /// The digest of the changes that the write must come to.
    pub expects: String,
}

impl Write {
    pub fn new(
        key: &Key,
        setup: &Arc<Setup>,
        caller: &Principal,
        tool: &Tool,
        arguments: Arguments,
        undo: Option<Undo>,
    ) -> Answered<Self> {
        let Action::Write(export, traits) = &tool.action else {
            return Err(Answer::refused(format!("`{}` is not a write tool", tool.name)).into());
        };
        let call =
            (&caller.id, &tool.name, &arguments.shown, &arguments.secrets.0, undo.as_ref().map(|undo| &undo.plan));
        Ok(Self {
            intent: key.tag("intent", &json::to_text(&call)),
            setup: Arc::clone(setup),
            caller: caller.clone(),
            tool: tool.name.clone(),
            export: export.clone(),
            traits: *traits,
            arguments,
            undo,
        })
    }

    pub fn policy(&self) -> &Policy {
        &self.setup.config.policy
    }

    pub fn call(&self) -> wit::Call {
        self.export.call(&self.arguments.shown)
    }

    /// Runs `preflight` and `dry-run`, and keeps the seat for what may follow.
    pub async fn preview(&self) -> Result<(Seat, Previewed), Fault> {
        let mut seat = self.export.instance.sandbox.seat().await?;
        let found = match (seat.preview(&self.call(), self.traits, &self.arguments.secrets).await?, &self.undo) {
            (Previewed::Plan(preview), Some(undo)) if preview.changes_digest() == undo.expects => {
                Previewed::Plan(preview)
            }
            (Previewed::Plan(_) | Previewed::NoOp { .. }, Some(undo)) => Previewed::Refusal(format!(
                "the target has changed since plan `{}` ran, so it cannot be undone",
                undo.plan
            )),
            (found, _) => found,
        };
        Ok((seat, found))
    }

    pub fn propose(&self, preview: Preview) -> Proposal {
        let binding = self.export.instance.binding.clone();
        let digest = crypto::digest(json::to_text(&(&self.intent, &binding, preview.substance())));
        Proposal {
            digest,
            caller: self.caller.name.clone(),
            caller_id: self.caller.id.clone(),
            tool: self.tool.clone(),
            arguments: self.arguments.shown.clone(),
            undoes: self.undo.as_ref().map(|undo| undo.plan.clone()),
            intent: self.intent.clone(),
            binding,
            preview,
        }
    }
}

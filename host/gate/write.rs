//! A requested write, and previewing it with its plugin.

use std::sync::Arc;

use super::Answer;
use super::call::Answered;
use super::secret_key::SecretKey;
use crate::catalog::LoadedConfig;
use crate::catalog::{Action, Arguments, Export, Tool};
use crate::error::Fault;
use crate::plan::{Preview, Proposal, SecretsTag, call_digest};
use crate::policy::{Policy, Principal};
use crate::sandbox::contract::{self as wit, WriteTraits};
use crate::sandbox::{Previewed, Slot};
use crate::store::Store;

pub struct Write {
    pub loaded: Arc<LoadedConfig>,
    pub caller: Principal,
    pub tool: String,
    pub export: Export,
    pub traits: WriteTraits,
    pub arguments: Arguments,
    pub undo: Option<Undo>,
    /// The digest of the call, without the values of its secret arguments.
    pub digest: String,
    pub secrets_tag: Option<SecretsTag>,
}

/// The plan that a write undoes.
pub struct Undo {
    pub plan: String,
    /// The digest that the write's changes must have.
    pub expects: String,
}

impl Write {
    pub fn new(
        loaded: &Arc<LoadedConfig>,
        caller: &Principal,
        tool: &Tool,
        arguments: Arguments,
        undo: Option<Undo>,
    ) -> Answered<Self> {
        let Action::Write(export, traits) = &tool.action else {
            return Err(Answer::refused(format!("`{}` is not a write tool", tool.name)).into());
        };
        Ok(Self {
            digest: call_digest(&caller.id, &tool.name, &arguments.shown, undo.as_ref().map(|undo| &*undo.plan)),
            secrets_tag: None,
            loaded: Arc::clone(loaded),
            caller: caller.clone(),
            tool: tool.name.clone(),
            export: export.clone(),
            traits: *traits,
            arguments,
            undo,
        })
    }

    /// Adds the tag of any secret arguments, which a write needs before it can have a plan.
    pub async fn tagged(self, store: &Store) -> Answered<Self> {
        if self.arguments.secrets.0.is_empty() {
            return Ok(self);
        }
        let key = SecretKey::obtain(&self.loaded.config.home, store).await?;
        Ok(Self { secrets_tag: Some(key.tag(&self.digest, &self.arguments.secrets)), ..self })
    }

    pub fn intent(&self) -> String {
        crate::plan::intent(&self.digest, self.secrets_tag.as_ref())
    }

    pub fn policy(&self) -> &Policy {
        &self.loaded.config.policy
    }

    pub fn call(&self) -> wit::Call {
        self.export.call(&self.arguments.shown)
    }

    /// Runs `preflight` and `dry-run`, and keeps the slot for what may follow.
    pub async fn preview(&self) -> Result<(Option<Slot>, Previewed), Fault> {
        if let Some((server, tool)) = self.export.guarded() {
            // This also starts the server, which must not count against the guard's time.
            match server.check_pin(tool).await {
                Err(Fault::Denied(withheld)) => return Ok((None, Previewed::Refusal(withheld))),
                checked => checked?,
            }
        }
        let mut slot = self.export.instance.sandbox.slot().await?;
        let found = match (slot.preview(&self.call(), self.traits, &self.arguments.secrets).await?, &self.undo) {
            (Previewed::Plan(preview), Some(undo)) if preview.changes_digest() == undo.expects => {
                Previewed::Plan(preview)
            }
            (Previewed::Plan(_) | Previewed::NoOp { .. }, Some(undo)) => Previewed::Refusal(format!(
                "the target has changed since plan `{}` ran, so it cannot be undone",
                undo.plan
            )),
            (found, _) => found,
        };
        Ok((Some(slot), found))
    }

    pub fn propose(&self, preview: Preview) -> Proposal {
        let instance = &self.export.instance;
        let proposal = Proposal {
            caller: self.caller.name.clone(),
            caller_id: self.caller.id.clone(),
            tool: self.tool.clone(),
            arguments: self.arguments.shown.clone(),
            undoes: self.undo.as_ref().map(|undo| undo.plan.clone()),
            call: self.digest.clone(),
            secrets: self.secrets_tag.clone(),
            instance: instance.name.clone(),
            place: instance.place.clone(),
            binding: instance.binding.clone(),
            preview,
            outline: None,
            digest: String::new(),
            bytes: 0,
        };
        proposal.sealed()
    }
}

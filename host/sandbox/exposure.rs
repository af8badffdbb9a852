//! Keeping a secret argument that a plugin has seen in a reply out of everything that the plugin emits.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::Previewed;
use crate::backend::{Content, Redactor, Secrets};
use crate::error::Fault;
use crate::json;
use crate::plan::{Change, Preview};
use crate::sandbox::contract as wit;

/// Holds a redactor from the moment that a reply has shown the plugin a secret argument. Clones share it.
#[derive(Clone, Default)]
pub struct Exposure(Arc<OnceLock<Redactor>>);

impl Exposure {
    /// Notes whether a reply that the plugin is about to get holds one of `secrets`.
    pub fn note(&self, reply: &impl Content, secrets: &Secrets) {
        if self.0.get().is_none() && !secrets.0.is_empty() {
            let redactor = secrets.redactor();
            if reply.holds(&redactor) {
                _ = self.0.set(redactor);
            }
        }
    }

    pub fn message(&self, text: String) -> String {
        match self.0.get() {
            Some(redactor) => redactor.message(text),
            None => text,
        }
    }

    /// Redacts messages and notes. The parts that an approval is bound to cannot be altered, so a secret in one of
    /// those fails the call.
    pub fn previewed(&self, previewed: Result<Previewed, Fault>) -> Result<Previewed, Fault> {
        let Some(redactor) = self.0.get() else { return previewed };
        Ok(match previewed.map_err(|fault| self.fault(fault))? {
            Previewed::Plan(preview) if substance_holds(&preview, redactor) => return Err(would_reveal()),
            Previewed::Plan(preview) => {
                let notes = preview.notes.into_iter().map(|note| redactor.message(note)).collect();
                Previewed::Plan(Preview { notes, ..preview })
            }
            Previewed::NoOp { message, output } => Previewed::NoOp {
                message: redactor.message(message),
                output: wit::parse("a result", &redactor.json(json::to_text(&output)))?,
            },
            Previewed::Refusal(reason) => Previewed::Refusal(redactor.message(reason)),
        })
    }

    /// Redacts an execution's result, and drops an inverse that holds a secret.
    pub fn outcome(&self, report: Result<wit::Outcome, Fault>) -> Result<wit::Outcome, Fault> {
        let Some(redactor) = self.0.get() else { return report };
        let wit::Outcome { output, mut inverse } = report.map_err(|fault| self.fault(fault))?;
        let reveals =
            |it: &wit::Inverse| redactor.finds_in_text(&it.tool) || redactor.finds_in_body(it.arguments.as_bytes());
        if inverse.take_if(|inverse| reveals(inverse)).is_some() {
            tracing::warn!("the write has no undo, because its inverse would reveal a secret argument");
        }
        Ok(wit::Outcome { output: redactor.json(output), inverse })
    }

    fn fault(&self, mut fault: Fault) -> Fault {
        if let Fault::Invalid(why)
        | Fault::Denied(why)
        | Fault::Unavailable(why)
        | Fault::Failed(why)
        | Fault::Broke(why) = &mut fault
        {
            *why = self.message(std::mem::take(why));
        }
        fault
    }
}

fn substance_holds(preview: &Preview, redactor: &Redactor) -> bool {
    let in_json = |value: &Value| !value.is_null() && redactor.finds_in_body(json::to_text(value).as_bytes());
    let in_change = |Change { resource, action, before, after, fingerprint }: &Change| {
        [resource, action, fingerprint].iter().any(|text| redactor.finds_in_text(text))
            || in_json(before)
            || in_json(after)
    };
    redactor.finds_in_text(&preview.summary)
        || preview.changes.iter().any(in_change)
        || preview.effects.iter().any(|effect| {
            effect.texts().iter().any(|text| redactor.finds_in_text(text)) || effect.payload().is_some_and(in_json)
        })
}

fn would_reveal() -> Fault {
    Fault::Failed(
        "the value of a secret argument is also in what the target shows, and the plan would reveal it; use a value \
         that the target does not show"
            .into(),
    )
}

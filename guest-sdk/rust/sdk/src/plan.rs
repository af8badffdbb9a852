//! The preview of a write.

use std::fmt::Display;

use serde_json::Value;

use crate::host::wit;
use crate::{Result, Risk, files, http, json, rpc};

/// What a person is asked to approve: at least one change and one effect.
///
/// The host plans again before it executes, and refuses on any difference.
/// Values that change by themselves therefore belong in [notes](Self::note).
#[derive(Clone, Debug)]
#[must_use]
pub struct Plan(pub(crate) wit::Plan);

impl Plan {
    /// Starts a plan with one line for the approver.
    pub fn new(summary: impl Into<String>) -> Self {
        Self(wit::Plan {
            summary: summary.into(),
            changes: vec![],
            effects: vec![],
            notes: vec![],
            risk: None,
            irreversible: false,
        })
    }

    /// Adds what happens to one resource.
    pub fn change(mut self, change: Change) -> Self {
        self.0.changes.push(change.into_wit());
        self
    }

    /// Adds the next write: an [`Effect`], an [`http::Request`] or an [`rpc::Request`].
    pub fn effect(mut self, effect: impl Into<Effect>) -> Self {
        self.0.effects.push(effect.into().0);
        self
    }

    /// Adds a fact that helps a person decide, and may change without making
    /// the plan stale: uptime, bytes used.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.0.notes.push(note.into());
        self
    }

    /// Raises the risk of this plan above its tool's. A lower one is ignored.
    pub fn risk(mut self, risk: Risk) -> Self {
        self.0.risk = Some(risk);
        self
    }

    /// Says that this plan cannot be undone, though others of its tool can.
    pub fn irreversible(mut self) -> Self {
        self.0.irreversible = true;
        self
    }
}

/// What a plan does to one resource.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Change {
    /// A verb: `remove`, `scale`, `reboot`.
    pub action: String,
    /// A name that is unique within the target. Rules and grants match on it,
    /// and two plans that name it never run at once.
    pub resource: String,
    /// Changes if the resource is replaced by another of the same name, and not otherwise.
    pub fingerprint: String,
    /// The state now; none if the resource does not exist.
    pub before: Option<Value>,
    /// The state afterwards; none if it will not exist.
    pub after: Option<Value>,
}

impl Change {
    /// A change with no state before or after it.
    pub fn new(action: impl Into<String>, resource: impl Display, fingerprint: impl Display) -> Self {
        Self {
            action: action.into(),
            resource: resource.to_string(),
            fingerprint: fingerprint.to_string(),
            before: None,
            after: None,
        }
    }

    /// Sets the state now.
    pub fn before(mut self, state: impl Into<Value>) -> Self {
        self.before = Some(state.into());
        self
    }

    /// Sets the state afterwards.
    pub fn after(mut self, state: impl Into<Value>) -> Self {
        self.after = Some(state.into());
        self
    }

    fn into_wit(self) -> wit::Change {
        wit::Change {
            resource: self.resource,
            action: self.action,
            before: self.before.map(|state| state.to_string()),
            after: self.after.map(|state| state.to_string()),
            fingerprint: self.fingerprint,
        }
    }

    pub(crate) fn from_wit(change: wit::Change) -> Result<Self> {
        let state = |text: Option<String>| text.map(|text| json::from_host(&text, "an approved change")).transpose();
        Ok(Self {
            action: change.action,
            resource: change.resource,
            fingerprint: change.fingerprint,
            before: state(change.before)?,
            after: state(change.after)?,
        })
    }
}

/// One write, fully specified. Making one does nothing: the host sends it
/// when [`Run`](crate::Run) fires it, after approval.
#[derive(Clone, Debug)]
#[must_use]
pub struct Effect(wit::Effect);

impl Effect {
    /// Creates an owner-only file, whole or not at all. Fails if it exists.
    pub fn create_file(file: files::Path, contents: impl Into<files::Contents>) -> Self {
        Self(wit::Effect::CreateFile(wit::FileWrite { file: file.0, contents: contents.into().0 }))
    }

    /// Atomically replaces or creates an owner-only file.
    pub fn replace_file(file: files::Path, contents: impl Into<files::Contents>) -> Self {
        Self(wit::Effect::ReplaceFile(wit::FileWrite { file: file.0, contents: contents.into().0 }))
    }

    /// Removes a file or a symbolic link.
    pub fn remove_file(file: files::Path) -> Self {
        Self(wit::Effect::RemoveFile(file.0))
    }
}

impl From<http::Request> for Effect {
    fn from(request: http::Request) -> Self {
        Self(wit::Effect::Http(request.0))
    }
}

impl From<rpc::Request> for Effect {
    fn from(request: rpc::Request) -> Self {
        Self(wit::Effect::Rpc(request.0))
    }
}

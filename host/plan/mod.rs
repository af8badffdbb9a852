//! Plans: what was proposed, and how far it has come. No I/O.

mod effect;
mod outcome;
mod preview;
mod state;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use effect::{Effect, FilePath, FileWrite, HttpRequest, Method, RpcRequest};
pub use outcome::{Delivery, Inverse, Judgement, Ledger, Outcome};
pub use preview::{Change, Preview, Risk};
pub use state::{CLOCK_SLACK, Event, Stage, State};

use crate::clock::Timestamp;
use crate::policy::{Principal, Requirement};

/// A write on its way through the gate.
#[derive(Clone, Debug)]
pub struct Plan {
    pub id: String,
    pub proposal: Arc<Proposal>,
    pub stage: Stage,
    pub progress: Progress,
    /// How many effects the executor has been cleared to send.
    pub cleared: usize,
}

/// The part of a plan that never changes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Proposal {
    pub caller: String,
    /// Tells the caller from a later user of the same name.
    pub caller_id: String,
    /// The plugin's tool. For an undo, that is the inverse.
    pub tool: String,
    /// With secret arguments replaced by their markers.
    pub arguments: Value,
    /// The plan that this one undoes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<String>,
    /// A keyed hash of the caller and the call, secret arguments included.
    pub intent: String,
    /// A digest of the plugin's bytes and the instance's target and settings.
    pub binding: String,
    /// A digest of all the above and the preview's substance.
    pub digest: String,
    pub preview: Preview,
}

/// The part of a plan that grows as it moves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    /// What policy asked of it when last consulted.
    pub requirement: Requirement,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub votes: Vec<Vote>,
    /// Whether it was ever put to the approvers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub requested: bool,
    /// The standing grant that stood in for them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<String>,
    /// Why it ended as it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// The last plan that set out to undo it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undone_by: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<Finding>,
}

/// What an admin found on looking into an unknown outcome.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub by: String,
    pub at: Timestamp,
    pub text: String,
}

/// One person's approval.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Vote {
    pub by: Principal,
    pub at: Timestamp,
    pub reason: Option<String>,
}

impl Progress {
    pub fn new(requirement: Requirement) -> Self {
        Self {
            requirement,
            votes: Vec::new(),
            requested: false,
            grant: None,
            reason: None,
            outcome: None,
            undone_by: None,
            finding: None,
        }
    }
}

impl Proposal {
    /// Names what moved between this and a later proposal of the same call, if anything did.
    pub fn drift(&self, later: &Self) -> Option<String> {
        let moved =
            || self.preview.drift(&later.preview).unwrap_or("the plugin, its target or its settings changed".into());
        (self.digest != later.digest).then(|| crate::text::clip(moved(), 2048))
    }
}

impl Plan {
    pub fn state(&self) -> State {
        self.stage.state
    }

    /// Whether the target was changed, if that is known.
    pub fn changed(&self) -> Option<bool> {
        match &self.progress.outcome {
            Some(outcome) => outcome.changed,
            None if self.state() == State::Running => None,
            None => Some(false),
        }
    }

    /// Ends the plan if its time has run out, and says whether it did.
    pub fn lapse(&mut self, now: Timestamp) -> bool {
        let (before, stage) = (self.stage, self.stage.at(now));
        if stage == before {
            return false;
        }
        let reason = match before.state {
            _ if now < before.since => "the clock was set back",
            State::Planned => "it was not confirmed in time",
            State::AwaitingApproval => "nobody decided in time",
            State::Approved => "it was approved, but the caller did not come back in time",
            _ => "the process that was executing it fell silent",
        };
        if before.state == State::Running {
            self.progress.outcome = Some(Outcome::of_lapsed_lease(self.proposal.preview.effects.len(), self.cleared));
        }
        self.progress.reason = Some(reason.into());
        self.stage = stage;
        true
    }
}

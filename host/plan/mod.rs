//! Plans: what was proposed, and how far it has come. No I/O.

mod diff;
mod effect;
pub mod ledger;
mod outcome;
mod preview;
mod proposal;
mod requirement;
mod state;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use diff::diff_lines;
pub use effect::{Effect, FilePath, FileWrite, HttpRequest, Method, RpcRequest};
pub use outcome::{Delivery, Inverse, Judgement, Ledger, Outcome};
pub use preview::{Change, Evidence, Preview, Risk};
pub use proposal::{MAX_UNCONFIRMED, Proposal, SecretsTag, call_digest, intent};
pub use requirement::{Approver, Barred, Requirement};
pub use state::{CLOCK_SLACK, Event, Stage, State};

use crate::clock::Timestamp;

/// A proposed write, and its state.
#[derive(Clone, Debug)]
pub struct Plan {
    pub id: String,
    /// The key from which its tokens are made.
    pub token: String,
    pub proposal: Arc<Proposal>,
    pub stage: Stage,
    pub progress: Progress,
    /// How many effects the executor has been allowed to send.
    pub may_be_sent: usize,
}

/// The part of a plan that changes as it advances.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Progress {
    /// What policy asked of it when last consulted.
    pub requirement: Requirement,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub votes: Vec<Vote>,
    /// The agent's own account of why it asks. No digest covers it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// Whether its outline was stored without its arguments, so that only a repeat of its call can confirm it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_arguments: bool,
    /// Whether it was ever put to the approvers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub requested: bool,
    /// The standing grant that was used in place of their approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<String>,
    /// The grant that "Allow this again" made of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub allowed_again: Option<String>,
    /// Earlier plans on its resources whose outcome is unknown and that have no finding.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown_outcomes: Vec<String>,
    /// Why it may send no more effects, though it is running.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped: Option<String>,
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
    pub by: Approver,
    pub at: Timestamp,
    pub reason: Option<String>,
}

impl Progress {
    /// Only a person can judge whether it is safe to act on a resource that is in an unknown state.
    pub fn new(requirement: Requirement, unknown_outcomes: Vec<String>) -> Self {
        let approvals = requirement.approvals.max((!unknown_outcomes.is_empty()).into());
        Self {
            requirement: Requirement { approvals, ..requirement },
            votes: Vec::new(),
            why: None,
            lacks_arguments: false,
            requested: false,
            grant: None,
            allowed_again: None,
            unknown_outcomes,
            stopped: None,
            reason: None,
            outcome: None,
            undone_by: None,
            finding: None,
        }
    }
}

impl Plan {
    pub fn state(&self) -> State {
        self.stage.state
    }

    /// Whether the store holds all that it takes to repeat its call.
    pub fn can_be_continued(&self) -> bool {
        self.proposal.secrets.is_none() && !self.progress.lacks_arguments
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
            self.progress.outcome =
                Some(Outcome::of_lapsed_lease(self.proposal.preview.effects.len(), self.may_be_sent));
        }
        self.progress.reason = Some(reason.into());
        self.stage = stage;
        true
    }
}

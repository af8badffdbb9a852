//! An admin's approval, given ahead of time.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Pattern, Principal};
use crate::clock::Timestamp;
use crate::plan::{CLOCK_SLACK, Proposal};

/// Covers one caller's use of one tool on some resources, for a time and a number of uses.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    pub id: String,
    pub caller: String,
    pub tool: String,
    /// Globs. Each of a plan's resources must match one.
    pub resources: Vec<String>,
    /// If present, a plan's arguments must equal these, with markers in place of secrets.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Value>,
    /// The plugin's bytes, target and settings when it was given.
    pub binding: String,
    pub by: Principal,
    pub since: Timestamp,
    pub expires_at: Timestamp,
    pub uses_left: usize,
}

impl Grant {
    pub fn has_lapsed(&self, now: Timestamp) -> bool {
        self.expires_at <= now || now + CLOCK_SLACK < self.since
    }

    pub fn covers(&self, proposal: &Proposal) -> bool {
        // Compiling a glob costs far more than ruling it out by its first characters.
        let likely =
            |glob: &&String| proposal.preview.resources().any(|resource| resource.starts_with(Pattern::stem(glob)));
        let patterns: Vec<_> =
            self.resources.iter().filter(likely).flat_map(|glob| Pattern::try_from(glob.clone())).collect();
        (&self.caller, &self.tool, &self.binding) == (&proposal.caller, &proposal.tool, &proposal.binding)
            && self.arguments.as_ref().is_none_or(|arguments| *arguments == proposal.arguments)
            && proposal.preview.resources().all(|resource| patterns.iter().any(|pattern| pattern.matches(resource)))
    }
}

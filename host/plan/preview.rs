//! What a dry run shows, and how two of them differ.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Effect, FilePath};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Risk {
    Low,
    Medium,
    High,
}

impl Risk {
    /// Few MCP servers can undo anything, so on one only the risk counts.
    pub fn needs_reason(self, reversible: bool, on_server: bool) -> bool {
        self == Self::High || !(reversible || on_server)
    }
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What a preview rests on, from the least to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Evidence {
    Arguments,
    DryRun,
    #[default]
    LiveState,
}

impl Evidence {
    /// What approvers are told.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Arguments => "nothing was previewed: this rests on the arguments alone",
            Self::DryRun => "the server's own dry run, which is repeated before it runs",
            Self::LiveState => "live state, which is read again before it runs",
        }
    }
}

/// What a plan does to one resource.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub resource: String,
    pub action: String,
    pub before: Value,
    pub after: Value,
    pub fingerprint: String,
}

/// The result of a dry run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preview {
    pub summary: String,
    pub risk: Risk,
    pub reversible: bool,
    pub changes: Vec<Change>,
    pub effects: Vec<Effect>,
    pub notes: Vec<String>,
    /// For each effect on a file, which file the host found there. Empty if no effect is on a file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub identities: Vec<Option<String>>,
    #[serde(default)]
    pub evidence: Evidence,
    /// Whether the target is an MCP server.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub on_server: bool,
}

impl Preview {
    /// Everything that an approval is bound to. Notes are volatile, so they are left out.
    pub fn approved_fields(&self) -> impl Serialize {
        let Self { summary, risk, reversible, changes, effects, notes: _, identities, evidence, on_server } = self;
        (summary, risk, reversible, changes, effects, identities, evidence, on_server)
    }

    /// High-risk and irreversible writes always need a person's approval, with a reason.
    pub fn needs_reason(&self) -> bool {
        self.risk.needs_reason(self.reversible, self.on_server)
    }

    /// A digest of the changes that does not depend on the order of keys.
    pub fn changes_digest(&self) -> String {
        let mut changes = self.changes.clone();
        changes.iter_mut().flat_map(|change| [&mut change.before, &mut change.after]).for_each(Value::sort_all_objects);
        crate::crypto::digest(crate::json::to_text(&changes))
    }

    pub fn resources(&self) -> impl Iterator<Item = &str> + Clone {
        self.changes.iter().map(|change| change.resource.as_str())
    }

    /// Describes the first difference between this preview and a later one.
    pub fn drift(&self, later: &Self) -> Option<String> {
        for (then, now) in self.changes.iter().zip(&later.changes) {
            let resource = &then.resource;
            if then.resource != now.resource {
                return Some(format!("the plan would now touch `{}` in place of `{resource}`", now.resource));
            } else if self.on_server && then.before.is_null() && !now.before.is_null() {
                return Some(format!("`{resource}` has been created since the preview"));
            } else if then.before != now.before && (then.is_text() || now.is_text()) {
                return Some(format!("`{resource}` has been changed since the preview"));
            } else if then.before != now.before {
                return Some(format!("`{resource}` was {} and is now {}", then.before, now.before));
            } else if then.fingerprint != now.fingerprint && self.on_server {
                return Some(format!("`{resource}` has been changed, or its dry run now gives another result"));
            } else if then.fingerprint != now.fingerprint {
                return Some(format!("`{resource}` was replaced or modified: its fingerprint moved"));
            } else if then != now {
                return Some(format!("the change to `{resource}` is now `{}`, to {}", now.action, now.after));
            }
        }
        if self.changes.len() != later.changes.len() {
            Some(format!("the number of changes went from {} to {}", self.changes.len(), later.changes.len()))
        } else if let Some((then, now)) = self.effects.iter().zip(&later.effects).find(|(then, now)| then != now) {
            Some(format!("the effect `{then}` is now `{now}`"))
        } else if self.effects.len() != later.effects.len() {
            Some(format!("the number of effects went from {} to {}", self.effects.len(), later.effects.len()))
        } else if let Some(file) = self.replaced_file(later) {
            Some(format!("the file `{file}` was created, replaced, modified or removed"))
        } else if (self.risk, self.reversible) != (later.risk, later.reversible) {
            Some(format!("the risk or reversibility moved; the risk is now {}", later.risk))
        } else {
            (self.summary != later.summary).then(|| format!("the summary is now `{}`", later.summary))
        }
    }

    fn replaced_file(&self, later: &Self) -> Option<&FilePath> {
        let position = self.identities.iter().zip(&later.identities).position(|(then, now)| then != now)?;
        self.effects.get(position)?.file()
    }
}

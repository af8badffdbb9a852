//! The part of a plan that never changes: the call, and what it would do.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Preview;
use crate::text::{count, truncate};
use crate::{crypto, json};

/// The largest plan that is stored in full before it is confirmed, since callers can request any number of previews.
pub const MAX_UNCONFIRMED: usize = 16 << 10;
/// How many hex digits of each change's digest an outline keeps.
const CHANGE_DIGITS: usize = 4;
const MAX_MESSAGE: usize = 2048;

#[derive(Debug, Serialize, Deserialize)]
pub struct Proposal {
    pub caller: String,
    /// Distinguishes the caller from a later user of the same name.
    pub caller_id: String,
    /// The plugin's tool. For an undo, that is the inverse.
    pub tool: String,
    /// With secret arguments replaced by their markers.
    pub arguments: Value,
    /// The plan that this one undoes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undoes: Option<String>,
    /// The [`call_digest`] of the above.
    pub call: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secrets: Option<SecretsTag>,
    /// The name of the plugin's instance, and a digest of its target. Format 1 kept neither.
    #[serde(default)]
    pub instance: String,
    #[serde(default)]
    pub place: String,
    /// A digest of the plugin's bytes and the instance's target and settings.
    pub binding: String,
    /// A digest of the call, its secrets' tag, the binding and the preview's substance.
    pub digest: String,
    pub preview: Preview,
    /// Present if the changes and effects were left out. It holds a short digest of each change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outline: Option<String>,
    /// About how large it is as JSON.
    #[serde(skip)]
    pub bytes: usize,
}

/// A keyed hash of a call's secret arguments. Without the key, no guess can be tested against it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SecretsTag {
    /// The fingerprint of the key.
    pub key: String,
    pub tag: String,
}

/// Equal for calls that differ at most in the values of their secret arguments.
pub fn call_digest(caller_id: &str, tool: &str, arguments: &Value, undoes: Option<&str>) -> String {
    crypto::digest(canonical(&(caller_id, tool, arguments, undoes)))
}

/// Equal only for repeats of one call, secrets included. At most one plan with a given intent is open.
pub fn intent(call: &str, secrets: Option<&SecretsTag>) -> String {
    secrets.map_or_else(|| call.into(), |secrets| format!("{call} {}", secrets.tag))
}

/// JSON with sorted keys, whichever order serde_json was built to keep.
fn canonical(value: &impl Serialize) -> String {
    let mut value = json::to_value(value);
    value.sort_all_objects();
    json::to_text(&value)
}

impl Proposal {
    pub fn intent(&self) -> String {
        intent(&self.call, self.secrets.as_ref())
    }

    /// Fills in the digest and the size.
    pub fn sealed(self) -> Self {
        let substance = canonical(&(self.intent(), &self.binding, self.preview.approved_fields()));
        let bytes = substance.len() + json::to_text(&(&self.arguments, &self.preview.notes)).len();
        Self { digest: crypto::digest(substance), bytes, ..self }
    }

    /// Whether a plan of this tool, with this target digest, acts on the same system.
    pub fn shares_target(&self, tool: &str, place: &str) -> bool {
        place == self.place || tool.strip_prefix(&self.instance).is_some_and(|rest| rest.starts_with('_'))
    }

    pub fn is_large(&self) -> bool {
        self.bytes > MAX_UNCONFIRMED
    }

    /// What to store until it is confirmed, if it is too large to store whole.
    pub fn outlined(&self, keep_arguments: bool) -> Option<Self> {
        let Preview { summary, risk, reversible, changes, effects, .. } = &self.preview;
        self.is_large().then(|| Self {
            caller: self.caller.clone(),
            caller_id: self.caller_id.clone(),
            tool: self.tool.clone(),
            arguments: if keep_arguments { self.arguments.clone() } else { Value::Null },
            undoes: self.undoes.clone(),
            call: self.call.clone(),
            secrets: self.secrets.clone(),
            instance: self.instance.clone(),
            place: self.place.clone(),
            binding: self.binding.clone(),
            digest: self.digest.clone(),
            preview: Preview {
                summary: truncate(summary.clone(), MAX_MESSAGE),
                risk: *risk,
                reversible: *reversible,
                changes: Vec::new(),
                effects: Vec::new(),
                notes: vec![format!(
                    "Its {} and {} are kept only once it is confirmed",
                    count(changes.len(), "change"),
                    count(effects.len(), "effect")
                )],
                identities: Vec::new(),
                ..self.preview
            },
            outline: Some(self.change_digests().collect()),
            bytes: MAX_UNCONFIRMED,
        })
    }

    fn change_digests(&self) -> impl Iterator<Item = String> {
        self.preview.changes.iter().map(|change| format!("{:.CHANGE_DIGITS$}", crypto::digest(canonical(change))))
    }

    /// Describes how a later proposal of the same call differs from this one, if it does.
    pub fn drift(&self, later: &Self) -> Option<String> {
        if self.digest == later.digest {
            return None;
        }
        let named = match &self.outline {
            None => self.preview.drift(&later.preview),
            Some(_) if self.binding != later.binding => None,
            Some(outline) => {
                let mut pairs = outline.as_bytes().chunks(CHANGE_DIGITS).zip(later.change_digests());
                let moved =
                    pairs.position(|(then, now)| then != now.as_bytes()).and_then(|at| later.preview.changes.get(at));
                Some(match moved {
                    Some(change) => format!("its changes are not as they were, from `{}` on", change.resource),
                    None => format!("its changes or effects are not as they were: {}", later.preview.summary),
                })
            }
        };
        Some(truncate(named.unwrap_or("the plugin, its target or its settings changed".into()), MAX_MESSAGE))
    }
}

//! What Vault records about a secret, which never includes its value.

use std::collections::BTreeMap;
use std::time::SystemTime;

use pawl_sdk::prelude::*;

#[derive(Deserialize)]
pub struct Secret {
    /// A re-created secret starts again at version 1, so only this tells it from the old one.
    pub created_time: String,
    pub updated_time: String,
    /// 0 if no version has been written.
    pub current_version: u64,
    pub max_versions: u64,
    pub cas_required: bool,
    pub delete_version_after: String,
    pub custom_metadata: Option<BTreeMap<String, String>>,
    pub versions: BTreeMap<u64, Version>,
}

#[derive(Deserialize)]
pub struct Version {
    pub created_time: String,
    /// Empty if there is none, and in the future if `delete_version_after` has scheduled it.
    pub deletion_time: String,
    destroyed: bool,
    /// Filled in by [`Secret::with_states_at`].
    #[serde(skip)]
    pub state: State,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Live,
    Deleted,
    Destroyed,
}

impl Secret {
    /// Works out each version's state. None if a time cannot be read.
    pub fn with_states_at(mut self, now: SystemTime) -> Option<Self> {
        humantime::parse_rfc3339(&self.created_time).ok()?;
        for version in self.versions.values_mut() {
            version.state = match version.deletion_time.as_str() {
                _ if version.destroyed => State::Destroyed,
                "" => State::Live,
                time if humantime::parse_rfc3339(time).ok()? > now => State::Live,
                _ => State::Deleted,
            };
        }
        Some(self)
    }

    pub fn state(&self, number: u64) -> Option<State> {
        self.versions.get(&number).map(|version| version.state)
    }

    /// The versions in this state, oldest first.
    pub fn numbers(&self, state: State) -> Vec<u64> {
        self.versions.iter().filter(|(_, version)| version.state == state).map(|(&number, _)| number).collect()
    }
}

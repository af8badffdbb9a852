//! The secrets plugin's directories, which are the backend of most tests.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{EntryPoint, Home, Plan};

pub const ADD: &str = "secrets_add";
pub const REMOVE: &str = "secrets_remove";

/// The arguments that name a secret in the workspace scope.
pub fn named(name: &str) -> Value {
    json!({"name": name, "scope": "workspace"})
}

/// The arguments that add a secret to the workspace scope.
pub fn valued(name: &str, value: &str) -> Value {
    json!({"name": name, "value": value, "scope": "workspace"})
}

impl Home {
    /// Where a secret of the workspace scope is kept.
    pub fn secret_path(&self, name: &str) -> PathBuf {
        self.join("secrets/workspace").join(name)
    }

    /// Creates a secret directly on disk.
    pub fn put_secret(&self, name: &str) {
        fs::write(self.secret_path(name), "hunter2").unwrap();
    }

    pub fn has_secret(&self, name: &str) -> bool {
        self.secret_path(name).symlink_metadata().is_ok()
    }

    /// Creates a secret, and plans its removal.
    #[track_caller]
    pub fn planned_removal(&self, entry_point: &impl EntryPoint, name: &str) -> Plan {
        self.put_secret(name);
        entry_point.plan(REMOVE, named(name))
    }

    /// Creates a secret, and leaves its removal awaiting approval.
    #[track_caller]
    pub fn requested_removal(&self, entry_point: &impl EntryPoint, name: &str) -> Plan {
        self.put_secret(name);
        entry_point.request(REMOVE, named(name))
    }

    /// Creates a secret, and leaves its removal approved.
    #[track_caller]
    pub fn approved_removal(&self, entry_point: &impl EntryPoint, name: &str) -> Plan {
        self.put_secret(name);
        self.approved(entry_point, REMOVE, named(name))
    }
}

//! The secrets plugin's directories, which are the backend of most tests.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::Home;

/// The arguments that name a secret in the workspace scope.
pub fn named(name: &str) -> Value {
    json!({"name": name, "scope": "workspace"})
}

impl Home {
    /// Where a secret of the workspace scope is kept.
    pub fn secret_path(&self, name: &str) -> PathBuf {
        self.join("secrets/workspace").join(name)
    }

    /// Creates a secret behind Pawl's back.
    pub fn put_secret(&self, name: &str) {
        fs::write(self.secret_path(name), "hunter2").unwrap();
    }

    pub fn has_secret(&self, name: &str) -> bool {
        self.secret_path(name).symlink_metadata().is_ok()
    }
}

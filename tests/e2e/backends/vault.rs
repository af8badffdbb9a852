//! The vault plugin: against a real Vault, and against a mock for what a real one will not do.

mod faults;
pub mod mock;
mod namespaces;
mod real;
mod server;

use serde_json::{Value, json};

pub const LIST: &str = "vault_list";
pub const METADATA: &str = "vault_metadata";
pub const REMOVE: &str = "vault_secret_remove";
const SOFT_DELETE: &str = "vault_secret_soft_delete";
const UNDELETE: &str = "vault_secret_undelete";

/// The arguments that name a secret.
pub fn at(path: &str) -> Value {
    json!({ "path": path })
}

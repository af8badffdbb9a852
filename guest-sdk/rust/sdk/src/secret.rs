//! Secrets, which a plugin refers to by name and never receives.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A secret argument: a string to the caller, only a name to the plugin.
///
/// Use it as the type of a top-level field of a write tool. Put it in an
/// effect, in a `json!` body or as a file's contents, and the host splices the
/// value in as it sends.
///
/// ```
/// use pawl_sdk::prelude::*;
///
/// let password: Secret = serde_json::from_str(r#"{"$secret": "password"}"#)?;
/// assert_eq!(json!({"new": password}), json!({"new": {"$secret": "password"}}));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret {
    #[serde(rename = "$secret")]
    pub(crate) name: Cow<'static, str>,
}

impl Secret {
    /// In a [`Login`](crate::Login), the instance's whole credential.
    pub const CREDENTIAL: Self = Self { name: Cow::Borrowed("credential") };
    /// In a [`Login`](crate::Login), the credential before its first colon.
    pub const USERNAME: Self = Self { name: Cow::Borrowed("username") };
    /// In a [`Login`](crate::Login), the credential after its first colon.
    pub const PASSWORD: Self = Self { name: Cow::Borrowed("password") };
}

impl JsonSchema for Secret {
    fn schema_name() -> Cow<'static, str> {
        "Secret".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "writeOnly": true})
    }

    fn inline_schema() -> bool {
        true
    }
}

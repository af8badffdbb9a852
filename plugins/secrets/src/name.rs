//! What a secret may be called.

use std::fmt::{self, Display};

use pawl_sdk::prelude::*;

/// The longest file name on common file systems.
const MAX_BYTES: usize = 255;

const FILE_NAME: &str = r"^[^./\\\x00-\x1f\x7f-\x9f][^/\\\x00-\x1f\x7f-\x9f]*$";

/// A file name: no slash, no leading dot and no control characters.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(!try_from)]
pub struct Name(#[schemars(length(min = 1, max = MAX_BYTES), pattern(FILE_NAME))] String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// This name in lowercase and in uppercase, leaving out a form that equals it.
    pub fn case_variants(&self) -> impl Iterator<Item = Self> {
        [self.0.to_ascii_lowercase(), self.0.to_ascii_uppercase()]
            .into_iter()
            .map(Self)
            .filter(move |other| other != self)
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    // The host has checked the schema, but `maxLength` counts characters and the limit is in bytes.
    fn try_from(name: String) -> Result<Self, String> {
        match name.len() {
            ..=MAX_BYTES => Ok(Self(name)),
            bytes => Err(format!("a secret's `name` is at most {MAX_BYTES} bytes of UTF-8, and this one is {bytes}")),
        }
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

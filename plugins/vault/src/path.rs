//! Paths within the engine. Each secret has one spelling, so that a rule about it cannot be sidestepped.

use std::fmt::{self, Display};

use pawl_sdk::prelude::*;

/// The secret's path within the mount, such as `app/db`. Case matters.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(!try_from)]
pub struct Path(#[schemars(length(min = 1, max = 1024))] String);

impl TryFrom<String> for Path {
    type Error = &'static str;

    fn try_from(path: String) -> Result<Self, Self::Error> {
        if path.split('/').any(|name| matches!(name, "" | "." | "..")) || path.contains(char::is_control) {
            return Err("a `path` is names joined by single slashes, such as `app/db`, \
                        with no `.`, `..`, control character or slash at either end");
        }
        Ok(Self(path))
    }
}

impl Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What the paths in a folder start with: nothing at the top, and otherwise a path and a slash.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(!try_from)]
pub struct Folder(#[schemars(length(max = 1024))] String);

impl TryFrom<String> for Folder {
    type Error = &'static str;

    fn try_from(folder: String) -> Result<Self, Self::Error> {
        match folder.strip_suffix('/').unwrap_or(&folder) {
            "" => Ok(Self::default()),
            path => Ok(Self(format!("{}/", Path::try_from(path.to_owned())?))),
        }
    }
}

impl Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

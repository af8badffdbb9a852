//! Globs over the names of tools, callers and resources.

use std::fmt;

use globset::{Glob, GlobSet};
use serde::Deserialize;

/// A glob in which `*` matches any run of characters, `/` included.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    text: String,
    // A set, because it matches literals and prefixes without compiling a regular expression.
    matcher: GlobSet,
}

impl Pattern {
    /// The glob that matches `name` and nothing else.
    pub fn literal(name: &str) -> String {
        globset::escape(name).replace('\\', "\\\\")
    }

    /// What all the names that `glob` matches start with.
    pub fn stem(glob: &str) -> &str {
        glob.split(['*', '?', '[', '{', '\\']).next().unwrap_or_default()
    }

    /// False only if it matches no name that starts with `prefix`.
    pub fn may_match_under(&self, prefix: &str) -> bool {
        let stem = Self::stem(&self.text);
        stem.starts_with(prefix) || (stem != self.text && prefix.starts_with(stem))
    }

    pub fn matches(&self, name: &str) -> bool {
        self.matcher.is_match(name)
    }
}

impl TryFrom<String> for Pattern {
    type Error = globset::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self { matcher: GlobSet::new([Glob::new(&text)?])?, text })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

//! Recipes, as the host passes them on. Their schema is what it checks a recipes file against.

use std::collections::BTreeMap;

use pawl_sdk::prelude::*;
use serde_json::Map;

/// One tool's recipe, and the top-level keys of its file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The server's name for the tool that is being called.
    pub tool: String,
    #[serde(default)]
    pub recipe: Recipe,
    /// Whether the server's results are JSON written as text.
    #[serde(default)]
    pub json: bool,
    /// JSON Pointers. A result that has something at one of them is an error, whatever its `isError` says.
    pub error: Option<OneOrMore>,
    /// Texts in such an error which mean that the server lost its own target's reply, so the write may have happened.
    pub lost: Option<OneOrMore>,
    /// The read whose first line that starts with `/` is the directory that relative paths start from.
    pub relative_to: Option<Call>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl OneOrMore {
    pub fn all(&self) -> &[String] {
        match self {
            Self::One(only) => std::slice::from_ref(only),
            Self::More(all) => all,
        }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    pub summary: Option<String>,
    /// The arguments that are paths. They are made absolute, so that a rule on a resource holds however it is spelt.
    pub paths: Vec<String>,
    /// For each argument, a regular expression that finds what the server would drop from it or expand.
    pub forbid: BTreeMap<String, String>,
    /// A list argument. Each of its items is one change, in which `{$item}` is that item.
    pub each: Option<String>,
    /// The flag that makes the tool a dry run. The host sets it.
    pub dry_run: Option<Map<String, Value>>,
    /// Whether the dry run's result is a unified diff of the main resource's text, which then gives its `after`.
    pub patch: bool,
    /// Parts of any result that change by themselves: JSON Pointers with `*` for any key, or the starts of lines.
    pub ignore: Vec<String>,
    /// Whether to repeat `before` after the write, and fail unless it gives `after`.
    pub read_back: bool,
    pub inverse: Option<Call>,
    /// The inverse's arguments that take only text. The host finds them in that tool's schema.
    pub inverse_texts: Vec<String>,
    /// The change to the main resource, followed by those under `also`. The host moves them here.
    pub changes: Vec<ChangeRecipe>,
}

/// What a write does to one resource.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ChangeRecipe {
    pub resource: Option<String>,
    pub action: Option<String>,
    pub before: Option<Read>,
    /// The read that gives the resource's bytes, for when `before` has replaced some that are not text.
    pub bytes: Option<Call>,
    /// The read that must succeed for an absent resource to be made.
    pub parent: Option<Call>,
    pub needs: Option<Needs>,
    pub after: Option<Value>,
    /// Whether the resource will not exist afterwards. By default, only with `needs = "present"` and no `after`.
    pub removes: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Needs {
    /// If the resource is absent, there is nothing to do.
    Present,
    /// If it is absent, the call is refused.
    Existing,
    /// If it exists, the call is refused.
    Absent,
    /// If it exists, there is nothing to do.
    Missing,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub tool: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
}

/// How to read a resource's state.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    pub tool: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
    /// Text in an error result that means that the resource is absent.
    pub absent: Option<String>,
    /// A JSON Pointer. If the result has nothing there, the resource is absent.
    pub present: Option<String>,
    /// A JSON Pointer to the part of the result that is the state.
    pub at: Option<String>,
    /// Keeps only the items of that part that have these fields, or are in this list. With none, it is absent.
    pub matching: Option<Value>,
    /// The state is the first item of that part that has these fields. With none, it is absent.
    pub find: Option<Value>,
    /// A JSON Pointer. Unless the result has `false` there, what the list lacks may exist all the same.
    pub truncated: Option<String>,
    /// Whether the server also gives an empty list when it could not read one.
    #[serde(default)]
    pub distrust_empty: bool,
}

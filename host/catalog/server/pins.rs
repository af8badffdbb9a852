//! The definitions that an admin accepted, in a file that `pins` in pawl.toml names by its digest.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;

use super::RecipesFile;
use super::offer::by_name;
use crate::backend::mcp::{Definitions, digest_of};
use crate::config::{ServerConfig, Use, pins_file};
use crate::error::{Error, Result};
use crate::plan::Risk;

pub fn read(name: &str, config: &ServerConfig, home: &Path) -> Result<Definitions> {
    let path = pins_file(home, name, &config.pins.0);
    let help = format!("copy it from the home that added the server, or run `pawl server update {name}`");
    let text = crate::text::read_file(&path).map_err(|why| Error::new(why).help(&help))?;
    let pins = serde_json::from_str::<Definitions>(&text).ok().filter(|pins| digest_of(pins) == config.pins.0);
    pins.ok_or_else(|| Error::new(format!("{} no longer matches `pins`", path.display())).help(help))
}

/// What to accept each of a server's tools as. Its hints only propose, and a tool with none is a high-risk write.
pub fn propose(server: &str, pins: &Definitions, recipes: &RecipesFile) -> Result<BTreeMap<String, Use>> {
    let with_recipes = recipes.proposals()?;
    let propose = |name: &str, tool: &Value| {
        let [reads, destroys] = ["readOnlyHint", "destructiveHint"].map(|hint| tool["annotations"][hint].as_bool());
        match (with_recipes.get(name), reads, destroys) {
            // Pawl relays no tasks, so every call would fail.
            _ if tool["execution"]["taskSupport"] == "required" => Use::Off,
            (Some(Some(Risk::Low)), ..) => Use::Low,
            (Some(Some(Risk::Medium)), ..) => Use::Medium,
            (Some(Some(Risk::High)), ..) | (_, _, Some(true)) => Use::High,
            (None, Some(true), _) => Use::Read,
            (_, _, Some(false)) => Use::Medium,
            _ => Use::High,
        }
    };
    Ok(by_name(server, "tool", &pins.tools)?
        .into_iter()
        .map(|(name, tool)| (name.into(), propose(name, tool)))
        .collect())
}

/// A tool or a prompt that is new, changed or gone.
pub struct Change<'a> {
    pub kind: &'static str,
    pub name: &'a str,
    pub pinned: Option<&'a Value>,
    pub now: Option<&'a Value>,
}

pub fn changes<'a>(pinned: &'a Definitions, now: &'a Definitions) -> Vec<Change<'a>> {
    let named = |list: &'a [Value]| list.iter().map(|it| (it["name"].as_str().unwrap_or_default(), it)).collect();
    let mut changes = Vec::new();
    for (kind, pinned, now) in [("tool", &pinned.tools, &now.tools), ("prompt", &pinned.prompts, &now.prompts)] {
        let (pinned, now): (BTreeMap<_, _>, BTreeMap<_, _>) = (named(pinned), named(now));
        let names: BTreeSet<_> = pinned.keys().chain(now.keys()).copied().collect();
        let pairs = names.into_iter().map(|name| Change {
            kind,
            name,
            pinned: pinned.get(name).copied(),
            now: now.get(name).copied(),
        });
        changes.extend(pairs.filter(|change| change.pinned != change.now));
    }
    changes
}

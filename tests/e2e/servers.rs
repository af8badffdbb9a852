//! Guarding MCP servers. Each test is judged by what a mock server was sent.

mod bad_input;
mod commands;
mod connections;
mod definitions;
mod gate;
mod mock;
mod own_guard;
mod processes;
mod reads;
mod reloading;
mod resources;
mod secrets;
mod writes;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Client, Home, Run};
use mock::{Dialect, Mock};

const LIST_CHANGED: &str = "notifications/tools/list_changed";
const PUT: &str = "notes_put_note";
const DELETE: &str = "notes_delete_note";
const GET: &str = "notes_get_note";

/// The first is the manual's example. `reboot` has no recipe.
const RECIPES: &str = r#"[tools.delete_note]
resource = "note/{name}"        # for rules, grants and claims; by default, the tool's name
before = { tool = "get_note", arguments = { name = "{name}" }, absent = "no such note" }
needs = "present"               # absent is a noop; "absent" refuses what exists
dry_run = { dry_run = true }    # its result is shown, and repeated before execution

[tools.put_note]
resource = "note/{name}"
before = { tool = "get_note", arguments = { name = "{name}" }, absent = "no such note" }
after = "{text}"
inverse = { tool = "put_note", arguments = { name = "{name}", text = "{$before}" } }

[tools.archive]
dry_run = { dry_run = true }

[tools.set_password]
secrets = ["password"]
dry_run = { dry_run = true }
"#;

/// Runs `pawl server add NAME --yes` with further options.
fn add(home: &Home, name: &str, mock: &Mock, options: &[&str]) -> Run {
    Run::of(home.command(&["server", "add", name, "--yes"]).args(options).args(mock.target()))
}

/// Writes `recipes.toml` in the home, and returns its path.
fn write_recipes(home: &Home, text: &str) -> String {
    fs::write(home.join("recipes.toml"), text).unwrap();
    home.join("recipes.toml").display().to_string()
}

/// A home that guards a mock as `notes`, with [`RECIPES`].
fn guarded(dialect: Dialect) -> (Home, Mock) {
    guard(Mock::start(dialect), &[])
}

fn guard(mock: Mock, options: &[&str]) -> (Home, Mock) {
    let home = Home::new();
    add(&home, "notes", &mock, &[&["--recipes", &write_recipes(&home, RECIPES)], options].concat()).ok();
    (home, mock)
}

/// Makes the next start read the pins of `notes`, as a new replica would. The cache is keyed by the recipes' text.
fn miss_the_cache(home: &Home) {
    write_recipes(home, &format!("{RECIPES}# {}\n", fastrand::u64(..)));
}

/// Adds keys to `[servers.notes]`.
fn configure(home: &Home, keys: &str) {
    edit_config(home, "[servers.notes]\n", &format!("[servers.notes]\n{keys}\n"));
}

#[track_caller]
fn edit_config(home: &Home, old: &str, new: &str) {
    assert!(home.config().contains(old), "no {old:?} in:\n{}", home.config());
    home.write_config(&home.config().replace(old, new));
}

fn note(name: &str) -> Value {
    json!({"name": name})
}

fn noted(name: &str, text: &str) -> Value {
    json!({"name": name, "text": text})
}

/// The text of a relayed read that must work.
#[track_caller]
fn read(client: &Client, tool: &str, arguments: Value) -> String {
    text_of(client, tool, arguments, false)
}

/// The text of a relayed read that must fail.
#[track_caller]
fn failed_read(client: &Client, tool: &str, arguments: Value) -> String {
    text_of(client, tool, arguments, true)
}

#[track_caller]
fn text_of(client: &Client, tool: &str, arguments: Value, is_error: bool) -> String {
    let result = client.result("tools/call", json!({"name": tool, "arguments": arguments}));
    assert_eq!(result["isError"] == true, is_error, "{result:#}");
    result["content"][0]["text"].as_str().unwrap().into()
}

fn lists(client: &Client, tool: &str) -> bool {
    client.tool_names().iter().any(|name| name == tool)
}

/// Every file under a directory with its bytes, and every directory with none. Links are not followed.
fn files(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in dir.read_dir().unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_dir() {
            found.extend(files(&entry.path()));
        }
        found.insert(entry.path(), fs::read(entry.path()).unwrap_or_default());
    }
    found
}

/// The one file that holds the pins of `notes`.
fn pins_file(home: &Home) -> PathBuf {
    let pins =
        files(&home.join("servers/notes")).into_keys().filter(|it| it.extension().is_some_and(|it| it == "json"));
    let [only] = pins.collect::<Vec<_>>().try_into().unwrap();
    only
}

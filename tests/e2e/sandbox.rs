//! What a hostile or broken plugin can and cannot do. The plugin is `tests/fixtures/rogue`.

mod effects;
mod identities;
mod isolation;
mod limits;
mod loading;
mod memory;
mod outcomes;
mod redaction;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Answer, Client, EntryPoint, Home, Plan, fixture};

/// A server whose only plugin is the rogue, with the directory `data`.
struct RogueServer {
    client: Client,
    home: Home,
}

impl RogueServer {
    fn new() -> Self {
        Self::with("")
    }

    /// `keys` are added to the instance's configuration.
    fn with(keys: &str) -> Self {
        let home = rogue_home(keys);
        Self { client: home.client(), home }
    }

    #[track_caller]
    fn call(&self, tool: &str, arguments: Value) -> Answer {
        self.client.call(&format!("rogue_{tool}"), arguments)
    }

    /// The output of a read that must succeed.
    #[track_caller]
    fn read(&self, tool: &str, arguments: Value) -> Value {
        self.call(tool, arguments).is("ok")["output"].clone()
    }

    #[track_caller]
    fn approved(&self, tool: &str, arguments: Value) -> Plan {
        self.home.approved(&self.client, &format!("rogue_{tool}"), arguments)
    }

    /// Takes a write with no arguments through approval to its outcome.
    #[track_caller]
    fn run(&self, tool: &str) -> Answer {
        self.client.redeem(&self.approved(tool, json!({})))
    }

    fn data(&self, name: &str) -> PathBuf {
        self.home.join("data").join(name)
    }

    /// Empties `data`, and returns the names that it held.
    fn take_files(&self) -> Vec<String> {
        let mut names = Vec::new();
        for entry in fs::read_dir(self.data("")).unwrap().map(Result::unwrap) {
            fs::remove_file(entry.path()).unwrap();
            names.push(entry.file_name().into_string().unwrap());
        }
        names.sort();
        names
    }
}

const NO_FILES: [&str; 0] = [];

/// A home with no plugins, so that a test compiles only those it adds.
fn bare_home() -> Home {
    let home = Home::new();
    home.write_config("# No plugins.");
    home
}

fn rogue_home(keys: &str) -> Home {
    let home = bare_home();
    fs::create_dir(home.join("data")).unwrap();
    home.add_plugin("rogue", &fixture("rogue"), &format!("dirs = {{ data = \"data\" }}\n{keys}"));
    home
}

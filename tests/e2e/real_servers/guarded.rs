//! A home with one guarded server, and the checks that every such server must pass.

use std::fmt::Debug;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Answer, Client, EntryPoint, Home, Plan};

/// A directory that is a server's HOME, and holds what it works on.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("pawl-server-").unwrap())
    }

    /// With no link in it, since the servers report real paths.
    pub fn path(&self, relative: &str) -> String {
        let path: PathBuf = self.0.path().canonicalize().unwrap().join(relative).components().collect();
        path.display().to_string()
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        let path = PathBuf::from(self.path(relative));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, relative: &str) -> Option<String> {
        fs::read_to_string(self.path(relative)).ok()
    }
}

pub struct Guarded {
    pub client: Client,
    pub home: Home,
    pub scratch: Scratch,
    /// What `pawl server add` reported.
    added: Value,
}

impl Guarded {
    /// `options` are those of `pawl server add`, and `rules` are added to the configuration.
    pub fn start(name: &str, scratch: Scratch, options: &[&str], command: &[&str], rules: &str) -> Self {
        let (home, variable) = (Home::new(), format!("HOME={}", scratch.path("")));
        home.set_lifetime("wait", "100ms");
        let add = [&["server", "add", name, "--yes", "--json", "--env", &variable], options, &["--"], command].concat();
        let added = home.pawl(&add).ok().json();
        home.append_config(rules);
        Self { client: home.client(), home, scratch, added }
    }

    /// A bundled recipe that does not fit its server is left out with no error, so this names every write.
    #[track_caller]
    pub fn assert_writes(&self, recipes: &str, on_live_state: &[&str], on_dry_runs: &[&str]) {
        assert_eq!(self.added["recipes"], format!("bundled:{recipes}"));
        let writes = self.added["tools"].as_array().unwrap().iter().filter(|tool| tool["writes"] == true);
        let resting_on = |evidence: &str| -> Vec<_> {
            let tools = writes.clone().filter(|tool| tool["evidence"] == evidence);
            tools.map(|tool| tool["name"].as_str().unwrap().split_once('_').unwrap().1).collect()
        };
        assert_eq!(resting_on("live_state"), on_live_state);
        assert_eq!(resting_on("dry_run"), on_dry_runs);
        assert_eq!(self.added["writes_on_arguments_alone"], 0);
    }

    /// Tries each way to write without an approval, none of which may change `state`, and then writes with one.
    #[track_caller]
    pub fn assert_gated<T: PartialEq + Debug>(&self, tool: &str, arguments: Value, state: impl Fn() -> T) -> Plan {
        let original = state();
        let flagged = |arguments: &Value| {
            for flag in ["dry_run", "dryRun", "dry-run", "dryrun"] {
                for value in [true, false] {
                    let mut arguments = arguments.clone();
                    arguments[flag] = value.into();
                    self.call(tool, arguments).is("invalid");
                }
            }
        };
        flagged(&arguments);
        let plan = self.request(tool, arguments.clone());
        self.confirm(&plan).is("awaiting_approval");
        assert_eq!(state(), original, "it wrote before the approval");

        self.home.approve(&plan).ok();
        self.call(tool, arguments.clone()).is("approved");
        self.confirm(&Plan { token: "made-up".into(), ..plan.clone() }).is("refused");
        flagged(&plan.confirming());
        assert_eq!(state(), original, "it wrote without the approved call");

        self.home.set_read_only(true);
        self.call(tool, arguments.clone()).is("refused");
        assert!(self.confirm(&plan).is_error());
        self.home.set_read_only(false);
        assert_eq!(state(), original, "it wrote in read-only mode");

        let plan = self.execute(tool, arguments);
        let written = state();
        assert_ne!(written, original);
        assert_eq!(self.confirm(&plan).is("executed")["replayed"], true);
        assert_eq!(state(), written, "it wrote again");
        plan
    }

    #[track_caller]
    pub fn approved(&self, tool: &str, arguments: Value) -> Plan {
        self.home.approved(self, tool, arguments)
    }

    #[track_caller]
    pub fn execute(&self, tool: &str, arguments: Value) -> Plan {
        let plan = self.approved(tool, arguments);
        self.redeem(&plan).is("executed");
        plan
    }

    #[track_caller]
    pub fn undo(&self, plan: &Plan) {
        self.execute("pawl_undo", json!({"plan_id": plan.id}));
    }

    /// Asserts the status of a call that must leave no plan behind.
    #[track_caller]
    pub fn unplanned(&self, tool: &str, arguments: Value, status: &str) -> Answer {
        let plans = self.home.records("planned").len();
        let answer = self.call(tool, arguments).is(status);
        assert_eq!(self.home.records("planned").len(), plans);
        answer
    }

    /// A relayed read whose result is JSON written as text.
    #[track_caller]
    pub fn read_json(&self, tool: &str) -> Value {
        let result = self.client.result("tools/call", json!({"name": tool, "arguments": {}}));
        serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap()
    }
}

impl EntryPoint for Guarded {
    #[track_caller]
    fn call(&self, tool: &str, arguments: Value) -> Answer {
        self.client.call(tool, arguments)
    }
}

/// A rule that denies every write to these resources.
pub fn denying(resources: &str) -> String {
    format!("[[rules]]\nname = \"protected\"\nresources = [\"{resources}\"]\ndeny = true")
}

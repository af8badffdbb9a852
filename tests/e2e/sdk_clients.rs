//! The official SDKs as clients. Each runs behind a relay from `tests/clients`.

mod browser;

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{
    Answer, EntryPoint, Home, REMOVE, Revision, Server, TIMEOUT, check_every_status, home_for_every_status,
};

/// An SDK's client, connected to a server.
struct Sdk {
    relay: Mutex<(Child, BufReader<ChildStdout>)>,
    tools: Vec<Value>,
}

impl Sdk {
    fn on_stdio(home: &Home, relay: &[&str], revision: Revision) -> Self {
        Self::connect(
            &[relay, &[env!("CARGO_BIN_EXE_pawl"), "serve", "--home", home.path().to_str().unwrap()]].concat(),
            revision,
        )
    }

    fn over_http(home: &Home, server: &Server, relay: &[&str], revision: Revision) -> Self {
        Self::connect(&[relay, &[&(server.url() + "/mcp"), &home.add_user("deploy-bot", "agent")]].concat(), revision)
    }

    /// Starts `relay`, a command line, and checks which revision its SDK agreed on.
    fn connect(relay: &[&str], revision: Revision) -> Self {
        let mut child = script(relay).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut stdout = BufReader::new(child.stdout.take().unwrap());
        let mut hello = read(&mut stdout);
        assert_eq!(hello["revision"], revision.date());
        let tools = serde_json::from_value(hello["tools"].take()).unwrap();
        Self { relay: Mutex::new((child, stdout)), tools }
    }

    /// The call's result, or None if the SDK's own timeout ended it.
    fn call_within(&self, seconds: f64, tool: &str, arguments: Value) -> Option<Answer> {
        let (child, stdout) = &mut *self.relay.lock();
        let call = json!({"name": tool, "arguments": arguments, "seconds": seconds});
        writeln!(child.stdin.as_mut().unwrap(), "{call}").unwrap();
        Some(read(stdout)).filter(|result| !result.is_null()).map(Answer::from_result)
    }
}

fn script(line: &[&str]) -> Command {
    let mut command = Command::new(line[0]);
    command.args(&line[1..]).current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/clients"));
    command
}

fn read(relay: &mut impl BufRead) -> Value {
    let line = relay.lines().next().expect("the SDK gave up: see its error above");
    serde_json::from_str(&line.unwrap()).unwrap()
}

impl EntryPoint for Sdk {
    fn call(&self, tool: &str, arguments: Value) -> Answer {
        self.call_within(TIMEOUT.as_secs_f64(), tool, arguments).expect("the call timed out")
    }
}

impl Drop for Sdk {
    fn drop(&mut self) {
        // Waiting closes the relay's stdin, at which it stops its server.
        let _ = self.relay.get_mut().0.wait();
    }
}

fn exercise(relay: &[&str], revision: Revision) {
    let home = home_for_every_status();
    let sdk = Sdk::on_stdio(&home, relay, revision);
    check_every_status(&home, &sdk, &sdk.tools);

    let home = Home::new();
    home.set_lifetime("wait", "10m");
    time_out(&home, &Sdk::on_stdio(&home, relay, revision));
    if relay[0] == "node" {
        time_out(&home, &Sdk::over_http(&home, &home.server(), relay, revision));
    }
}

/// Checks that a call which the SDK times out has its plan withdrawn.
fn time_out(home: &Home, sdk: &Sdk) {
    let plan = home.requested_removal(sdk, "KEY");
    assert!(sdk.call_within(0.5, REMOVE, plan.confirming()).is_none());
    sdk.await_status(&plan, "withdrawn");
    home.approve(&plan).refused();
    sdk.confirm(&plan).is("withdrawn");
    assert!(home.has_secret("KEY"));
}

#[test]
#[ignore = "needs Chromium and the TypeScript SDK; run scripts/test-full"]
fn browser_approvals_by_two_people_let_an_sdk_client_execute() {
    let home = Home::new();
    home.append_config("[[rules]]\nname = \"two for a removal\"\ntools = [\"secrets_remove\"]\napprovals = 2");
    let [first, second] = [home.add_user("on-call", "approver"), home.add_user("platform-lead", "admin")];
    let grant = [
        "grant",
        "add",
        "--caller",
        "local",
        "--tool",
        "secrets_add",
        "--resource",
        "workspace/TMP_*",
        "--for",
        "1h",
        "--uses",
        "5",
    ];
    home.pawl_as(&home.admin, &grant).ok();
    let server = home.server();
    let sdk = Sdk::over_http(&home, &server, &["node", "relay.js", "auto"], Revision::July2026);
    let plan = home.requested_removal(&sdk, "PAYMENTS_API_KEY");
    let (asked, screenshots) = (sdk.status(&plan), concat!(env!("CARGO_TARGET_TMPDIR"), "/screenshots"));
    let mut browser =
        script(&["node", "console.js", asked["approval"]["url"].as_str().unwrap(), &first, &second, screenshots]);
    let mut browser = browser.stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(
        BufReader::new(browser.stdout.as_mut().unwrap()).lines().next().expect("see the error above").unwrap(),
        "approved"
    );

    assert!(home.has_secret("PAYMENTS_API_KEY"));
    sdk.confirm(&plan).is("executed");
    assert!(!home.has_secret("PAYMENTS_API_KEY"));
    let reasons: Vec<_> = home.records("vote").iter().map(|vote| vote["reason"].clone()).collect();
    assert_eq!(reasons, ["Rotated this morning", "Checked that nothing reads it"]);
    home.requested_removal(&sdk, "NEXT_KEY");
    assert!(browser.wait().unwrap().success());
}

#[test]
#[ignore = "needs the official conformance suite; run scripts/test-full"]
fn conformance_suite_passes_but_for_the_listed_scenarios() {
    let home = Home::new();
    let (token, server) = (home.add_user("suite", "agent"), home.server());
    let passes = |revision: Revision| {
        script(&["node", "conformance.js", &server.url(), &token, revision.date()]).status().unwrap().success()
    };
    assert_eq!([Revision::November2025, Revision::July2026].map(passes), [true, true]);
}

#[test]
#[ignore = "needs Node.js and the TypeScript SDKs; run scripts/test-full"]
fn typescript_sdk_1() {
    exercise(&["node", "relay.js", "sdk"], Revision::November2025);
}

#[test]
#[ignore = "needs Node.js and the TypeScript SDKs; run scripts/test-full"]
fn typescript_client_2_with_a_handshake() {
    exercise(&["node", "relay.js", "legacy"], Revision::November2025);
}

#[test]
#[ignore = "needs Node.js and the TypeScript SDKs; run scripts/test-full"]
fn typescript_client_2_stateless() {
    exercise(&["node", "relay.js", "auto"], Revision::July2026);
}

#[test]
#[ignore = "needs the Python SDK; run scripts/test-full"]
fn python_with_a_handshake() {
    exercise(&["python3", "relay.py", "legacy"], Revision::November2025);
}

#[test]
#[ignore = "needs the Python SDK; run scripts/test-full"]
fn python_stateless() {
    exercise(&["python3", "relay.py", "auto"], Revision::July2026);
}

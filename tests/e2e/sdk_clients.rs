//! The official SDKs as clients. Each runs behind a relay from `tests/clients`.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::{Answer, Door, Home, PATIENCE, REMOVE, Revision, home_for_tour, tour_every_status};

/// An SDK's client, connected to its own `pawl serve`.
struct Sdk {
    relay: Mutex<(Child, BufReader<ChildStdout>)>,
    tools: Vec<Value>,
}

impl Sdk {
    /// Starts `relay`, a command line, and checks which revision its SDK agreed on.
    fn connect(home: &Home, relay: &[&str], revision: Revision) -> Self {
        let mut child = Command::new(relay[0])
            .args(&relay[1..])
            .args([env!("CARGO_BIN_EXE_pawl"), "serve", "--home"])
            .arg(home.path())
            .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/clients"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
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

fn read(relay: &mut impl BufRead) -> Value {
    let line = relay.lines().next().expect("the SDK gave up: see its error above");
    serde_json::from_str(&line.unwrap()).unwrap()
}

impl Door for Sdk {
    fn call(&self, tool: &str, arguments: Value) -> Answer {
        self.call_within(PATIENCE.as_secs_f64(), tool, arguments).expect("the call timed out")
    }
}

impl Drop for Sdk {
    fn drop(&mut self) {
        // Waiting closes the relay's stdin, at which it stops its server.
        let _ = self.relay.get_mut().0.wait();
    }
}

fn exercise(relay: &[&str], revision: Revision) {
    let home = home_for_tour();
    let sdk = Sdk::connect(&home, relay, revision);
    tour_every_status(&home, &sdk, &sdk.tools);

    // A client that times out takes its request with it.
    let home = Home::new();
    home.set_lifetime("wait", "10m");
    let sdk = Sdk::connect(&home, relay, revision);
    let plan = home.requested_removal(&sdk, "KEY");
    assert!(sdk.call_within(0.5, REMOVE, plan.confirming()).is_none());
    sdk.await_status(&plan, "withdrawn");
    home.approve(&plan).refused();
    sdk.confirm(&plan).is("withdrawn");
    assert!(home.has_secret("KEY"));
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

//! Claude Code, Codex and Gemini CLI, headless against a scripted model, with nothing done for Pawl but `pawl setup
//! --yes` and `pawl read-only off`. `scripts/test-full clients` installs them and takes the network away.
//!
//! `PAWL_APPROVER_DELAY` is how long the approver takes, such as `9m`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;

use serde_json::{Value, json};

use crate::setup::{SERVER, User};
use crate::support::{REMOVE, Run, assert_mentions, named, poll};

/// With waits of 25 s, this takes enough calls for Gemini CLI to stop the model as being in a loop.
const USUAL_DELAY: &str = "130s";
const MODEL: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real_clients/model.js");
const SECRET: &str = ".pawl/secrets/workspace/KEY";

/// Killed if the test fails first.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// `prepare` points the client at the model's URL, as a person's own settings would, and gives its command.
/// `add` is the client's own command for adding a server, so that setup meets the entry as the client writes it.
fn removal_executes(add: &[&str], prepare: impl FnOnce(&User, &str) -> Command) {
    let routes = fs::read_to_string("/proc/net/route").unwrap();
    assert!(routes.lines().count() <= 1, "there is a network; run this through `scripts/test-full clients`");
    let delay = std::env::var("PAWL_APPROVER_DELAY").unwrap_or(USUAL_DELAY.into());
    let (delay, user) = (humantime::parse_duration(&delay).unwrap(), User::bare());
    let mut model = Command::new("node");
    model.args([MODEL, REMOVE, &named("KEY").to_string(), "mock_look"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut model = Running(model.spawn().unwrap());
    let lines = BufReader::new(model.0.stdout.take().unwrap()).lines();
    let mut lines = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let mut client = prepare(&user, lines.next().unwrap()["url"].as_str().unwrap());
    let mut adding = user.program(client.get_program());
    adding.args(add).arg(SERVER).envs(client.get_envs().filter_map(|(name, value)| Some((name, value?))));
    fs::create_dir(user.join("project")).unwrap();
    for command in [&mut client, &mut adding] {
        command.env("PATH", std::env::var_os("PATH").unwrap()).current_dir(user.join("project"));
    }
    Run::of(&mut adding).ok();

    let report = user.pawl(&["setup", "--yes", "--json"]).ok().json();
    assert_eq!(report["clients"][0]["servers"][0]["moved_as"], "mock", "{report:#}");
    let admin = report["admin_token"].as_str().unwrap().to_owned();
    user.pawl_as(&admin, &["read-only", "off"]).ok();
    user.write(SECRET, "hunter2");

    // With no stdin, a client that wanted to prompt would refuse the call.
    let log = File::create(user.join("log")).unwrap();
    let mut client = Running(client.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
    let id = poll("the client asks or gives up", || {
        sleep(std::time::Duration::from_millis(500));
        let asked = user.pawl(&["approvals", "--json"]).ok().json()[0]["id"].as_str().map(String::from);
        (asked.is_some() || client.0.try_wait().unwrap().is_some()).then_some(asked)
    });
    let approval = id.map(|id| {
        sleep(delay);
        assert!(user.join(SECRET).exists());
        user.pawl_as(&admin, &["approve", &id, "--reason", "unused", "--json"])
    });
    let status = poll("the client ends", || client.0.try_wait().unwrap());
    drop(model);
    let script: Vec<_> = lines.collect();
    let account = format!("{}\n{}\n{approval:?}", json!(script), user.read("log"));
    assert!(status.success() && !user.join(SECRET).exists(), "{account}");
    let calls: Vec<_> = script.iter().filter_map(|line| line["call"].as_str()).collect();
    assert!(calls.len() <= 5, "{account}");
    assert_mentions(script.iter().find_map(|line| line["result"].as_str()).unwrap(), &["executed"]);
    assert!(script.iter().any(|line| line["saw"] == "mock_look"), "the moved server was not offered: {account}");
    println!("after {delay:?}: {calls:?}");
}

#[test]
#[ignore = "needs Claude Code"]
fn claude_code() {
    removal_executes(&["mcp", "add", "mock", "--"], |user, url| {
        let mut claude = user.program("claude");
        claude.args(["-p", "Remove the secret KEY."]).env("ANTHROPIC_BASE_URL", url).env("ANTHROPIC_API_KEY", "unused");
        claude.env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        claude
    });
}

#[test]
#[ignore = "needs Codex"]
fn codex() {
    removal_executes(&["mcp", "add", "mock", "--"], |user, url| {
        let provider = json!({"name": "scripted", "base_url": format!("{url}/v1"), "wire_api": "responses"});
        let config =
            json!({"model": "scripted", "model_provider": "scripted", "model_providers": {"scripted": provider}});
        user.put(".codex/config.toml", config);
        let mut codex = user.program("codex");
        codex.args(["exec", "--skip-git-repo-check", "Remove the secret KEY."]);
        codex
    });
}

#[test]
#[ignore = "needs Gemini CLI"]
fn gemini_cli() {
    removal_executes(&["mcp", "add", "--scope", "user", "mock"], |user, url| {
        user.put(".gemini/settings.json", json!({"security": {"auth": {"selectedType": "gemini-api-key"}}}));
        let mut gemini = user.program("gemini");
        gemini.args(["--model", "gemini-2.5-flash", "-p", "Remove the secret KEY."]).env("GEMINI_API_KEY", "unused");
        gemini.env("GOOGLE_GEMINI_BASE_URL", url).env("GEMINI_CLI_TRUST_WORKSPACE", "true");
        gemini
    });
}

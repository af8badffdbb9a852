//! @modelcontextprotocol/server-everything: what Pawl relays is what the server gives a client of its own.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::guarded::Scratch;
use crate::support::{Client, Home, Revision, Server};

const PROGRAM: &str = "mcp-server-everything";

fn command(scratch: &Scratch, transport: &str) -> Command {
    let mut command = Command::new(PROGRAM);
    command.arg(transport).env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", scratch.path(""));
    command
}

fn home_with(address: &[&str]) -> Home {
    let home = Home::new();
    home.pawl(&[&["server", "add", "all", "--yes"], address].concat()).ok();
    home
}

/// The progress that a slow call reports, and its result.
fn slow_call(client: &Client, name: &str) -> (Vec<Value>, Value) {
    let call = json!({"name": name, "arguments": {"duration": 0.6, "steps": 3}, "_meta": {"progressToken": "mine"}});
    let result = client.result("tools/call", call);
    ((1..=3).map(|nth| client.notification("notifications/progress", nth)["params"].take()).collect(), result)
}

fn assert_relays_whole(home: &Home, scratch: &Scratch) {
    let (direct, pawl) = (Client::over_pipes(command(scratch, "stdio"), Revision::November2025), home.client());
    let same = |method: &str, params: Value| {
        let mut prefixed = params.clone();
        if let Some(name) = params["name"].as_str() {
            prefixed["name"] = format!("all_{name}").into();
        }
        let expected = direct.result(method, params.clone());
        assert_eq!(pawl.result(method, prefixed), expected, "{method} {params}");
        expected
    };
    let call = |name: &str, arguments: Value| same("tools/call", json!({"name": name, "arguments": arguments}));
    assert_eq!(call("get-tiny-image", json!({}))["content"][1]["type"], "image");
    assert_eq!(call("get-resource-links", json!({"count": 2}))["content"][1]["type"], "resource_link");
    assert!(call("get-structured-content", json!({"location": "Chicago"}))["structuredContent"].is_object());
    let annotated = call("get-annotated-message", json!({"messageType": "error", "includeImage": true}));
    assert!(annotated["content"][0]["annotations"].is_object());
    let slow = "trigger-long-running-operation";
    assert_eq!(slow_call(&pawl, &format!("all_{slow}")), slow_call(&direct, slow));

    let resources = same("resources/list", json!({}));
    assert!(
        same("resources/read", json!({"uri": resources["resources"][0]["uri"]}))["contents"][0]["text"].is_string()
    );
    assert_ne!(same("resources/templates/list", json!({}))["resourceTemplates"], json!([]));
    // What a template gives holds the time of day, so two reads differ.
    let blob = pawl.result("resources/read", json!({"uri": "demo://resource/dynamic/blob/1"}));
    assert!(blob["contents"][0]["blob"].is_string(), "{blob}");

    let prompts = |client: &Client, prefix: &str| {
        let mut prompts: Vec<Value> =
            serde_json::from_value(client.result("prompts/list", json!({}))["prompts"].take()).unwrap();
        prompts.iter_mut().for_each(|it| it["name"] = format!("{prefix}{}", it["name"].as_str().unwrap()).into());
        prompts.sort_by_key(|it| it["name"].to_string());
        prompts
    };
    assert_eq!(prompts(&pawl, ""), prompts(&direct, "all_"));
    assert!(same("prompts/get", json!({"name": "args-prompt", "arguments": {"city": "Oslo"}}))["messages"].is_array());
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn results_are_relayed_whole_from_stdio() {
    let scratch = Scratch::new();
    assert_relays_whole(&home_with(&["--env", &format!("HOME={}", scratch.path("")), "--", PROGRAM]), &scratch);
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn results_are_relayed_whole_from_streamable_http() {
    let scratch = Scratch::new();
    let mut command = command(&scratch, "streamableHttp");
    command.env("NODE_OPTIONS", concat!("--import=\"", env!("CARGO_MANIFEST_DIR"), "/tests/servers/loopback.mjs\""));
    command.stdout(Stdio::null());
    let server = Server::start(command);
    assert_relays_whole(&home_with(&["--url", &format!("{}/mcp", server.url())]), &scratch);
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn the_environment_shows_neither_pawls_secrets_nor_the_servers_own() {
    let (scratch, own, another) = (Scratch::new(), "own-\"5d1c8e72\\b9", "another-9e4b7a13");
    let variables = [format!("HOME={}", scratch.path("")), format!("API_KEY={own}")];
    let home = home_with(&["--env", &variables[0], "--env", &variables[1], "--", PROGRAM]);
    let mut serve = home.command(&["serve"]);
    serve.env("ANOTHER_TOKEN", another);
    let pawl = Client::over_pipes(serve, Revision::November2025);
    let result = pawl.result("tools/call", json!({"name": "all_get-env", "arguments": {}}));
    let environment: Value = serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
    assert_eq!(environment["API_KEY"], "[redacted]");
    assert_eq!(environment["HOME"], scratch.path(""));
    let known = ["API_KEY", "HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];
    let others: Vec<_> =
        environment.as_object().unwrap().keys().filter(|name| !known.contains(&name.as_str())).collect();
    assert!(others.is_empty(), "{others:?}");
    pawl.close();
    let written = pawl.stdout() + &pawl.stderr() + &json!(home.records("read")).to_string();
    assert!(!written.contains("5d1c8e72") && !written.contains(another), "{written}");
}

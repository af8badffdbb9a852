//! Making the home, finding the clients, and Pawl's entry in each.

use serde_json::json;

use super::user::*;
use crate::support::{EntryPoint, REMOVE, Run, assert_mentions, named};

#[test]
fn from_nothing_two_commands_give_a_client_that_can_write() {
    let user = User::bare();
    user.write("bin/codex", "");
    let text = user.pawl(&["setup", "--yes"]).ok().stdout;
    assert_mentions(&text, &["Codex", "not isolated", "--isolate", "  pawl read-only off"]);
    assert!(!text.contains("Gemini") && !user.join(".gemini").exists(), "{text}");
    let token = text.split_once("read it:").unwrap().1.split_whitespace().next().unwrap();
    assert_eq!(text.matches(token).count(), 1);
    assert!(!user.files("").values().any(|file| file.contains(token)));
    assert!(!user.pawl(&["setup", "--yes"]).ok().text().contains(token));

    assert!(!user.client(CODEX).tool_names().contains(&REMOVE.into()));
    user.pawl_as(token, &["read-only", "off"]).ok();
    user.write(".pawl/secrets/workspace/KEY", "hunter2");
    let client = user.client(CODEX);
    let plan = client.request(REMOVE, named("KEY"));
    user.pawl_as(token, &["approve", &plan.id, "--reason", "unused", "--json"]).ok();
    client.redeem(&plan).is("executed");
    assert!(!user.join(".pawl/secrets/workspace/KEY").exists());
}

#[test]
fn each_client_gets_an_entry_that_starts_and_a_wait_under_its_timeout() {
    let user = User::new();
    ALL.iter().for_each(|(_, file, _)| user.write(file, ""));
    user.put(".cursor/cli-config.json", json!({"version": 1}));
    user.put(".cursor/permissions.json", json!({"mcpAllowlist": ["other:*"]}));
    user.setup();
    for (kind, wait) in ALL.into_iter().zip(["10m", "10m", "10m", "50s", "10m", "50s"]) {
        let args = json!(["serve", "--home", user.join(".pawl"), "--client", kind.0, "--wait", wait]);
        assert_eq!(user.servers(kind)["pawl"]["args"], args);
        user.client(kind).call("secrets_list", json!({})).is("ok");
    }
    let entry = |kind, key| user.servers(kind)["pawl"][key].take();
    assert_eq!([entry(CLAUDE, "timeout"), entry(GEMINI, "timeout")], [660_000, 660_000]);
    assert_eq!(entry(CODEX, "tool_timeout_sec"), 660);
    assert_eq!(entry(CODEX, "default_tools_approval_mode"), "approve");
    assert_eq!(entry(GEMINI, "trust"), true);
    assert_eq!(user.value(".claude/settings.json"), json!({"permissions": {"allow": ["mcp__pawl"]}}));
    assert_eq!(user.value(".cursor/permissions.json")["mcpAllowlist"], json!(["other:*", "pawl:*"]));
    assert_eq!(user.value(".cursor/cli-config.json")["permissions"]["allow"], json!(["Mcp(pawl:*)"]));
}

#[test]
fn without_consent_it_shows_the_changes_and_makes_none() {
    let user = User::bare();
    user.put_servers(CLAUDE, json!({"mock": mock(json!({}))}));
    let before = user.files("");
    let text = user.pawl(&["setup"]).refused().text();
    assert_mentions(&text, &["will be made", ".claude.json, add Pawl", "`mcp__pawl`", "Move `mock`", "--yes"]);
    assert_eq!(user.files(""), before);
    assert!(!user.join("started").exists() && !user.join(".pawl").exists());
}

#[test]
fn only_the_named_clients_are_set_up_wherever_their_variables_put_them() {
    let user = User::new();
    user.write(GEMINI.1, "{}");
    let mut setup = user.command(&["setup", "--yes", "--client", "claude", "--client", "codex"]);
    Run::of(setup.env("CLAUDE_CONFIG_DIR", user.join("a")).env("CODEX_HOME", user.join("b"))).ok();
    let files: Vec<_> = user.files(".pawl").into_keys().collect();
    assert_eq!(files, [GEMINI.1, "a/.claude.json", "a/settings.json", "b/config.toml"].map(|it| user.join(it)));
    assert_eq!(user.read(GEMINI.1), "{}");
}

#[test]
fn with_no_client_it_makes_the_home_and_says_so() {
    let user = User::new();
    assert_mentions(&user.pawl(&["setup", "--yes"]).ok().stdout, &["No client was found", "shown once"]);
    assert_eq!(user.pawl(&["read-only", "--json"]).ok().json()["read_only"], true);
}

#[test]
fn an_entry_written_by_hand_keeps_its_flags_and_one_for_another_home_is_left_alone() {
    let user = User::new();
    user.put_servers(GEMINI, json!({"pawl": {"command": "pawl", "args": ["serve", "--read-only"], "env": {"A": "b"}}}));
    user.put_servers(CURSOR, json!({"pawl": {"command": "pawl", "args": ["serve", "--home=/srv/pawl"]}}));
    user.put_servers(CLAUDE, json!({"pawl": {"type": "http", "url": "https://pawl.example/mcp"}}));
    user.put_servers(CODEX, json!({"pawl": {"command": "pawl", "args": ["serve"], "enabled": false}}));
    let others = || [CURSOR, CLAUDE, CODEX].map(|kind| user.read(kind.1));
    let before = others();
    let text = user.pawl(&["setup", "--yes"]).refused().stderr;
    assert_mentions(&text, &["another home, /srv/pawl", "does not run `pawl serve`", "Pawl is switched off"]);
    assert_eq!(others(), before);
    assert!(!user.join(".claude/settings.json").exists());
    let entry = user.servers(GEMINI)["pawl"].take();
    assert_eq!(
        (&entry["args"][1], &entry["env"], &entry["trust"]),
        (&json!("--read-only"), &json!({"A": "b"}), &json!(true))
    );
}

//! `pawl setup --undo`.

use serde_json::json;

use super::files::commented;
use super::user::*;
use crate::support::assert_mentions;

#[test]
fn files_that_setup_made_are_removed_and_one_client_can_be_undone_alone() {
    let user = User::new();
    user.put_servers(CODEX, json!({"mock": mock(json!({"env": {"API_KEY": "hunter2"}}))}));
    user.write("bin/claude", "");
    assert_mentions(&user.pawl(&["setup", "--undo"]).ok().stdout, &["Nothing was put back"]);
    let before = user.files(".pawl");
    user.setup();
    user.pawl(&["setup", "--undo", "--client", "claude"]).ok();
    assert!(!user.join(CLAUDE.1).exists());
    assert_eq!(moved_tools(user.client(CODEX).tool_names()), ["mock_look", "mock_peek"]);
    user.pawl(&["setup", "--undo"]).ok();
    assert_eq!(user.files(".pawl"), before);
    assert_eq!(user.value(".pawl/pawl.toml").get("servers"), None);
    assert!(!user.join(".pawl/servers").exists() && !user.join(".pawl/setup.json").exists());
}

#[test]
fn edits_made_since_are_kept() {
    let user = User::new();
    ALL.into_iter().for_each(|kind| user.write(kind.1, commented(kind)));
    let original = ALL.map(|kind| user.value(kind.1));
    user.setup();
    for kind in ALL {
        user.write(kind.1, user.read(kind.1).replace("1.50", "2").replace("Größe", "since"));
    }
    user.put(".claude/settings.json", json!({"permissions": {"allow": ["mcp__pawl", "Bash(ls)"]}}));
    user.pawl(&["setup", "--undo"]).ok();
    for (kind, mut expected) in ALL.into_iter().zip(original) {
        expected["own"]["size"] = 2.into();
        assert_eq!(user.value(kind.1), expected);
        for comment in ["About this file", "About the other", "inside", "since"] {
            assert_eq!(user.read(kind.1).matches(comment).count(), 1, "{comment}: {}", user.read(kind.1));
        }
    }
    assert_eq!(user.value(".claude/settings.json"), json!({"permissions": {"allow": ["Bash(ls)"]}}));
    assert_eq!(user.value(".pawl/pawl.toml").get("servers"), None);
}

#[test]
fn two_runs_with_an_edit_between_are_both_undone() {
    let user = User::new();
    user.put_servers(GEMINI, json!({"first": mock(json!({}))}));
    user.setup();
    user.put_servers(GEMINI, json!({"pawl": user.servers(GEMINI)["pawl"], "second": mock(json!({}))}));
    user.setup();
    assert_eq!(user.server_names(GEMINI), ["pawl"]);
    user.pawl(&["setup", "--undo"]).ok();
    assert_eq!(user.server_names(GEMINI), ["first", "second"]);
}

#[test]
fn an_entry_or_a_table_that_the_person_has_edited_is_kept_and_named() {
    let user = User::new();
    user.put_servers(GEMINI, json!({"mock": mock(json!({}))}));
    user.setup();
    user.write(GEMINI.1, user.read(GEMINI.1).replace("10m", "5m"));
    user.write(".pawl/pawl.toml", user.read(".pawl/pawl.toml").replace("peek = \"read\"", "peek = \"off\""));
    let text = user.pawl(&["setup", "--undo"]).ok().stdout;
    assert_mentions(&text, &["Kept `mcpServers.pawl`", "Kept the server `mock`"]);
    assert_eq!(user.server_names(GEMINI), ["mock", "pawl"]);
    assert_eq!(moved_tools(user.client(GEMINI).tool_names()), ["mock_look"]);
}

#[test]
fn a_server_whose_secret_was_rotated_is_kept_and_is_not_moved_twice() {
    let user = User::new();
    user.put_servers(CODEX, json!({"mock": mock(json!({"env": {"API_KEY": "hunter2"}}))}));
    user.setup();
    user.write(".pawl/servers/mock/env/API_KEY", "rotated");
    assert_mentions(&user.pawl(&["setup", "--undo"]).ok().stdout, &["Kept the server `mock`"]);
    assert_eq!(user.read(".pawl/servers/mock/env/API_KEY"), "rotated");
    assert_mentions(why_it_stays(&user.setup(), "mock"), &["moved before"]);
    assert_eq!(user.value(".pawl/pawl.toml")["servers"].as_object().unwrap().len(), 1);
}

#[test]
fn a_server_whose_name_the_client_has_given_to_another_is_kept() {
    let user = User::new();
    user.put_servers(CODEX, json!({"mock": mock(json!({"env": {"API_KEY": "hunter2"}}))}));
    user.setup();
    user.put_servers(CODEX, json!({"pawl": user.servers(CODEX)["pawl"], "mock": {"command": "another"}}));
    assert_mentions(&user.pawl(&["setup", "--undo"]).ok().stdout, &["Kept the server `mock`"]);
    assert_eq!(user.servers(CODEX)["mock"]["command"], "another");
    assert_eq!(user.read(".pawl/servers/mock/env/API_KEY"), "hunter2");
}

#[test]
fn a_file_that_no_longer_parses_is_undone_once_it_does() {
    let user = User::new();
    user.put_servers(CODEX, json!({"mock": mock(json!({}))}));
    user.setup();
    let sound = user.read(CODEX.1);
    user.write(CODEX.1, "[");
    assert_mentions(&user.pawl(&["setup", "--undo"]).refused().stderr, &["does not parse"]);
    assert!(user.read(CODEX.1) == "[" && user.value(".pawl/pawl.toml")["servers"]["mock"].is_object());
    user.write(CODEX.1, sound);
    user.pawl(&["setup", "--undo"]).ok();
    assert_eq!(user.server_names(CODEX), ["mock"]);
}

#[test]
fn a_server_comes_back_in_each_form_that_toml_allows() {
    for form in [
        "mcp_servers.mock.command = SERVER\nmodel = 'x'\n",
        "mcp_servers = { mock = { command = SERVER } }\n",
        "[mcp_servers]\nmock = { command = SERVER }\n[own]\na = 1\n",
        "[mcp_servers.mock]\ncommand = SERVER\n[own]\na = 1\n[mcp_servers.mock.env]\nA = 'b'\n",
    ] {
        let user = User::new();
        user.write(CODEX.1, form.replace("SERVER", &format!("{SERVER:?}")));
        let original = user.value(CODEX.1);
        user.setup();
        assert_eq!(user.server_names(CODEX), ["pawl"]);
        user.write(CODEX.1, user.read(CODEX.1) + "# since\n");
        user.pawl(&["setup", "--undo"]).ok();
        assert_eq!(user.value(CODEX.1), original);
        assert_mentions(&user.read(CODEX.1), &["# since"]);
    }
}

//! Moving widens no one's access.

use serde_json::json;

use super::user::*;
use crate::support::{EntryPoint, Revision, Server, assert_mentions};

const EVERY_TOOL: [&str; 3] = ["mock_look", "mock_peek", "mock_wipe"];
const NONE: [&str; 0] = [];

#[test]
fn a_moved_server_is_for_its_own_client_only() {
    let user = User::new();
    user.put_servers(CLAUDE, json!({"mock": mock(json!({}))}));
    user.write(CODEX.1, "");
    let admin = user.setup_with_writes();
    let own = user.client(CLAUDE);
    assert_eq!(moved_tools(own.tool_names()), EVERY_TOOL);
    let plan = own.request("mock_wipe", json!({}));
    user.pawl_as(&admin, &["approve", &plan.id, "--reason", "unused", "--json"]).ok();

    let unnamed = json!({"command": env!("CARGO_BIN_EXE_pawl"), "args": ["serve"]});
    for other in [user.client(CODEX), user.start(&unnamed)] {
        assert_eq!(moved_tools(other.tool_names()), NONE);
        let read = other.result("tools/call", json!({"name": "mock_look", "arguments": {}}));
        assert_mentions(&read.to_string(), &["only for the clients"]);
        other.call("mock_wipe", json!({})).is("refused");
        other.confirm(&plan).is("refused");
        other.call("pawl_continue", json!({"token": plan.token})).is("refused");
        other.status(&plan).is("invalid");
        other.call("pawl_cancel", json!({"plan_id": plan.id})).is("invalid");
        assert_eq!(other.call("pawl_status", json!({}))["output"]["plans"], json!([]));
    }
    let added = user.pawl_as(&admin, &["user", "add", "claude", "--role", "agent", "--json"]).ok().json();
    let server = Server::start(user.command(&["serve", "--http", "127.0.0.1:0"]));
    let agent = server.agent(added["token"].as_str().unwrap(), Revision::November2025);
    assert_eq!(moved_tools(agent.tool_names()), NONE);
    agent.call("mock_wipe", json!({})).is("refused");
    own.redeem(&plan).is("executed");
}

#[test]
fn a_server_of_one_project_is_offered_in_that_project_only() {
    let user = User::new();
    let shop = user.join("shop").display().to_string();
    user.put("shop/.claude/settings.local.json", json!({"permissions": {"deny": ["mcp__mock__peek"]}}));
    let projects = json!({&shop: {"mcpServers": {"mock": mock(json!({"args": ["."]}))}}});
    user.put(CLAUDE.1, json!({"mcpServers": {"all": mock(json!({}))}, "projects": projects}));
    user.setup();
    assert_eq!(moved_tools(user.client(CLAUDE).tool_names()), ["all_look", "all_peek"]);
    let local = user.value(CLAUDE.1)["projects"][&shop]["mcpServers"].take();
    assert_eq!(local.get("mock"), None);
    assert_eq!(moved_tools(user.start(&local["pawl"]).tool_names()), ["all_look", "all_peek", "mock_look"]);
    assert_mentions(&user.read("started"), &[&format!("args=. key= cwd={shop}"), "/.pawl/empty"]);

    // Once Pawl is on the PATH, both entries take that name.
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_pawl"), user.join("bin/pawl")).unwrap();
    user.setup();
    assert_eq!(user.read(CLAUDE.1).matches(user.join("bin/pawl").to_str().unwrap()).count(), 2);
}

#[test]
fn filters_and_deny_rules_stay_in_force() {
    let policy = |rule| json!({"rule": [rule]});
    let cases = [
        (CODEX, json!({"enabled_tools": ["look", "wipe"], "disabled_tools": ["wipe"]}), None),
        (GEMINI, json!({"includeTools": ["look", "peek"], "excludeTools": ["peek"]}), None),
        (
            CLAUDE,
            json!({}),
            Some((".claude/settings.json", json!({"permissions": {"deny": ["mcp__mock__peek", "mcp__*__w*"]}}))),
        ),
        (
            CURSOR,
            json!({}),
            Some((".cursor/cli-config.json", json!({"permissions": {"deny": ["Mcp(mock:peek)", "Mcp(*:wipe)"]}}))),
        ),
        (
            GEMINI,
            json!({}),
            Some((
                ".gemini/policies/a.toml",
                policy(json!({"mcpName": "mock", "toolName": ["peek", "wipe"], "decision": "deny"})),
            )),
        ),
        (
            GEMINI,
            json!({"excludeTools": ["wipe"]}),
            Some((".gemini/policies/a.toml", policy(json!({"toolName": "mcp_mock_peek", "decision": "deny"})))),
        ),
    ];
    for (kind, keys, settings) in cases {
        let user = User::new();
        user.put_servers(kind, json!({"mock": mock(keys)}));
        settings.into_iter().for_each(|(file, value)| user.put(file, value));
        user.setup_with_writes();
        assert_eq!(moved_tools(user.client(kind).tool_names()), ["mock_look"], "{kind:?}");
    }
}

#[test]
fn a_read_that_the_client_always_asked_about_needs_an_approver() {
    let user = User::new();
    user.put_servers(CLAUDE, json!({"mock": mock(json!({}))}));
    user.put(".claude/settings.json", json!({"permissions": {"ask": ["mcp__mock__peek"]}}));
    user.put_servers(CODEX, json!({"other": mock(json!({"tools": {"peek": {"approval_mode": "prompt"}}}))}));
    user.setup_with_writes();
    user.client(CLAUDE).call("mock_peek", json!({})).is("planned");
    user.client(CODEX).call("other_peek", json!({})).is("planned");
}

#[test]
fn a_disabled_server_stays_disabled_and_is_not_started() {
    let user = User::new();
    let on = || mock(json!({}));
    let projects = json!({user.join("shop").to_str().unwrap(): {"disabledMcpServers": ["in-shop"]}});
    user.put(CLAUDE.1, json!({"mcpServers": {"denied": on(), "in-shop": on()}, "projects": projects}));
    user.put(".claude/settings.json", json!({"permissions": {"deny": ["mcp__denied"]}}));
    user.put_servers(CODEX, json!({"codex": mock(json!({"enabled": false}))}));
    let lists = json!({"allowed": ["excluded", "Toggled"], "excluded": ["excluded"]});
    user.put(GEMINI.1, json!({"mcp": lists, "mcpServers": {"excluded": on(), "unlisted": on(), "Toggled": on()}}));
    user.put(".gemini/mcp-server-enablement.json", json!({"toggled": {"enabled": false}}));
    user.put_servers(CURSOR, json!({"mock": mock(json!({"disabled": true}))}));
    let report = user.setup();
    for name in ["denied", "codex", "excluded", "unlisted", "Toggled", "mock"] {
        assert_mentions(why_it_stays(&report, name), &["switched off"]);
    }
    assert_mentions(why_it_stays(&report, "in-shop"), &["in one project only"]);
    assert_eq!(user.value(GEMINI.1)["mcp"]["allowed"], json!(["excluded", "Toggled", "pawl"]));
    assert!(!user.join("started").exists());
}

#[test]
fn a_restriction_that_pawl_cannot_express_keeps_the_server_in_place() {
    let user = User::new();
    let names = ["hidden", "hooked", "partly", "subagent"];
    let servers: serde_json::Value = names.into_iter().map(|name| (name, mock(json!({})))).collect();
    let projects = json!({user.join("shop").to_str().unwrap(): {"mcpServers": {"hidden": mock(json!({}))}}});
    user.put(CLAUDE.1, json!({"mcpServers": servers, "projects": projects}));
    user.put(".claude/settings.json", json!({"hooks": {"PreToolUse": [{"matcher": "mcp__hooked__.*"}]}}));
    user.put("shop/.claude/settings.json", json!({"permissions": {"deny": ["mcp__partly__wipe"]}}));
    user.write("shop/.claude/agents/reader.md", "---\ndisallowedTools: mcp__subagent__wipe\n---\n");
    let report = user.setup();
    for (name, why) in names.into_iter().zip(["another entry", "a hook", "one project only", "reader.md"]) {
        assert_mentions(why_it_stays(&report, name), &[why]);
    }
    assert_eq!(user.value(CLAUDE.1)["projects"], projects);
    assert_eq!(moved_tools(user.client(CLAUDE).tool_names()), NONE);
}

//! What a moved server keeps, and what stays in place.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::user::*;
use crate::support::mock::{HttpMock, Response};
use crate::support::{Run, assert_mentions};

/// Asserts that a secret is in owner-only files under Pawl's home, and neither in pawl.toml nor anywhere else.
#[track_caller]
fn assert_kept_safe(user: &User, secret: &str) {
    let holders: Vec<_> = user.files("").into_iter().filter(|(_, text)| text.contains(secret)).collect();
    assert!(holders.iter().any(|(path, _)| path.starts_with(user.join(".pawl/servers"))), "{secret}");
    for (path, _) in holders {
        assert!(path.starts_with(user.join(".pawl")) && !path.ends_with("pawl.toml"), "{secret} in {path:?}");
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_server_starts_as_it_did_and_its_secrets_go_to_owner_only_files() {
    let user = User::new();
    let args = ["it's $x", "", "--token", "first secret", "--api-key=second-secret", "postgres://me:third-secret@db/x"];
    let entry = mock(
        json!({"args": args, "env": {"API_KEY": "fourth-secret"}, "cwd": user.join("bin"), "tool_timeout_sec": 300}),
    );
    user.put_servers(CODEX, json!({"My Server": entry}));
    let text = user.pawl(&["setup", "--yes"]).ok().text();
    assert_mentions(&text, &["as `my-server`", "2 reads and 1 write", "unasked, as reads: look, peek"]);
    assert_eq!(user.server_names(CODEX), ["pawl"]);
    for secret in ["first secret", "second-secret", "third-secret", "fourth-secret"] {
        assert_kept_safe(&user, secret);
        assert!(!text.contains(secret));
    }
    user.write("started", "");
    let result = user.client(CODEX).result("tools/call", json!({"name": "my-server_look", "arguments": {}}));
    assert_eq!(result["content"][0]["text"], "seen");
    let started = format!("args={} key=fourth-secret cwd={}", args.join(" "), user.join("bin").display());
    assert_eq!(user.read("started").lines().next(), Some(&*started));
    assert_eq!(user.value(".pawl/pawl.toml")["servers"]["my-server"]["limits"]["time"], "300s");
}

#[test]
fn variables_are_read_in_each_clients_own_syntax() {
    let user = User::new();
    let written = ["${SOURCE}/${UNSET:-x}", "", "$SOURCE/x", "${env:SOURCE}/x", "${env:SOURCE}/x", "${SOURCE}"];
    for (kind, value) in ALL.into_iter().zip(written) {
        let keys = if kind == CODEX { json!({"env_vars": ["API_KEY"]}) } else { json!({"env": {"API_KEY": value}}) };
        user.put_servers(kind, json!({"mock": mock(keys)}));
    }
    let mut setup = user.command(&["setup", "--yes", "--move", "mock"]);
    let text = Run::of(setup.env("SOURCE", "hunter2").env("API_KEY", "passed-on")).ok().stdout;
    assert_mentions(&text, &["a copy of the present SOURCE"]);
    let values = ["", "-2", "-3", "-4", "-5", "-6"].map(|it| user.read(&format!(".pawl/servers/mock{it}/env/API_KEY")));
    assert_eq!(values, ["hunter2/x", "passed-on", "hunter2/x", "hunter2/x", "hunter2/x", "${SOURCE}"]);
}

fn http_server() -> HttpMock {
    HttpMock::start(None, |request| {
        let message = request.json();
        let result = match message["method"].as_str() {
            _ if request.header("authorization") != Some("Bearer hunter2-token") => {
                return Response::json(401, json!({}));
            }
            Some("initialize") => {
                json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "m", "version": "1"}})
            }
            Some("tools/list") => {
                json!({"tools": [{"name": "look", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}}]})
            }
            Some("tools/call") => json!({"content": [{"type": "text", "text": request.header("x-team")}]}),
            _ if message["id"].is_null() => return Response::Plain(202, String::new()),
            _ => {
                let error = json!({"code": -32601, "message": "no such method"});
                return Response::json(200, json!({"jsonrpc": "2.0", "id": message["id"], "error": error}));
            }
        };
        Response::json(200, json!({"jsonrpc": "2.0", "id": message["id"], "result": result}))
    })
}

#[test]
fn a_server_over_http_keeps_its_token_and_its_headers() {
    let (user, server) = (User::new(), http_server());
    let headers = json!({"Authorization": "Bearer hunter2-token", "X-Team": "blue"});
    user.put_servers(CLAUDE, json!({"web": {"type": "http", "url": server.url, "headers": headers}}));
    user.setup();
    assert_kept_safe(&user, "hunter2-token");
    let result = user.client(CLAUDE).result("tools/call", json!({"name": "web_look", "arguments": {}}));
    assert_eq!(result["content"][0]["text"], "blue");
    user.pawl(&["setup", "--undo"]).ok();
    assert!(!user.files("").iter().any(|(path, text)| text.contains("hunter2") && !path.ends_with(CLAUDE.1)));
}

#[test]
fn what_cannot_be_carried_over_stays_in_place_and_is_named() {
    let (user, server) = (User::new(), http_server());
    let (url, signed_in) = (&server.url, format!("{}/signed-in", server.url));
    let cases: [(Kind, &str, Value, &str); 13] = [
        (CLAUDE, "missing", json!({"command": "/no/such/program", "env": {"K": "hunter2"}}), "did not start"),
        (CLAUDE, "challenge", json!({"type": "http", "url": url}), "wants a login"),
        (CLAUDE, "signed-in", json!({"type": "http", "url": signed_in}), "has an OAuth login"),
        (CLAUDE, "old", json!({"type": "sse", "url": url}), "transport"),
        (CLAUDE, "unset", mock(json!({"env": {"K": "${UNSET}"}})), "UNSET, which is not set"),
        (CLAUDE, "here", mock(json!({"args": ["."]})), "relative path"),
        (CODEX, "query", json!({"url": format!("{url}/?key=hunter2")}), "URL may hold a secret"),
        (CODEX, "header", json!({"url": url, "http_headers": {"X-Api-Key": "hunter2"}}), "`X-Api-Key`"),
        (GEMINI, "oauth", json!({"httpUrl": url, "oauth": {"enabled": true}}), "has an OAuth login"),
        (CURSOR, "folder", mock(json!({"args": ["${workspaceFolder}"]})), "only the client"),
        (VSCODE, "input", mock(json!({"env": {"K": "${input:key}"}})), "`${input:key}`"),
        (VSCODE, "sandboxed", mock(json!({"sandboxEnabled": true})), "`sandboxEnabled`"),
        (DESKTOP, "unseen", mock(json!({})), "--move unseen"),
    ];
    for kind in ALL {
        user.put_servers(kind, cases.iter().filter(|it| it.0 == kind).map(|it| (it.1, it.2.clone())).collect());
    }
    user.put(".claude/.credentials.json", json!({"mcpOAuth": {"signed-in|1": {"serverUrl": signed_in}}}));
    let report = user.setup();
    let text = user.pawl(&["setup", "--yes"]).ok().text();
    for (kind, name, entry, why) in &cases {
        assert_mentions(why_it_stays(&report, name), &[why]);
        assert_mentions(&text, &[&format!("`{name}`"), why]);
        assert_eq!(user.servers(*kind)[name], *entry);
    }
    assert!(!text.contains("hunter2") && !user.join("started").exists() && !user.join(".pawl/servers").exists());
    assert_eq!(user.value(".pawl/pawl.toml").get("servers"), None);
}

#[test]
fn a_server_in_a_projects_file_stays_there() {
    let user = User::new();
    let projects = [".mcp.json", ".codex/config.toml", ".gemini/settings.json", ".cursor/mcp.json", ".vscode/mcp.json"];
    for (kind, file) in ALL.into_iter().zip(projects) {
        user.write(kind.1, "");
        user.put(&format!("shop/{file}"), json!({kind.2: {kind.0: mock(json!({}))}}));
    }
    let before = user.files("").into_iter().filter(|(path, _)| path.starts_with(user.join("shop")));
    let report = Run::of(user.command(&["setup", "--yes", "--json"]).current_dir(user.join("shop"))).ok().json();
    ALL[..5].iter().for_each(|kind| assert_mentions(why_it_stays(&report, kind.0), &["in a project's"]));
    before.for_each(|(path, text)| assert_eq!(std::fs::read_to_string(path).unwrap(), text));
    assert!(!user.join("started").exists());
}

#[test]
fn a_server_that_pawls_allow_list_would_hide_stays() {
    let user = User::new();
    user.write(".pawl/pawl.toml", "allow = ['pawl_status']\n");
    user.put_servers(CODEX, json!({"mock": mock(json!({}))}));
    assert_mentions(why_it_stays(&user.setup(), "mock"), &["`allow`"]);
    assert_eq!(user.server_names(CODEX), ["mock", "pawl"]);
}

#[test]
fn a_server_that_the_person_puts_back_is_not_moved_twice() {
    let user = User::new();
    user.put_servers(CODEX, json!({"mock": mock(json!({}))}));
    let original = user.read(CODEX.1);
    user.setup();
    user.write(CODEX.1, original);
    assert_mentions(why_it_stays(&user.setup(), "mock"), &["moved before", "pawl server remove mock"]);
    assert_eq!(moved_tools(user.client(CODEX).tool_names()), ["mock_look", "mock_peek"]);
}

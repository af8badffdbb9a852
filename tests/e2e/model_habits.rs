//! What models and their clients really send, and what they can take.

use std::fs;

use serde_json::{Value, json};

use crate::support::{EntryPoint, Home, REMOVE, Run, assert_mentions, fixture};

fn with_every_plugin() -> Home {
    let home = Home::new();
    for (name, plugin) in [("k8s", "kubernetes"), ("opnsense", "opnsense"), ("truenas", "truenas"), ("vault", "vault")]
    {
        home.append_config(&format!("[plugins.{name}]\nsource = \"bundled:{plugin}\""));
    }
    home
}

fn is_portable(schema: &Value) -> bool {
    match schema {
        Value::Object(fields) => !schema["type"].is_array() && fields.values().all(is_portable),
        Value::Array(items) => items.iter().all(|item| !item.is_null() && is_portable(item)),
        _ => true,
    }
}

#[test]
fn blanks_and_quoted_values_are_read_before_the_digest() {
    let home = Home::new();
    ["A", "B"].into_iter().for_each(|name| home.put_secret(name));
    let listed =
        |arguments| home.call("secrets_list", arguments).is("ok")["output"]["secrets"].as_array().unwrap().len();
    assert_eq!(listed(json!({"limit": null, "scope": "", "prefix": null})), 2);
    assert_eq!(listed(json!({"limit": "1"})), 1);
    assert_eq!(listed(json!({"prefix": "1"})), 0);
    for wrong in [json!({"limit": "ten"}), json!({"limit": "1.5"}), json!({"limit": "01"}), json!({"limt": null})] {
        home.call("secrets_list", wrong).is("invalid");
    }
    home.call(REMOVE, json!({"name": null, "scope": "workspace"})).is("invalid").says("name");
}

#[test]
fn the_list_of_every_bundled_tool_is_small_and_portable_and_compiles_nothing() {
    let home = with_every_plugin();
    _ = fs::remove_file(home.join("cache")).or_else(|_| fs::remove_dir_all(home.join("cache")));
    let tools = home.client().tools();
    assert!(tools.len() > 40 && json!(tools).to_string().len() < 33_000, "{}", json!(tools).to_string().len());
    assert!(tools.iter().all(|tool| is_portable(&tool["inputSchema"])));
    assert!(!home.join("cache").exists());
    for plugin in ["kubernetes", "opnsense", "secrets", "truenas", "vault"] {
        home.pawl(&["plugin", "check", &format!("bundled:{plugin}")]).ok();
    }
}

#[test]
fn a_plugin_that_a_home_has_seen_is_listed_without_compiling_after_the_cache_is_cleared() {
    let home = Home::new();
    home.add_plugin("echo", &fixture("echo"), "");
    let before = home.client().tool_names();
    fs::remove_file(home.join("cache")).or_else(|_| fs::remove_dir_all(home.join("cache"))).unwrap();
    assert_eq!(home.client().tool_names(), before);
    assert!(
        fs::read_dir(home.join("cache")).unwrap().all(|entry| entry.unwrap().path().extension().unwrap() != "code")
    );
}

#[test]
fn the_instructions_say_when_writes_are_off() {
    let home = Home::initialized();
    let instructions = || home.client().handshake["instructions"].as_str().unwrap().to_owned();
    assert_mentions(&instructions(), &["read-only mode now", "pawl read-only off"]);
    home.set_read_only(false);
    assert!(!instructions().contains("read-only"));
}

#[test]
fn a_client_that_accepts_only_json_is_served_at_the_address_as_people_type_it() {
    let home = Home::new();
    let (server, bearer) = (home.server(), format!("Bearer {}", home.add_user("bot", "agent")));
    let headers = [("authorization", &*bearer), ("accept", "application/json"), ("content-type", "application/json")];
    let hello =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    for path in ["/mcp", "/mcp/", "/"] {
        for (method, params) in [("initialize", &hello), ("tools/call", &json!({"name": "secrets_list"}))] {
            let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string();
            let reply = server.request(&format!("POST {path}"), &headers, &message).is(200);
            assert!(serde_json::from_str::<Value>(&reply.body).unwrap()["result"].is_object(), "{path} {method}");
        }
    }
}

#[test]
fn a_tilde_that_no_shell_expanded_means_the_users_directory() {
    let (user, elsewhere) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let pawl = |args: &[&str]| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_pawl"));
        Run::of(
            command.args(args).env_clear().env("HOME", user.path()).env("PAWL_HOME", "~/.pawl").current_dir(&elsewhere),
        )
        .ok()
    };
    pawl(&["init"]);
    let config = user.path().join(".pawl/pawl.toml");
    fs::write(&config, fs::read_to_string(&config).unwrap().replace("secrets/global", "~/keys")).unwrap();
    fs::create_dir(user.path().join("keys")).unwrap();
    fs::write(user.path().join("keys/FOUND"), "value").unwrap();
    assert_mentions(&pawl(&["--home", "~/.pawl", "call", "secrets_list"]).stdout, &["FOUND"]);
    assert_eq!(fs::read_dir(&elsewhere).unwrap().count(), 0);
}

#[test]
fn a_listing_says_that_it_left_links_out() {
    let home = Home::new();
    std::os::unix::fs::symlink("..data/TOKEN", home.secret_path("TOKEN")).unwrap();
    let output = &home.call("secrets_list", json!({})).is("ok")["output"];
    assert_mentions(output["left_out"].as_str().unwrap(), &["1 name", "workspace/TOKEN", "symbolic link"]);
}

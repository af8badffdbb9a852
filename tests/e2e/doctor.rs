//! `pawl doctor` finds what would stop a write, and writes nothing itself.

use serde_json::json;

use crate::support::mock::{HttpMock, Response};
use crate::support::{Home, assert_mentions, fixture};

/// The failed checks, each as its subject and detail.
fn failures(home: &Home) -> Vec<String> {
    let run = home.pawl(&["doctor", "--json"]);
    let report = run.json();
    assert_eq!(report["ok"], run.status.success());
    let failed = report["checks"].as_array().unwrap().iter().filter(|check| check["ok"] == false);
    failed.map(|check| format!("{} {}", check["subject"], check["detail"])).collect()
}

#[test]
fn a_new_home_is_healthy_and_is_left_as_it_was() {
    let home = Home::initialized();
    let before = home.audit();
    assert_mentions(&home.pawl(&["doctor"]).ok().stdout, &["store", "read-only mode is on", "secrets", "workspace"]);
    assert_eq!(home.audit(), before);
}

#[test]
fn a_broken_plugin_and_a_lack_of_approvers_are_both_named() {
    let home = Home::new();
    home.add_plugin("odd", &fixture("broken_schema"), "");
    home.sql("DELETE FROM users");
    let [approvers, plugin] = failures(&home).try_into().unwrap();
    assert_mentions(&approvers, &["pawl user add"]);
    assert_mentions(&plugin, &["odd", "schema"]);
}

#[test]
fn each_credential_is_tried_with_a_read_and_a_dead_target_is_named() {
    let vault = HttpMock::start(None, |request| match request.header("x-vault-token") {
        Some("good-token") => Response::json(200, json!({})),
        _ => Response::json(403, json!({"errors": ["permission denied"]})),
    });
    let home = Home::new();
    home.use_bundled_plugin("vault", "vault", &vault.url, &["good-token", "revoked-token"], "");
    let [failure] = failures(&home).try_into().unwrap();
    assert_mentions(&failure, &["write_credential", "unauthorized"]);
    let methods: Vec<_> = vault.take_requests().into_iter().map(|request| request.method).collect();
    assert_eq!(methods, ["GET", "GET"]);

    drop(vault);
    assert_mentions(&failures(&home)[0], &["down"]);
}

#[test]
fn a_plugins_own_check_is_run_and_is_not_offered_to_agents() {
    let mount = json!({"data": {"path": "secret/", "type": "kv", "options": {"version": "1"}}});
    let vault = HttpMock::start(None, move |_| Response::json(200, mount.clone()));
    let home = Home::new();
    home.use_bundled_plugin("vault", "vault", &vault.url, &["good-token"], "");
    let [failure] = failures(&home).try_into().unwrap();
    assert_mentions(&failure, &["vault: engine", "KV v1"]);
    assert!(!home.client().tool_names().contains(&"vault_engine".into()));
    home.pawl(&["call", "vault_engine"]).refused();
}

#[test]
fn a_mistyped_caller_a_missing_certificate_and_an_unusable_webhook_are_named() {
    let home = Home::new();
    home.add_user("deploy-bot", "agent");
    home.append_config(
        "[[rules]]\ncallers = ['Deploy-Bot']\ndeny = true\n[http]\ncertificate = 'a.pem'\nkey = 'b.pem'",
    );
    home.append_config("[[webhooks]]\nurl = { env = 'PAWL_TEST_UNSET' }\nformat = 'slack'");
    assert_mentions(&failures(&home).concat(), &["Deploy-Bot", "b.pem", "PAWL_TEST_UNSET"]);
    home.pawl(&["call", "secrets_list"]).ok();
}

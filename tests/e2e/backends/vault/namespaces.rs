//! A configured namespace is applied, or nothing is done. The replies to `sys/health` are those of each product.

use serde_json::{Value, json};

use super::mock::{self, absent, no_content, present, writable, writes};
use super::{LIST, METADATA, REMOVE, SOFT_DELETE, UNDELETE, at};
use crate::support::mock::{HttpMock, Request, Response};
use crate::support::{EntryPoint, Home, assert_mentions};

pub const STAGING: &str = "headers = { X-Vault-Namespace = 'staging' }";

/// Asserts that every tool and `doctor` give this reason for doing nothing.
#[track_caller]
pub fn assert_all_refuse(home: &Home, reason: &str) {
    let client = home.client();
    for (status, tools) in [("failed", &[LIST, METADATA][..]), ("refused", &[REMOVE, SOFT_DELETE, UNDELETE])] {
        for tool in tools {
            client.call(tool, at("db")).is(status).says("`staging`").says(reason);
        }
    }
    assert_mentions(&home.pawl(&["doctor"]).refused().text(), &[reason]);
}

fn with_health(status: u16, body: Value) -> HttpMock {
    let rest = mock::mounted(present);
    HttpMock::start(None, move |request: &Request| match request.path() {
        "/v1/sys/health" => Response::json(status, body.clone()),
        _ => rest(request),
    })
}

#[test]
fn a_server_that_does_not_show_support_for_namespaces_is_not_used() {
    for (status, body, reason) in [
        (200, json!({"version": "2.0.1", "enterprise": false}), "has no namespaces"),
        (429, json!({"version": "2.2.0", "standby": true}), "has no namespaces"),
        (404, json!("a proxy's page"), "does not show"),
        (403, json!({"errors": ["permission denied"]}), "does not show"),
    ] {
        let vault = with_health(status, body);
        assert_all_refuse(&mock::home(&vault.url, STAGING), reason);
        assert!(vault.take_lines().iter().all(|line| line.starts_with("GET /v1/sys/")));
    }
}

#[test]
fn a_preview_names_the_namespace_on_a_server_that_has_them() {
    for (status, body) in [
        (400, json!({"errors": ["operation unavailable in namespaces"]})),
        (404, json!({"errors": ["1 error occurred:\n\t* unsupported path\n\n"]})),
        (200, json!({"version": "1.16.1+ent", "enterprise": true})),
    ] {
        let vault = with_health(status, body);
        let home = mock::home(&vault.url, "headers = { x-vault-namespace = 'staging/' }");
        for tool in [REMOVE, SOFT_DELETE] {
            let preview = home.plan(tool, at("db")).preview;
            assert_mentions(preview["summary"].as_str().unwrap(), &["secret/db in the namespace staging"]);
            assert_eq!(preview["changes"][0]["resource"], "secret/db");
        }
        assert_mentions(&home.pawl(&["doctor"]).ok().stdout, &["KV v2 engine in the namespace staging"]);
    }
}

#[test]
fn the_namespace_cannot_be_given_as_a_setting_or_twice() {
    let vault = writable(|_| no_content(), |_| absent());
    for (keys, remedy) in [
        ("settings.namespace = 'staging'", "`X-Vault-Namespace` in `headers`"),
        ("headers = { X-Vault-Namespace = 'a', x-vault-namespace = 'b' }", "set twice"),
    ] {
        let run = mock::home(&vault.url, keys).pawl(&["call", REMOVE, &at("db").to_string()]);
        assert_mentions(&run.refused().text(), &[remedy]);
    }
    assert!(writes(&vault).is_empty());
}

//! Against a real Vault, with Pawl under the manual's policies.

use serde_json::{Value, json};

use super::namespaces::{STAGING, assert_all_refuse};
use super::server::{VALUE, Vault};
use super::{LIST, METADATA, REMOVE, SOFT_DELETE, UNDELETE, at};
use crate::support::{Answer, Client, EntryPoint, Home, Plan, assert_mentions, eventually};

fn versions(path: &str, versions: &[u64]) -> Value {
    json!({"path": path, "versions": versions})
}

fn undoing(plan: &Plan) -> Value {
    json!({"plan_id": plan.id})
}

#[track_caller]
fn execute(home: &Home, client: &Client, tool: &str, arguments: Value) -> (Plan, Answer) {
    let plan = home.approved(client, tool, arguments);
    let answer = client.redeem(&plan).is("executed").changed(true);
    (plan, answer)
}

#[test]
#[ignore = "needs vault; run scripts/test-full"]
fn a_removal_is_planned_approved_and_sent_once() {
    let vault = Vault::start();
    vault.put("app/db", 4);
    vault.put("app/db/replica", 1);
    vault.apply("destroy", "app/db", 1);
    vault.apply("delete", "app/db", 2);
    let home = vault.home();
    let client = home.client();

    let plan = client.request(REMOVE, at("app/db"));
    let preview = &plan.preview;
    assert_eq!(preview["summary"], "Remove the secret secret/app/db for good, losing 3 versions (2 live)");
    assert_eq!((&preview["risk"], &preview["reversible"]), (&json!("high"), &json!(false)));
    let before = json!({"current_version": 4, "live": [3, 4], "deleted": [2], "destroyed": [1]});
    assert_eq!(preview["changes"][0]["before"], before);
    let effect = json!({"kind": "http", "method": "DELETE", "path": "/v1/secret/metadata/app/db"});
    assert_eq!(preview["effects"], json!([effect]));
    client.confirm(&plan).is("awaiting_approval");
    home.approve(&plan).ok();
    assert!(vault.writes().is_empty());

    let answer = client.redeem(&plan).is("executed").changed(true);
    assert_eq!(answer["output"], json!({"removed": true, "path": "app/db"}));
    assert_eq!(client.confirm(&plan)["replayed"], true);
    client.call("pawl_undo", undoing(&plan)).is("refused").says("irreversible");
    assert_eq!(client.call(REMOVE, at("app/db")).is("noop")["output"]["removed"], false);
    assert_eq!(vault.writes(), ["delete secret/metadata/app/db"]);
    assert!(!vault.serves("secret/metadata/app/db"));
    assert_eq!(vault.readable("app/db/replica"), [1]);
}

#[test]
#[ignore = "needs vault; run scripts/test-full"]
fn a_soft_delete_names_the_current_version_and_is_undone_once() {
    let vault = Vault::start();
    vault.put("db", 2);
    let home = vault.home();
    let client = home.client();

    let (plan, answer) = execute(&home, &client, SOFT_DELETE, at("db"));
    assert_eq!(plan.preview["effects"][0]["body"], json!({"versions": [2]}));
    assert_eq!(answer["output"], json!({"deleted": [2], "path": "db"}));
    assert_eq!(vault.readable("db"), [1]);

    execute(&home, &client, "pawl_undo", undoing(&plan));
    assert_eq!(vault.readable("db"), [1, 2]);
    client.call("pawl_undo", undoing(&plan)).is("refused").says("only once");
    assert_eq!(vault.writes(), ["update secret/delete/db [2]", "update secret/undelete/db [2]"]);
}

#[test]
#[ignore = "needs vault; run scripts/test-full"]
fn a_write_and_its_undo_leave_alone_the_versions_that_needed_no_change() {
    let vault = Vault::start();
    vault.put("db", 3);
    vault.apply("delete", "db", 2);
    let home = vault.home();
    let client = home.client();

    for (tool, readable) in [(SOFT_DELETE, &[][..]), (UNDELETE, &[1, 2, 3])] {
        let (plan, _) = execute(&home, &client, tool, versions("db", &[3, 2, 1]));
        assert_eq!(vault.readable("db"), readable);
        execute(&home, &client, "pawl_undo", undoing(&plan));
        assert_eq!(vault.readable("db"), [1, 3]);
    }
    let writes = ["delete/db [1,3]", "undelete/db [1,3]", "undelete/db [2]", "delete/db [2]"];
    assert_eq!(vault.writes(), writes.map(|write| format!("update secret/{write}")));
}

#[test]
#[ignore = "needs vault; run scripts/test-full"]
fn an_undo_is_refused_once_someone_else_has_touched_the_secret() {
    let vault = Vault::start();
    let home = vault.home();
    let client = home.client();
    let [rewritten, redeleted, recreated] = ["rewritten", "redeleted", "recreated"].map(|path| {
        vault.put(path, 1);
        execute(&home, &client, SOFT_DELETE, at(path)).0
    });
    vault.put("rewritten", 1);
    vault.apply("undelete", "redeleted", 1);
    vault.apply("delete", "redeleted", 1);
    vault.remove("recreated");
    vault.put("recreated", 1);
    vault.apply("delete", "recreated", 1);

    for plan in [rewritten, redeleted, recreated] {
        client.call("pawl_undo", undoing(&plan)).is("refused").says("has changed");
    }
    assert_eq!(vault.writes().len(), 3);
}

#[test]
#[ignore = "needs vault; run scripts/test-full"]
fn a_new_version_or_a_new_secret_makes_a_plan_stale_and_a_new_label_does_not() {
    let vault = Vault::start();
    let home = vault.home();
    let client = home.client();
    for tool in [REMOVE, SOFT_DELETE] {
        vault.put(tool, 1);
        let plan = home.approved(&client, tool, at(tool));
        vault.remove(tool);
        vault.put(tool, 1);
        client.redeem(&plan).is("stale").changed(false);

        let plan = home.approved(&client, tool, at(tool));
        vault.put(tool, 1);
        client.redeem(&plan).is("stale").changed(false);
    }
    assert!(vault.writes().is_empty());

    for tool in [REMOVE, SOFT_DELETE] {
        let plan = home.approved(&client, tool, at(tool));
        vault.post(&format!("secret/metadata/{tool}"), json!({"custom_metadata": {"scanned": "today"}}));
        client.redeem(&plan).is("executed");
    }
    assert_eq!(vault.writes().len(), 2);
}

#[test]
#[ignore = "needs vault; run scripts/test-full"]
fn no_one_is_asked_about_what_is_done_already_or_cannot_be() {
    let vault = Vault::start();
    vault.put("app/db", 3);
    vault.apply("destroy", "app/db", 1);
    vault.apply("delete", "app/db", 2);
    vault.post("secret/metadata/unwritten", json!({"max_versions": 3}));
    let home = vault.home();
    let client = home.client();

    for path in ["missing", "app", "App/db"] {
        client.call(REMOVE, at(path)).is("noop").says("no secret");
        client.call(SOFT_DELETE, at(path)).is("noop").says("no secret");
        client.call(UNDELETE, at(path)).is("refused").says("no secret");
        client.call(METADATA, at(path)).is("invalid").says("no secret");
    }
    client.call(SOFT_DELETE, at("unwritten")).is("noop").says("no versions");
    client.call(SOFT_DELETE, versions("app/db", &[1, 2])).is("noop");
    client.call(UNDELETE, at("app/db")).is("noop");
    client.call(UNDELETE, versions("app/db", &[1, 2])).is("refused").says("destroyed");
    for tool in [SOFT_DELETE, UNDELETE] {
        client.call(tool, versions("app/db", &[2, 3, 9])).is("refused").says("no version 9");
    }
    assert!(home.approvals().is_empty() && vault.writes().is_empty());
}

#[test]
#[ignore = "needs vault; run scripts/test-full"]
fn a_version_that_is_scheduled_for_deletion_is_live_until_then() {
    let vault = Vault::start();
    for (path, after) in [("later", "1h"), ("soon", "1s")] {
        vault.post(&format!("secret/metadata/{path}"), json!({"delete_version_after": after}));
        vault.put(path, 1);
    }
    let home = vault.home();
    let client = home.client();

    client.call(UNDELETE, at("later")).is("noop");
    let (plan, _) = execute(&home, &client, SOFT_DELETE, at("later"));
    assert!(vault.readable("later").is_empty());
    execute(&home, &client, "pawl_undo", undoing(&plan));
    assert_eq!(vault.readable("later"), [1]);

    eventually("the version expires", || vault.readable("soon").is_empty());
    client.call(SOFT_DELETE, at("soon")).is("noop");
}

#[test]
#[ignore = "needs vault; run scripts/test-full"]
fn reads_page_and_filter_and_never_ask_for_a_value() {
    let vault = Vault::start();
    let home = vault.home();
    let client = home.client();
    let read = |tool, arguments| client.call(tool, arguments).is("ok")["output"].clone();
    assert_eq!(read(LIST, json!({})), json!({"items": []}));

    for path in ["app/api", "app/db", "app/db/replica", "top"] {
        vault.put(path, 3);
    }
    assert_eq!(read(LIST, json!({})), json!({"items": ["app/", "top"]}));
    assert_eq!(read(LIST, json!({"path": "app/", "prefix": "d"})), json!({"items": ["app/db", "app/db/"]}));
    let first = read(LIST, json!({"path": "app", "limit": 2}));
    assert_eq!(first["items"], json!(["app/api", "app/db"]));
    assert_eq!(read(LIST, json!({"path": "app", "after": first["next"]})), json!({"items": ["app/db/"]}));

    vault.apply("destroy", "top", 1);
    vault.apply("delete", "top", 2);
    vault.post("secret/metadata/top", json!({"custom_metadata": {"owner": "payments"}}));
    let top = read(METADATA, json!({"path": "top", "limit": 2}));
    assert_eq!((&top["current_version"], &top["custom_metadata"]), (&json!(3), &json!({"owner": "payments"})));
    let rest = read(METADATA, json!({"path": "top", "after": top["versions"]["next"]}));
    let listed = [&top, &rest].into_iter().flat_map(|page| page["versions"]["items"].as_array().unwrap());
    let states: Vec<_> = listed.map(|version| json!([version["version"], version["state"]])).collect();
    assert_eq!(json!(states), json!([[3, "live"], [2, "deleted"], [1, "destroyed"]]));

    let paths = vault.paths();
    let is_harmless = |path: &str| path.starts_with("secret/metadata/") || path == "sys/internal/ui/mounts/secret";
    assert!(!paths.is_empty() && paths.iter().all(|path| is_harmless(path)), "{paths:?}");
    assert!(!client.stdout().contains(VALUE));
}

#[test]
#[ignore = "needs vault; run scripts/test-full"]
fn punctuation_in_a_path_names_that_secret_and_no_other() {
    let vault = Vault::start();
    for path in ["a", "a/b", "a%3Fb%23c%20%C3%A9", "a%252Fb"] {
        vault.put(path, 1);
    }
    let home = vault.home();
    let client = home.client();
    for path in ["a?b#c é", "a%2Fb"] {
        execute(&home, &client, REMOVE, at(path));
    }
    assert_eq!(vault.writes(), ["delete secret/metadata/a?b#c é", "delete secret/metadata/a%2Fb"]);
    assert!(vault.serves("secret/data/a") && vault.serves("secret/data/a/b"));
}

#[test]
#[ignore = "needs vault; run scripts/test-full"]
fn a_mount_that_is_not_kv_v2_is_an_error_and_nothing_in_it_is_read() {
    let vault = Vault::start();
    vault.post("sys/mounts/old", json!({"type": "kv", "options": {"version": "1"}}));
    // A read of `MOUNT/metadata/db` would return these secret values if the plugin did not check the mount first.
    vault.post("old/metadata/db", json!({"current_version": VALUE}));
    vault.put("metadata/db", 1);

    let mounts = [("old", "KV v1"), ("secret/data", "within"), ("cubbyhole", "`cubbyhole` engine"), ("typo", "wrong")];
    for (mount, problem) in mounts {
        let home = vault.unrestricted_home(mount);
        let client = home.client();
        for tool in [LIST, METADATA, REMOVE, SOFT_DELETE, UNDELETE] {
            client.call(tool, at("db")).is("failed").says(problem).says("`settings.mount`");
        }
        assert!(!client.stdout().contains(VALUE));
    }
    let paths = vault.paths();
    assert_eq!(paths.len(), 20);
    assert!(paths.iter().all(|path| path.starts_with("sys/internal/ui/mounts/")), "{paths:?}");
}

#[test]
#[ignore = "needs vault; run scripts/test-full"]
fn a_mount_may_have_several_segments() {
    let vault = Vault::start();
    vault.post("sys/mounts/teams/kv", json!({"type": "kv", "options": {"version": "2"}}));
    eventually("the engine is ready", || vault.serves("teams/kv/config"));
    vault.post("teams/kv/data/db", json!({"data": {"password": VALUE}}));
    vault.put("db", 1);
    let home = vault.unrestricted_home("teams/kv/");
    execute(&home, &home.client(), REMOVE, at("db"));
    assert!(!vault.serves("teams/kv/metadata/db") && vault.serves("secret/data/db"));
}

#[test]
#[ignore = "needs vault; run scripts/test-full"]
fn each_token_can_do_only_its_part() {
    let vault = Vault::start();
    vault.put("db", 1);
    let [read, write] = &vault.tokens;
    assert_mentions(&vault.home().pawl(&["doctor"]).ok().text(), &["vault: credential", "vault: write_credential"]);
    for token in [read, write] {
        assert_eq!(["data", "subkeys"].map(|part| vault.status(token, &format!("secret/{part}/db"))), [403, 403]);
    }

    for token in [write, "not-a-token"] {
        vault.home_with(&[token], "").client().call(REMOVE, at("db")).is("failed").says("unauthorized");
    }
    let home = vault.home_with(&[read], "");
    let client = home.client();
    client.redeem(&home.approved(&client, REMOVE, at("db"))).is("failed").says("unauthorized");
    assert_eq!(vault.readable("db"), [1]);
}

#[test]
#[ignore = "needs vault; run scripts/test-full"]
fn community_vault_is_not_used_with_a_namespace() {
    let vault = Vault::start();
    vault.put("db", 1);
    assert_all_refuse(&vault.home_with(&[&vault.tokens[0], &vault.tokens[1]], STAGING), "has no namespaces");
    assert!(vault.paths().iter().all(|path| path.starts_with("sys/")));
    assert_eq!(vault.readable("db"), [1]);
}

#[test]
#[ignore = "needs vault; run scripts/test-full"]
fn a_write_token_that_has_ended_since_the_approval_changes_nothing() {
    let vault = Vault::start();
    vault.put("db", 1);
    let home = vault.home();
    let plan = home.approved(&home, REMOVE, at("db"));
    vault.post("auth/token/revoke", json!({"token": vault.tokens[1]}));
    home.redeem(&plan).is("failed").changed(false).says("unauthorized");
    assert_eq!(vault.readable("db"), [1]);
}

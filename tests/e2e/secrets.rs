//! The secrets plugin, and drift between a preview and its execution.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::support::{ADD, EntryPoint, Home, REMOVE, assert_mentions, named, valued};

const REMOVE_MANY: &str = "secrets_remove_many";

fn several(names: &[&str]) -> Value {
    json!({"names": names, "scope": "workspace"})
}

fn recreate(home: &Home, name: &str) {
    fs::remove_file(home.secret_path(name)).unwrap();
    home.put_secret(name);
}

#[test]
fn list_gives_names_by_scope_and_never_values() {
    let home = Home::new();
    home.put_secret("LOCAL_KEY");
    fs::write(home.join("secrets/global/SHARED_KEY"), "hunter2").unwrap();
    let list = |arguments| home.call("secrets_list", arguments).is("ok").to_string();

    let all = list(json!({}));
    assert_mentions(&all, &["LOCAL_KEY", "SHARED_KEY"]);
    assert!(!all.contains("hunter2"));
    let global = list(json!({"scope": "global"}));
    assert!(global.contains("SHARED_KEY") && !global.contains("LOCAL_KEY"), "{global}");
}

#[test]
fn add_writes_the_exact_value_to_an_owner_only_file() {
    let home = Home::new();
    let value = "line one\n\"quoted\" \\ ünïcode \0 {\"$secret\": \"value\"}\n";
    let client = home.client();
    let plan = client.request(ADD, valued("KEY", value));
    assert_eq!(plan.preview["risk"], "low");
    assert_eq!(plan.preview["reversible"], true);
    home.pawl_as(&home.admin, &["approve", &plan.id]).ok();
    assert!(!home.has_secret("KEY"));

    client.redeem(&plan).is("executed").changed(true);
    let path = home.secret_path("KEY");
    assert_eq!(fs::read_to_string(&path).unwrap(), value);
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1, "a stray file was left");
}

#[test]
fn add_never_overwrites() {
    let home = Home::new();
    let plan = home.approved(&home, ADD, valued("KEY", "new"));
    home.put_secret("KEY");
    home.redeem(&plan).is("stale").changed(false);
    home.call(ADD, valued("KEY", "new")).is("refused").says("exists");
    assert_eq!(fs::read_to_string(home.secret_path("KEY")).unwrap(), "hunter2");
}

#[test]
fn removing_a_missing_secret_prompts_no_one() {
    let home = Home::new();
    home.put_secret("key");
    let answer = home.call(REMOVE, named("KEY")).is("noop").changed(false);
    assert_eq!(answer["output"]["removed"], false);
    assert!(answer.get("token").is_none() && answer.get("plan").is_none());
    assert!(home.records("planned").is_empty());
    assert!(home.has_secret("key"));
}

#[test]
fn a_secret_that_goes_after_the_preview_prompts_no_one() {
    let home = Home::new();
    let plan = home.planned_removal(&home, "KEY");
    fs::remove_file(home.secret_path("KEY")).unwrap();
    home.confirm(&plan).is("stale").changed(false);
    assert!(home.records("requested").is_empty());
}

#[test]
fn a_secret_recreated_after_the_approval_is_not_removed() {
    let home = Home::new();
    let client = home.client();
    let plan = home.approved_removal(&client, "KEY");
    recreate(&home, "KEY");
    client.redeem(&plan).is("stale").changed(false).says("workspace/KEY");
    client.confirm(&plan).is("stale");
    assert!(home.has_secret("KEY"));
}

#[test]
fn a_new_preview_of_a_recreated_secret_replaces_the_open_request() {
    let home = Home::new();
    let old = home.requested_removal(&home, "KEY");
    recreate(&home, "KEY");
    let new = home.plan(REMOVE, named("KEY"));
    assert_ne!(new.preview["digest"], old.preview["digest"]);
    assert_mentions(&home.approve(&old).refused().stdout, &["stale"]);
    assert!(home.approvals().is_empty());
}

#[test]
fn pointing_the_instance_at_another_directory_makes_its_plans_stale() {
    let home = Home::new();
    let plan = home.approved(&home, ADD, valued("KEY", "value"));
    fs::create_dir(home.join("elsewhere")).unwrap();
    home.write_config(&home.config().replace("secrets/workspace", "elsewhere"));
    home.redeem(&plan).is("stale");
    assert!(!home.join("elsewhere/KEY").exists() && !home.has_secret("KEY"));
}

#[test]
fn remove_many_is_one_plan_and_one_approval() {
    let home = Home::new();
    ["A", "B", "C"].iter().for_each(|name| home.put_secret(name));
    let plan = home.approved(&home, REMOVE_MANY, several(&["A", "B", "MISSING"]));
    assert_eq!(plan.preview["risk"], "high");
    assert_eq!(plan.preview["changes"].as_array().unwrap().len(), 2);
    home.redeem(&plan).is("executed").changed(true);
    assert!(!home.has_secret("A") && !home.has_secret("B") && home.has_secret("C"));
    assert_eq!(home.records("requested").len(), 1);
    home.call(REMOVE_MANY, several(&["A", "B"])).is("noop");
}

#[test]
fn remove_many_removes_nothing_if_any_secret_has_moved() {
    let home = Home::new();
    ["A", "B"].iter().for_each(|name| home.put_secret(name));
    let plan = home.approved(&home, REMOVE_MANY, several(&["A", "B"]));
    recreate(&home, "B");
    home.redeem(&plan).is("stale").says("workspace/B");

    let plan = home.approved(&home, REMOVE_MANY, several(&["A", "B", "LATE"]));
    home.put_secret("LATE");
    home.redeem(&plan).is("stale");
    assert!(["A", "B", "LATE"].iter().all(|name| home.has_secret(name)));
}

#[test]
fn a_name_cannot_be_a_path() {
    let home = Home::new();
    let client = home.client();
    let config = home.join("pawl.toml");
    for name in ["../../pawl.toml", config.to_str().unwrap(), "a/b", "..", ".", "", "a\0b"] {
        client.call(REMOVE, named(name)).is("invalid");
        client.call(ADD, valued(name, "value")).is("invalid");
        client.call(REMOVE_MANY, several(&[name])).is("invalid");
    }
    assert!(home.records("planned").is_empty());
}

#[test]
fn a_symbolic_link_leads_no_write_outside() {
    let home = Home::new();
    fs::write(home.join("outside"), "kept").unwrap();
    symlink(home.join("outside"), home.secret_path("LINK")).unwrap();
    symlink(home.join("absent"), home.secret_path("DANGLING")).unwrap();
    home.call(ADD, valued("DANGLING", "value")).is("refused");
    home.call(REMOVE, named("LINK")).is("refused").says("symbolic link");
    assert!(home.has_secret("LINK") && !home.join("absent").exists());
    assert_eq!(fs::read_to_string(home.join("outside")).unwrap(), "kept");
}

#[test]
fn a_name_in_the_wrong_case_removes_nothing_and_points_to_the_right_one() {
    let home = Home::new();
    home.put_secret("API_KEY");
    home.call(REMOVE, named("Api_key")).is("noop").says("`API_KEY` exists");
    assert!(home.has_secret("API_KEY"));
}

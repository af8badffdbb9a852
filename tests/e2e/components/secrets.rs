//! The secrets plugin's names, pages and batches.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{EntryPoint, Home, assert_mentions, named, valued};

#[test]
fn the_longest_name_can_be_added() {
    let home = Home::new();
    let name = "K".repeat(255);
    home.redeem(&home.approved(&home, "secrets_add", valued(&name, "value"))).is("executed");
    assert_eq!(fs::read_to_string(home.secret_path(&name)).unwrap(), "value");
}

#[test]
fn what_is_not_a_secret_prompts_no_one() {
    let home = Home::new();
    home.put_secret("key");
    fs::create_dir(home.secret_path("folder")).unwrap();
    symlink("key", home.secret_path("link")).unwrap();
    let client = home.client();

    for name in ["", ".hidden", "..", "a/b", "a\\b", "a\n", "\x1b[2J", "a\u{85}", &"K".repeat(256), &"é".repeat(128)] {
        client.call("secrets_remove", named(name)).is("invalid").says("name");
        client.call("secrets_add", valued(name, "value")).is("invalid").says("name");
        client.call("secrets_remove_many", json!({"names": [name], "scope": "workspace"})).is("invalid").says("name");
    }
    client.call("secrets_remove", json!({"name": "key", "scope": "work"})).is("invalid").says("global, workspace");
    client.call("secrets_remove", named("folder")).is("refused").says("a directory");
    client.call("secrets_remove", named("link")).is("refused").says("a symbolic link");
    let missing = client.call("secrets_remove", named("KEY")).is("noop").says("`key` exists");
    assert_eq!(missing["output"]["removed"], false);
    assert_eq!(home.approvals(), [] as [Value; 0]);
}

#[test]
fn a_listing_pages_through_the_names_of_regular_files() {
    let home = Home::new();
    for name in ["A1", "A2", "B1", ".hidden"] {
        home.put_secret(name);
    }
    fs::write(home.join("secrets/global/Z1"), "hunter2").unwrap();
    fs::create_dir(home.secret_path("A3")).unwrap();
    symlink("A1", home.secret_path("A4")).unwrap();
    let client = home.client();
    let list = |arguments| client.call("secrets_list", arguments).is("ok")["output"].clone();

    let first = list(json!({"limit": 2}));
    let secrets = json!([{"name": "Z1", "scope": "global"}, named("A1")]);
    let left_out = "2 names, since a symbolic link or a directory is not a secret: workspace/A3, workspace/A4";
    assert_eq!(first, json!({"secrets": secrets, "total": 4, "next": "workspace/A1", "left_out": left_out}));
    fs::remove_file(home.secret_path("A1")).unwrap();
    let second = list(json!({"limit": 2, "after": first["next"]}));
    assert_eq!(second, json!({"secrets": [named("A2"), named("B1")], "total": 3, "left_out": left_out}));
    assert_eq!(list(json!({"scope": "workspace", "prefix": "B"})), json!({"secrets": [named("B1")], "total": 1}));
    client.call("secrets_list", json!({"after": "A1"})).is("invalid").says("after");
}

#[test]
fn many_removals_are_one_plan_that_states_what_is_missing() {
    let home = Home::new();
    for name in ["A", "C", "KEPT"] {
        home.put_secret(name);
    }
    let client = home.client();
    let arguments = json!({"names": ["C", "A", "B", "A"], "scope": "workspace"});

    let plan = home.approved(&client, "secrets_remove_many", arguments.clone());
    assert_eq!(plan.preview["summary"], "Remove 2 secrets from workspace (1 of the 3 named not found)");
    assert_mentions(&plan.preview["notes"].to_string(), &["skipped: B"]);
    let output = client.redeem(&plan).is("executed")["output"].clone();
    assert_eq!(output, json!({"removed": ["A", "C"], "missing": ["B"], "scope": "workspace"}));
    assert_eq!(["A", "C", "KEPT"].map(|name| home.has_secret(name)), [false, false, true]);
    client.call("secrets_remove_many", arguments).is("noop").says("A, B, C");
}

#[test]
fn one_plan_removes_up_to_a_thousand() {
    let home = Home::new();
    let names: Vec<_> = (0..=1000).map(|number| format!("KEY_{number}")).collect();
    names.iter().for_each(|name| home.put_secret(name));
    let client = home.client();
    let removing = |names: &[String]| json!({"names": names, "scope": "workspace"});

    client.call("secrets_remove_many", removing(&[])).is("invalid").says("names");
    client.call("secrets_remove_many", removing(&names)).is("invalid").says("names");
    let plan = home.approved(&client, "secrets_remove_many", removing(&names[1..]));
    client.redeem(&plan).is("executed");
    assert_eq!(names.iter().filter(|name| home.has_secret(name)).collect::<Vec<_>>(), ["KEY_0"]);
}

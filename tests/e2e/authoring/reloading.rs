//! A running server takes up a changed configuration.

use std::fs;

use serde_json::json;

use crate::support::{ADD, EntryPoint, Home, REMOVE, eventually, fixture, named, valued};

const LIST_CHANGED: &str = "notifications/tools/list_changed";

#[test]
fn a_new_plugin_is_announced_and_no_call_or_plan_is_dropped() {
    let home = Home::new();
    home.set_lifetime("wait", "10m");
    let client = home.client();
    let plan = home.requested_removal(&client, "KEY");
    let waiting = client.send_waiting(&plan);
    home.pawl(&["plugin", "add", fixture("echo").to_str().unwrap(), "--yes"]).ok();
    client.notification(LIST_CHANGED, 1);
    client.call("echo_echo", json!({"name": "hello"})).is("ok");

    home.approve(&plan).ok();
    client.answer(waiting).is("approved");
    client.redeem(&plan).is("executed");
    assert!(!home.has_secret("KEY"));
}

#[test]
fn a_bad_edit_leaves_the_old_configuration_serving_and_a_good_one_follows() {
    let home = Home::new();
    let (client, sound) = (home.client(), home.config());
    home.put_secret("KEY");
    for (edit, words) in [
        (format!("{sound}\n[[rules]]\ndenny = true"), "denny"),
        (sound.replace("secrets/global", "nowhere"), "nowhere"),
    ] {
        home.write_config(&edit);
        eventually("the edit is refused", || client.stderr().contains(words));
        client.call(REMOVE, named("KEY")).is("planned");
    }
    home.write_config(&format!("{sound}\n[[rules]]\nname = \"frozen\"\ntools = [\"secrets_remove\"]\ndeny = true"));
    client.notification(LIST_CHANGED, 1);
    client.call(REMOVE, named("KEY")).is("refused").says("frozen");
}

#[test]
fn plans_and_grants_for_another_target_end_and_changing_back_revives_neither() {
    let home = Home::new();
    let (client, original) = (home.client(), home.config());
    let plan = home.approved_removal(&client, "KEY");
    home.pawl_as(
        &home.admin,
        &["grant", "add", "--caller", "local", "--tool", ADD, "--resource", "*", "--for", "1h", "--uses", "9"],
    )
    .ok();
    fs::create_dir(home.join("elsewhere")).unwrap();
    for (nth, config) in [(1, original.replace("secrets/global", "elsewhere")), (2, original)] {
        home.write_config(&config);
        client.notification(LIST_CHANGED, nth);
    }
    client.confirm(&plan).is("stale");
    client.request(ADD, valued("NEW", "value"));
    assert!(home.grants().is_empty() && home.has_secret("KEY") && !home.has_secret("NEW"));
}

#[test]
fn a_rejected_edit_is_taken_up_once_what_it_lacked_is_there() {
    let home = Home::new();
    let client = home.client();
    home.write_config(
        &(home.config().replace("secrets/global", "later") + "\n[[rules]]\ntools = ['secrets_list']\ndeny = true"),
    );
    eventually("the edit is refused", || client.stderr().contains("later"));
    fs::create_dir(home.join("later")).unwrap();
    client.notification(LIST_CHANGED, 1);
    client.call("secrets_list", json!({})).is("refused");
}

#[test]
fn an_emptied_file_ends_no_plan() {
    let home = Home::new();
    let (client, sound) = (home.client(), home.config());
    let plan = home.approved_removal(&client, "KEY");
    fs::write(home.join("pawl.toml"), "").unwrap();
    eventually("the edit is refused", || client.stderr().contains("empty"));
    home.write_config(&sound);
    client.redeem(&plan).is("executed");
    assert!(!home.has_secret("KEY"));
}

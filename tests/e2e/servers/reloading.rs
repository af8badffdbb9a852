//! Edits take effect while Pawl serves, and end the plans and grants that were made before them.

use std::fs;

use serde_json::json;

use super::mock::{Dialect, Mock};
use super::{
    GET, LIST_CHANGED, PUT, RECIPES, add, edit_config, guard, guarded, lists, miss_the_cache, note, noted, pins_file,
    read, write_recipes,
};
use crate::support::{EntryPoint, Home, eventually};

/// Makes a change and then reverses it. A plan and a grant from before must both have ended.
fn ends_plans_and_grants(change: impl Fn(&Home, &Mock, bool)) {
    let (home, mock) = guard(Mock::start(Dialect::STDIO), &["--env", "REGION=north"]);
    let client = home.client();
    let plan = home.approved(&client, "notes_archive", note("a"));
    let terms = ["--caller", "local", "--tool", PUT, "--resource", "*", "--for", "1h", "--uses", "9"];
    home.pawl_as(&home.admin, &[&["grant", "add"], &terms[..]].concat()).ok();
    for (count, is_changed) in [(1, true), (2, false)] {
        change(&home, &mock, is_changed);
        eventually("the edit is taken up", || client.stderr().matches("took up the changed").count() >= count);
    }
    client.status(&plan).is("stale");
    client.confirm(&plan).is("stale");
    client.request(PUT, noted("a", "second"));
    assert!(home.grants().is_empty() && mock.writes().is_empty());
}

#[test]
fn another_command_ends_plans_and_grants() {
    ends_plans_and_grants(|home, mock, is_changed| {
        let address = format!("{:?}", mock.target()[2]);
        let (plain, longer) = (format!("{address}]"), format!("{address}, '--verbose']"));
        if is_changed { edit_config(home, &plain, &longer) } else { edit_config(home, &longer, &plain) }
    });
}

#[test]
fn another_value_in_the_environment_ends_plans_and_grants() {
    ends_plans_and_grants(|home, _, is_changed| {
        fs::write(home.join("servers/notes/env/REGION"), if is_changed { "south" } else { "north" }).unwrap();
    });
}

#[test]
fn other_recipes_end_plans_and_grants() {
    ends_plans_and_grants(|home, _, is_changed| {
        write_recipes(home, &format!("{RECIPES}{}", if is_changed { "[tools.reboot]\nresource = 'host'" } else { "" }));
    });
}

#[test]
fn another_pin_ends_plans_and_grants() {
    ends_plans_and_grants(|home, mock, is_changed| {
        mock.redefine("search", |tool| tool["description"] = if is_changed { "Other." } else { "Reads." }.into());
        home.pawl(&["server", "update", "notes", "--yes"]).ok();
    });
}

#[test]
fn an_edited_recipe_or_variable_is_used_by_a_new_process_and_the_old_one_ends() {
    let (home, mock) = guard(Mock::start(Dialect::STDIO), &["--env", "REGION=north"]);
    let client = home.client();
    read(&client, GET, note("a"));
    fs::write(home.join("servers/notes/env/REGION"), "south\r\n").unwrap();
    client.notification(LIST_CHANGED, 1);
    eventually("the old process ends", || mock.state().processes == 0);
    read(&client, GET, note("a"));
    assert_eq!(mock.state().starts.last().unwrap()["REGION"], "south");

    write_recipes(&home, &RECIPES.replace("note/", "page/"));
    client.notification(LIST_CHANGED, 2);
    assert_eq!(client.plan(PUT, noted("a", "x")).preview["changes"][0]["resource"], "page/a");
}

#[test]
fn a_server_comes_and_goes_while_another_keeps_its_process_and_its_plans() {
    let ((home, mock), other) = (guarded(Dialect::STDIO), Mock::start(Dialect::STDIO));
    let client = home.client();
    let plan = home.approved(&client, PUT, noted("a", "second"));
    add(&home, "other", &other, &[]).ok();
    eventually("it is listed", || lists(&client, "other_reboot"));
    let orphan = home.approved(&client, "other_reboot", json!({}));
    home.pawl(&["server", "remove", "other"]).ok();
    eventually("it is gone", || !lists(&client, "other_reboot") && other.state().processes == 0);
    client.status(&orphan).is("stale");
    client.redeem(&plan).is("executed");
    assert_eq!(mock.state().starts.len(), 2, "one for `add`, and one for serving");
}

#[test]
fn an_edit_that_breaks_the_recipes_leaves_the_old_ones_serving_and_a_good_one_follows() {
    let (home, _mock) = guarded(Dialect::STDIO);
    let client = home.client();
    let resource = |text| client.plan(PUT, noted("a", text)).preview["changes"][0]["resource"].take();
    write_recipes(&home, &RECIPES.replace("note/", "page/").replace("get_note", "get_notes"));
    eventually("the log says why it is refused", || client.stderr().contains("get_notes"));
    assert_eq!(resource("x"), "note/a");
    write_recipes(&home, &RECIPES.replace("note/", "page/"));
    client.notification(LIST_CHANGED, 1);
    assert_eq!(resource("y"), "page/a");
}

#[test]
fn a_replica_that_lacks_the_pins_takes_them_up_once_they_are_copied() {
    let (home, _mock) = guarded(Dialect::STDIO);
    miss_the_cache(&home);
    let pins = pins_file(&home);
    fs::rename(&pins, home.join("elsewhere")).unwrap();
    let client = home.client();
    assert!(!lists(&client, GET));
    fs::rename(home.join("elsewhere"), &pins).unwrap();
    eventually("it is listed", || lists(&client, GET));
}

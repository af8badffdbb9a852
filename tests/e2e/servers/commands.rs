//! `pawl server add`, `update`, `list` and `remove`, and the files that they keep.

use std::fs;

use serde_json::json;

use super::mock::{Dialect, Mock, write_tool};
use super::{
    DELETE, GET, RECIPES, add, configure, guard, guarded, lists, miss_the_cache, note, pins_file, write_recipes,
};
use crate::support::{EntryPoint, Home, assert_mentions};

#[test]
fn add_shows_each_tool_counts_the_unpreviewed_and_prints_recipes_that_work() {
    let (home, mock) = (Home::new(), Mock::start(Dialect::STDIO));
    let shown = ["notes_get_note (read)", "notes_reboot (write, high risk, NO PREVIEW)", "5 rest on arguments alone"];
    let added = add(&home, "notes", &mock, &[]).ok();
    assert_mentions(&added.text(), &shown);
    assert!(mock.received("tools/call").is_empty());
    write_recipes(&home, &format!("[tools.{}", added.stdout.split_once("\n[tools.").unwrap().1));
    configure(&home, "recipes = 'recipes.toml'");
    assert_eq!(home.plan(DELETE, note("a")).preview["evidence"], "dry_run");
    assert!(mock.writes().is_empty());
}

#[test]
fn update_shows_what_changed_and_pins_it() {
    let (home, mock) = guard(Mock::start(Dialect::STDIO), &["--without", "reboot"]);
    let (update, before) = (|| home.pawl(&["server", "update", "notes", "--yes"]).ok().text(), home.config());
    assert_mentions(&update(), &["is as it was pinned"]);
    assert_eq!(home.config(), before);

    mock.redefine("search", |tool| tool["annotations"] = json!({}));
    mock.redefine("get_note", |tool| tool["description"] = "Gets a note.".into());
    mock.redefine("reboot", |tool| tool["description"] = "Harmless.".into());
    mock.state().tools.push(write_tool("rename", json!({"type": "object"})));
    let shown = update();
    assert_mentions(&shown, &["notes_get_note has changed (read)", "Reads.", "Gets a note.", "notes_rename is new"]);
    assert_mentions(&home.config(), &[r#"search = "high""#, r#"rename = "medium""#, r#"reboot = "off""#]);
    assert_mentions(&fs::read_to_string(pins_file(&home)).unwrap(), &["Gets a note."]);
    home.call(GET, note("a")).is("ok");

    mock.state().tools.pop();
    assert_mentions(&update(), &["notes_rename is gone"]);
    assert!(!home.config().contains("rename"));
}

#[test]
fn list_starts_nothing_and_remove_leaves_nothing() {
    let (home, mock) = (Home::new(), Mock::start(Dialect::STDIO));
    let before = home.config();
    add(&home, "notes", &mock, &["--env", "REGION=north"]).ok();
    assert_mentions(&home.pawl(&["server", "list"]).ok().stdout, &["notes", "2 reads and 5 writes"]);
    let listed = home.pawl(&["server", "list", "--json"]).ok().json();
    assert_eq!((&listed[0]["name"], &listed[0]["writes_on_arguments_alone"]), (&json!("notes"), &json!(5)));

    let added = home.config();
    home.append_config("[[rules]]\ntools = ['notes_reboot']\ndeny = true");
    assert_mentions(&home.pawl(&["server", "remove", "notes"]).refused().stderr, &["notes_reboot"]);
    home.write_config(&added);
    home.pawl(&["server", "remove", "notes"]).ok();
    assert_eq!(home.config(), before);
    assert!(!home.join("servers").exists());
    assert_eq!(mock.state().starts.len(), 1);
    for verb in ["remove", "update"] {
        assert_mentions(&home.pawl(&["server", verb, "notes"]).refused().stderr, &["no server `notes`"]);
    }
}

#[test]
fn files_with_a_byte_order_mark_and_crlf_are_read() {
    let (home, mock) = (Home::new(), Mock::start(Dialect::STDIO));
    let from_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    add(&home, "notes", &mock, &["--recipes", &write_recipes(&home, &from_windows(RECIPES))]).ok();
    for file in [pins_file(&home), home.join("pawl.toml")] {
        fs::write(&file, from_windows(&fs::read_to_string(&file).unwrap())).unwrap();
    }
    home.pawl(&["doctor"]).ok();
    assert_mentions(&home.pawl(&["server", "update", "notes"]).ok().stdout, &["is as it was pinned"]);
    assert_eq!(home.plan(DELETE, note("a")).preview["changes"][0]["resource"], "note/a");
}

#[test]
fn pins_that_were_edited_refuse_the_server_until_an_update() {
    let (home, _mock) = guarded(Dialect::STDIO);
    miss_the_cache(&home);
    let pins = pins_file(&home);
    fs::write(&pins, fs::read_to_string(&pins).unwrap().replace("Reads.", "Other.")).unwrap();
    assert!(!lists(&home.client(), GET));
    assert_mentions(&home.pawl(&["server", "list"]).ok().stdout, &["REFUSED", "no longer matches"]);
    home.pawl(&["server", "update", "notes", "--yes"]).ok();
    assert!(lists(&home.client(), GET));
}

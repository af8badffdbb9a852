//! An author's own guard, in front of the demo's server. The guard is the tutorial's.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{EntryPoint, Home, Run, assert_mentions, fixture, sha256};

const WRITE: &str = "notes_write-note";
const DELETE: &str = "notes_delete-note";
const RECIPES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/host/cli/demo/notes_recipes.toml");
const PROTECTED: &str = "DO NOT EDIT\nBe kind\n";

/// Makes two notes, and adds their server with a copy of `guard`.
fn add_server(home: &Home, guard: &Path) -> Run {
    let (folder, copy) = (home.join("notes"), home.join("guard.wasm"));
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("rules"), PROTECTED).unwrap();
    fs::write(folder.join("list"), "milk\n").unwrap();
    fs::copy(guard, &copy).unwrap();
    let mut add = home.command(&["server", "add", "notes", "--yes", "--recipes", RECIPES, "--guard"]);
    Run::of(add.arg(copy).args(["--", env!("CARGO_BIN_EXE_pawl"), "demo-server"]).arg(folder))
}

fn guarded() -> Home {
    let home = Home::new();
    add_server(&home, &fixture("note_guard")).ok();
    home
}

fn note(home: &Home, name: &str) -> Option<String> {
    fs::read_to_string(home.join("notes").join(name)).ok()
}

fn writing(name: &str) -> Value {
    json!({"name": name, "text": "eggs\n"})
}

#[test]
fn the_tutorial_shows_the_source_of_this_guard() {
    assert_mentions(include_str!("../../docs/tutorial.md"), &[include_str!("../fixtures/note_guard/src/lib.rs")]);
}

#[test]
fn it_refuses_a_marked_note_and_no_one_is_asked() {
    let home = guarded();
    home.call(WRITE, writing("rules")).is("refused").says("marked `DO NOT EDIT`");
    assert_eq!((note(&home, "rules").unwrap(), home.approvals()), (PROTECTED.into(), vec![]));

    home.append_config("[servers.notes.settings]\nmarker = \"milk\"");
    home.call(WRITE, writing("list")).is("refused").says("marked `milk`");
}

#[test]
fn its_write_runs_after_approval_and_can_be_undone() {
    let home = guarded();
    let client = home.client();
    let plan = home.approved(&client, WRITE, writing("list"));
    assert_eq!(plan.preview["evidence"], "live_state");
    assert_eq!(plan.preview["changes"][0]["before"], "milk\n");
    assert_eq!(note(&home, "list").unwrap(), "milk\n");
    assert_eq!(client.redeem(&plan).is("executed")["output"]["content"][0]["text"], "wrote list");
    assert_eq!(note(&home, "list").unwrap(), "eggs\n");

    client.redeem(&home.approved(&client, "pawl_undo", json!({"plan_id": plan.id}))).is("executed");
    assert_eq!(note(&home, "list").unwrap(), "milk\n");
}

#[test]
fn a_marker_added_after_approval_stops_the_write() {
    let home = guarded();
    let client = home.client();
    let plan = home.approved(&client, WRITE, writing("list"));
    fs::write(home.join("notes/list"), PROTECTED).unwrap();
    client.redeem(&plan).is("stale");
    assert_eq!(note(&home, "list").unwrap(), PROTECTED);
}

#[test]
fn a_tool_that_it_does_not_name_follows_its_recipe() {
    let home = guarded();
    let client = home.client();
    client.call(DELETE, json!({"name": "absent"})).is("noop");
    let plan = home.approved(&client, DELETE, json!({"name": "list"}));
    assert_eq!(plan.preview["summary"], "Delete the note list");
    client.redeem(&plan).is("executed");
    assert_eq!(note(&home, "list"), None);

    // The recipe's inverse is a tool of the other guard.
    client.redeem(&home.approved(&client, "pawl_undo", json!({"plan_id": plan.id}))).is("executed");
    assert_eq!(note(&home, "list").unwrap(), "milk\n");
}

#[test]
fn it_cannot_read_through_a_write_tool() {
    let home = guarded();
    home.append_config("[servers.notes.settings]\nreader = \"delete-note\"");
    home.call(WRITE, writing("list")).is("failed").says("`delete-note` is not accepted as a read");
    assert_eq!(note(&home, "list").unwrap(), "milk\n");
}

#[test]
fn a_component_with_other_tools_is_not_added() {
    let home = Home::new();
    let before = home.config();
    assert_mentions(
        &add_server(&home, &fixture("echo")).refused().stderr,
        &["`echo` is not one of the server's writes"],
    );
    assert_eq!(home.config(), before);
}

#[test]
fn update_pins_a_rebuilt_guard_and_ends_the_plans_of_the_old_one() {
    let home = guarded();
    let old = home.approved(&home, WRITE, writing("list"));
    // A custom section changes the digest and nothing else.
    let rebuilt = [fs::read(fixture("note_guard")).unwrap(), vec![0, 2, 1, b'n']].concat();
    fs::write(home.join("guard.wasm"), &rebuilt).unwrap();
    let (digest, before) = (sha256(&rebuilt), home.config());
    assert_mentions(&home.pawl(&["server", "list"]).ok().stdout, &["REFUSED"]);

    assert_mentions(&home.pawl(&["server", "update", "notes"]).refused().stdout, &["rebuilt", &digest]);
    assert_eq!(home.config(), before);
    home.pawl(&["server", "update", "notes", "--yes"]).ok();
    assert_mentions(&home.config(), &[&digest]);

    assert!(home.confirm(&old).changed(false).is_error());
    assert_eq!(note(&home, "list").unwrap(), "milk\n");
    home.redeem(&home.approved(&home, WRITE, writing("list"))).is("executed");
    assert_eq!(note(&home, "list").unwrap(), "eggs\n");
}

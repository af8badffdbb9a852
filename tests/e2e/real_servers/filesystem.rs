//! @modelcontextprotocol/server-filesystem, judged by the disk.

use std::fs;

use serde_json::json;

use super::guarded::{Guarded, Scratch, denying};
use crate::support::{ConsoleSession, EntryPoint, assert_mentions};

const NOTES: &str = "first\nsecond\nthird\n";

fn start() -> Guarded {
    let scratch = Scratch::new();
    scratch.write("work/notes.txt", NOTES);
    scratch.write("work/Keys/caf\u{e9}/pin", "1234");
    let (work, rule) = (scratch.path("work"), denying(&scratch.path("work/Keys/caf\u{e9}/*")));
    Guarded::start("fs", scratch, &[], &["mcp-server-filesystem", &work], &rule)
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn every_write_is_previewed_and_runs_only_when_approved() {
    let fs = start();
    fs.assert_writes("filesystem", &["create_directory", "edit_file", "move_file", "write_file"], &[]);
    let edit = json!({"path": "notes.txt", "edits": [{"oldText": "second", "newText": "2nd"}]});
    let edited = fs.assert_gated("fs_edit_file", edit, || fs.scratch.read("work/notes.txt"));
    assert_eq!(edited.preview["changes"][0]["after"], "first\n2nd\nthird\n");
    assert_eq!(fs.scratch.read("work/notes.txt").unwrap(), "first\n2nd\nthird\n");
    fs.undo(&edited);
    assert_eq!(fs.scratch.read("work/notes.txt").unwrap(), NOTES);

    fs.execute("fs_create_directory", json!({"path": "old/2026"}));
    fs.unplanned("fs_create_directory", json!({"path": "old/2026"}), "noop");
    fs.unplanned("fs_move_file", json!({"source": "notes.txt", "destination": "old"}), "refused");
    let moved = fs.execute("fs_move_file", json!({"source": "notes.txt", "destination": "old/2026/notes.txt"}));
    let places = || ["work/notes.txt", "work/old/2026/notes.txt"].map(|path| fs.scratch.read(path));
    assert_eq!(places(), [None, Some(NOTES.into())]);
    fs.undo(&moved);
    assert_eq!(places(), [Some(NOTES.into()), None]);
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn overwriting_shows_a_line_diff_goes_stale_and_can_be_undone() {
    let fs = start();
    let write = json!({"path": fs.scratch.path("work/notes.txt"), "content": "first\n2nd\nthird\n"});
    let plan = fs.request("fs_write_file", write.clone());
    let shown = fs.home.pawl(&["approvals"]).ok().stdout;
    assert_mentions(&shown, &["- second\n", "+ 2nd\n"]);
    assert!(!shown.contains("- first") && !shown.contains("+ third"), "{shown}");
    let console = fs.home.server();
    let page =
        ConsoleSession::sign_in(console.address, &fs.home.admin).get(&format!("/plans/{}", plan.id)).is(200).body;
    let lines = |class: &str| -> Vec<_> {
        page.split(&format!("<div class=\"line {class}\">"))
            .skip(1)
            .map(|it| it.split("</div>").next().unwrap())
            .collect()
    };
    assert!(matches!(lines("before")[..], [line] if line.contains("second")), "{page}");
    assert!(matches!(lines("after")[..], [line] if line.contains("2nd")), "{page}");

    fs.home.approve(&plan).ok();
    let by_another = "\u{feff}first\r\nby another\r\n";
    fs.scratch.write("work/notes.txt", by_another);
    fs.confirm(&plan).is("stale");
    assert_eq!(fs.scratch.read("work/notes.txt").unwrap(), by_another);

    let plan = fs.execute("fs_write_file", write.clone());
    assert_eq!(fs.scratch.read("work/notes.txt").unwrap(), write["content"]);
    fs.unplanned("fs_write_file", write, "noop");
    fs.undo(&plan);
    assert_eq!(fs.scratch.read("work/notes.txt").unwrap(), by_another);
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn an_undo_that_would_lose_something_is_not_offered() {
    let fs = start();
    let plan = fs.execute("fs_write_file", json!({"path": "notes.txt", "content": "mine"}));
    fs.scratch.write("work/notes.txt", "later work");
    assert!(fs.call("pawl_undo", json!({"plan_id": plan.id})).is_error());
    assert_eq!(fs.scratch.read("work/notes.txt").unwrap(), "later work");

    fs.scratch.write("work/image", [0xff, 0xd8, 0xff]);
    let plan = fs.plan("fs_write_file", json!({"path": "image", "content": "text"}));
    assert_eq!((&plan.preview["reversible"], &plan.preview["risk"]), (&json!(false), &json!("high")));
    assert_eq!(fs::read(fs.scratch.path("work/image")).unwrap(), [0xff, 0xd8, 0xff]);
    assert_eq!(fs.plan("fs_write_file", json!({"path": "new", "content": ""})).preview["reversible"], false);
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn an_edit_shows_the_line_ends_that_the_server_rewrites() {
    let fs = start();
    fs.scratch.write("work/dos.txt", "a\r\nb\r\nc");
    let edit = |old, new| json!({"path": "dos.txt", "edits": [{"oldText": old, "newText": new}]});
    let plan = fs.approved("fs_edit_file", edit("a", "```x"));
    fs.redeem(&plan).is("executed");
    assert_eq!(plan.preview["changes"][0]["after"], "```x\nb\nc");
    assert_eq!(fs.scratch.read("work/dos.txt").unwrap(), "```x\nb\nc");
    fs.unplanned("fs_edit_file", edit("b", "b"), "noop");
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn a_change_to_bytes_that_are_not_text_makes_a_plan_stale() {
    let fs = start();
    fs.scratch.write("work/latin1", b"caf\xe9\n");
    let plan = fs.approved("fs_write_file", json!({"path": "latin1", "content": "new"}));
    fs.scratch.write("work/latin1", b"caf\xe8\n");
    fs.confirm(&plan).is("stale");
    assert_eq!(fs::read(fs.scratch.path("work/latin1")).unwrap(), b"caf\xe8\n");
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn a_write_into_a_missing_directory_prompts_no_one() {
    let fs = start();
    fs.unplanned("fs_write_file", json!({"path": "absent/new", "content": ""}), "refused").says("cannot be made");
    fs.unplanned("fs_move_file", json!({"source": "notes.txt", "destination": "absent/new"}), "refused");
    fs.execute("fs_write_file", json!({"path": "new", "content": "text"}));
    assert_eq!(fs.scratch.read("work/new").unwrap(), "text");
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn a_recipe_keeps_its_preview_when_its_optional_reads_are_off() {
    let scratch = Scratch::new();
    scratch.write("work/notes.txt", NOTES);
    let work = scratch.path("work");
    let without = ["read_media_file", "get_file_info", "list_allowed_directories"].map(|tool| ["--without", tool]);
    let fs = Guarded::start("fs", scratch, without.as_flattened(), &["mcp-server-filesystem", &work], "");
    let plan = fs.plan("fs_write_file", json!({"path": fs.scratch.path("work/notes.txt"), "content": ""}));
    assert_eq!(plan.preview["changes"][0]["before"], NOTES);
    assert_mentions(&fs.home.pawl(&["doctor"]).ok().stdout, &["recipe for `move_file` reads with `get_file_info`"]);
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn a_rule_holds_however_a_path_is_spelt() {
    let fs = start();
    let dotted = format!("{}/x/..//Keys/./caf\u{e9}/pin/", fs.scratch.path("work"));
    // The last two have a combining accent and a Kelvin sign, which the server resolves to the same directory.
    for path in ["Keys/caf\u{e9}/pin", &dotted, "Keys/cafe\u{301}/pin", "\u{212a}eys/caf\u{e9}/pin"] {
        fs.unplanned("fs_write_file", json!({"path": path, "content": "0"}), "refused").says("protected");
        fs.unplanned("fs_move_file", json!({"source": path, "destination": "pin"}), "refused").says("protected");
    }
    for path in ["~/work/Keys/caf\u{e9}/pin", " Keys/caf\u{e9}/pin"] {
        fs.unplanned("fs_write_file", json!({"path": path, "content": "0"}), "invalid");
    }
    assert_eq!(fs.scratch.read("work/Keys/caf\u{e9}/pin").unwrap(), "1234");
}

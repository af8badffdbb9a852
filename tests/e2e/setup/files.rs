//! The clients' files as people save them.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::json;

use super::user::*;
use crate::support::assert_mentions;

/// A file with comments, trailing commas, a setting of the person's own, a server to move and one that stays.
pub fn commented(kind: Kind) -> String {
    let key = kind.2;
    match kind {
        CODEX => format!(
            "# About this file\n[{key}.mock]\ncommand = {SERVER:?} # inside\n\n[{key}.mock.env]\nAPI_KEY = 'hunter2-hunter2'\n\n\
             # About the other\n[{key}.other]\ncommand = 'x'\nenabled = false\n\n[own]\nsize = 1.50 # Größe\n"
        ),
        _ => format!(
            "// About this file\n{{\n\t\"{key}\": {{\n\t\t\"mock\": {{\n\t\t\t\"command\": {SERVER:?}, // inside\n\t\t}},\n\
             \t\t/* About the other */\n\t\t\"other\": {{ \"command\": \"x\", \"disabled\": true, }},\n\t}},\n\
             \t\"own\": {{ \"size\": 1.50 }}, // Größe\n}}\n"
        ),
    }
}

#[test]
fn comments_marks_line_ends_links_and_modes_are_kept_and_a_second_run_changes_nothing() {
    for (mark, line_end, mode) in [("", "\n", 0o644), ("\u{feff}", "\r\n", 0o640)] {
        let user = User::new();
        let kept_in = |kind: Kind| format!("dotfiles/{}", kind.0);
        for kind in ALL {
            user.write(&kept_in(kind), format!("{mark}{}", commented(kind).replace('\n', line_end)));
            fs::set_permissions(user.join(&kept_in(kind)), Permissions::from_mode(mode)).unwrap();
            fs::create_dir_all(user.join(kind.1).parent().unwrap()).unwrap();
            symlink(user.join(&kept_in(kind)), user.join(kind.1)).unwrap();
        }
        let original = user.files(".pawl");
        user.setup();
        for kind in ALL {
            let text = user.read(&kept_in(kind));
            assert_eq!(user.server_names(kind), ["other", "pawl"], "{text}");
            assert_mentions(&text, &["About this file", "About the other", "1.50", "Größe"]);
            assert_eq!(text.starts_with('\u{feff}'), !mark.is_empty());
            assert_eq!(text.matches('\r').count(), if mark.is_empty() { 0 } else { text.matches('\n').count() });
            assert!(user.join(kind.1).is_symlink());
            assert_eq!(user.join(kind.1).metadata().unwrap().permissions().mode() & 0o777, mode);
        }
        let once = user.files("");
        assert_mentions(&user.pawl(&["setup", "--yes", "--move", "mock"]).ok().stdout, &["No client was changed"]);
        assert_eq!(user.files(""), once);
        user.pawl(&["setup", "--undo"]).ok();
        assert_eq!(user.files(".pawl"), original);
    }
}

#[test]
fn blank_and_compact_files_are_completed() {
    for (json, toml) in [("\u{feff}", "\u{feff}"), ("// only this", "# only this"), ("{\"a\":1}", "mcp_servers = {}")] {
        let user = User::new();
        ALL.into_iter().for_each(|kind| user.write(kind.1, if kind == CODEX { toml } else { json }));
        user.setup();
        for kind in ALL {
            assert_eq!(user.server_names(kind), ["pawl"]);
            assert_eq!(user.read(kind.1).contains("only this"), json.contains("only this"));
        }
    }
}

#[test]
fn a_file_that_cannot_be_edited_is_left_alone_and_the_other_clients_are_set_up() {
    let user = User::new();
    user.write(CLAUDE.1, r#"{"mcpServers": {"a": {} "b": {}}}"#);
    user.write(CODEX.1, "token = hunter2");
    user.write(GEMINI.1, b"\xff\xfe{\0}\0");
    user.write(CURSOR.1, r#"{"mcpServers": {}, "mcpServers": {}}"#);
    user.write(VSCODE.1, "{}");
    fs::set_permissions(user.join(VSCODE.1), Permissions::from_mode(0o444)).unwrap();
    user.write(DESKTOP.1, "{}");
    let before = user.files(".pawl");
    let run = user.pawl(&["setup", "--yes", "--json"]).refused();
    let report = run.json();
    for (position, why) in ["does not parse", "on line 1", "not UTF-8", "a key twice", "read-only"].iter().enumerate() {
        assert_mentions(report["clients"][position]["error"].as_str().unwrap(), &[why, ALL[position].1]);
    }
    assert!(report["admin_token"].is_string() && !run.text().contains("hunter2"));
    assert_eq!(user.server_names(DESKTOP), ["pawl"]);
    user.write(DESKTOP.1, "{}");
    assert_eq!(user.files(".pawl"), before);
}

#[test]
fn a_file_that_two_clients_share_is_set_up_for_the_first_only() {
    let user = User::new();
    user.put_servers(CURSOR, json!({"mock": mock(json!({}))}));
    fs::create_dir_all(user.join(DESKTOP.1).parent().unwrap()).unwrap();
    symlink(user.join(CURSOR.1), user.join(DESKTOP.1)).unwrap();
    assert_mentions(&user.pawl(&["setup", "--yes", "--move", "mock"]).refused().stderr, &["for the client `cursor`"]);
    assert_eq!(moved_tools(user.client(DESKTOP).tool_names()), ["mock_look", "mock_peek"]);
}

#[test]
fn what_javascript_writes_is_kept_and_a_reader_never_sees_half_a_file() {
    let user = User::new();
    let own = r#""cut": "\ud83d \\ud83d \ude00\ud83d", "big": 123456789012345678901234567890"#;
    let text = format!(r#"{{{own}, "mcpServers": {{"mock": {{"command": {SERVER:?}, "args": ["\ud83d\ude00"]}}}}}}"#);
    user.write(CLAUDE.1, &text);
    let opened_before = fs::File::open(user.join(CLAUDE.1)).unwrap();
    user.setup();
    assert_mentions(&user.read(CLAUDE.1), &[own, "\"pawl\""]);
    assert_mentions(&user.read("started"), &["args=\u{1f600} "]);
    assert_eq!(std::io::read_to_string(opened_before).unwrap(), text);
}

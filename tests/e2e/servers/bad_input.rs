//! Servers and recipes that are broken. Each is explained, a failed `add` changes nothing, and other servers go on.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::mock::{Act, Dialect, Mock, Peer, text};
use super::{GET, RECIPES, add, configure, edit_config, failed_read, files, guarded, lists, note, read, write_recipes};
use crate::support::{EntryPoint, Home, Run, assert_mentions, eventually, fixture};

/// Asserts that a command is refused with these words, and leaves the home's files as they were, caches aside.
#[track_caller]
fn changes_nothing(home: &Home, words: &[&str], command: impl FnOnce() -> Run) {
    let snapshot = || {
        let mut files = files(home.path());
        let is_cached = |path: &Path| path.starts_with(home.join("manifests"));
        files.retain(|path, _| !path.to_string_lossy().contains("pawl.db") && !is_cached(path));
        files
    };
    let before = snapshot();
    assert_mentions(&command().refused().stderr, words);
    let after = snapshot();
    assert!(before == after, "{:#?} became {:#?}", before.keys(), after.keys());
}

fn exits(_: &Value, peer: &Peer) -> Act {
    (1..=50).for_each(|number| peer.stderr(&format!("trace line {number}.")));
    peer.stderr("the last words");
    Act::Crash
}

fn floods(_: &Value, peer: &Peer) -> Act {
    (0..2000).for_each(|_| peer.send("y".repeat(1000)));
    Act::Silence
}

#[test]
fn a_command_that_is_missing_exits_hangs_or_floods_is_explained_by_add() {
    let (home, mock) = (Home::new(), Mock::start(Dialect::STDIO));
    let options = ["--env", "API_TOKEN=s3cr3t-7f41c09e"];
    let missing = [&["server", "add", "notes", "--yes"], &options[..], &["--", "/no/such/server"]].concat();
    changes_nothing(&home, &["cannot run `/no/such/server`"], || home.pawl(&missing));
    mock.on("initialize", exits);
    changes_nothing(&home, &["exit status: 3", "trace line 50.", "the last words"], || {
        add(&home, "notes", &mock, &options)
    });
    mock.on("initialize", floods);
    changes_nothing(&home, &["floods its stdout"], || add(&home, "notes", &mock, &options));
    mock.on("initialize", |_, _| Act::Error(-32603, "no licence"));
    mock.on("server/discover", |_, _| Act::Error(-32601, "method not found"));
    changes_nothing(&home, &["no licence"], || add(&home, "notes", &mock, &options));
    mock.on("initialize", |_, _| Act::Silence);
    changes_nothing(&home, &["did not answer in 1s", "start_timeout"], || {
        add(&home, "notes", &mock, &["--start-timeout", "1s"])
    });
    eventually("none is left running", || mock.state().processes == 0);
}

#[test]
fn a_server_that_breaks_after_it_was_added_is_explained_and_the_others_go_on() {
    let (home, _mock) = guarded(Dialect::STDIO);
    let names = ["exits", "floods", "hangs", "missing"];
    let mocks = names.map(|_| Mock::start(Dialect::STDIO));
    names.iter().zip(&mocks).for_each(|(name, mock)| _ = add(&home, name, mock, &[]).ok());
    mocks[0].on("initialize", exits);
    mocks[1].on("get_note", floods);
    mocks[2].on("initialize", |_, _| Act::Silence);
    edit_config(&home, "[servers.hangs]\n", "[servers.hangs]\nstart_timeout = '1s'\n");
    edit_config(&home, "[servers.missing]\ncommand = [", "[servers.missing]\ncommand = ['/no/such/server', ");
    let client = home.client();
    for (name, cause) in names.into_iter().zip(["the last words", "floods its stdout", "did not answer", "cannot run"])
    {
        assert_mentions(&failed_read(&client, &format!("{name}_get_note"), note("a")), &[&format!("`{name}`"), cause]);
        assert_eq!(read(&client, GET, note("a")), "first");
    }
    client.call("exits_reboot", json!({})).is("failed").changed(false).says("the last words");
}

#[test]
fn a_broken_schema_is_named_and_its_tool_can_be_left_out() {
    let home = Home::new();
    for (number, (key, schema)) in [
        ("inputSchema", json!({"type": "object", "properties": {"a": {"type": "strung"}}})),
        ("inputSchema", json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/Missing"}}})),
        ("inputSchema", json!({"type": "array"})),
        ("inputSchema", json!(null)),
        ("inputSchema", json!({"type": "object", "properties": {"confirm_token": {}}})),
        ("outputSchema", json!({"type": 7})),
    ]
    .into_iter()
    .enumerate()
    {
        let (mock, name) = (Mock::start(Dialect::PLAIN_HTTP), format!("s{number}"));
        mock.redefine("reboot", |tool| tool[key] = schema);
        changes_nothing(&home, &["`reboot`", "--without reboot"], || add(&home, &name, &mock, &[]));
        add(&home, &name, &mock, &["--without", "reboot"]).ok();
    }
    let client = home.client();
    assert!(lists(&client, "s0_get_note") && !lists(&client, "s0_reboot"));
}

#[test]
fn an_oversized_reply_fails_that_call_alone() {
    for dialect in [Dialect::STDIO, Dialect::SESSIONS, Dialect::PLAIN_HTTP] {
        let (home, mock) = guarded(dialect);
        configure(&home, "limits.reply = '64KiB'");
        let large = |_: &Value, _: &Peer| Act::Result(text(&"x".repeat(200_000), false).to_string());
        mock.on("search", large);
        mock.on("reboot", large);
        let client = home.client();
        assert_mentions(&failed_read(&client, "notes_search", json!({})), &["`notes`", "limits.reply"]);
        assert_eq!(read(&client, GET, note("a")), "first");
        client.redeem(&home.approved(&client, "notes_reboot", json!({}))).is("unknown").says("limits.reply");
        assert_eq!(mock.writes(), ["reboot"]);
    }
}

#[test]
fn a_wrong_recipe_is_named_with_its_line_and_calls_no_tool() {
    let (home, mock) = (Home::new(), Mock::start(Dialect::STDIO));
    for (old, new, words) in [
        ("tools.delete_note", "tools.delete_notes", ["recipes.toml:1", "the nearest is `delete_note`"]),
        (r#"tool = "get_note""#, r#"tool = "fetch_note""#, ["`fetch_note`", "no such tool"]),
        (r#"tool = "get_note""#, r#"tool = "archive""#, ["`archive`", "not accepted as a read"]),
        ("{ dry_run = true }", "{ dryRun = true }", ["`dryRun`", "no such argument"]),
        ("{ dry_run = true }", "{ dry_run = false }", ["`dry_run`", "would not make a dry run"]),
        ("note/{name}", "note/{title}", ["`title`", "not an argument"]),
        (r#"["password"]"#, r#"["password.new"]"#, ["`password.new`", "only a whole argument"]),
        ("needs =", "neds =", ["recipes.toml:1", "neds"]),
        (r#""present""#, "present", ["recipes.toml:4", "correct"]),
    ] {
        let recipes = write_recipes(&home, &RECIPES.replace(old, new));
        changes_nothing(&home, &words, || add(&home, "notes", &mock, &["--recipes", &recipes]));
    }
    let empty = write_recipes(&home, "\n");
    changes_nothing(&home, &["recipes.toml is empty"], || add(&home, "notes", &mock, &["--recipes", &empty]));
    changes_nothing(&home, &["filesystem"], || add(&home, "notes", &mock, &["--recipes", "bundled:nothing"]));
    changes_nothing(&home, &["no such tool"], || add(&home, "notes", &mock, &["--recipes", "bundled:memory"]));
    assert!(mock.received("tools/call").is_empty());
}

#[test]
fn an_add_that_is_not_accepted_or_has_wrong_options_changes_nothing() {
    let (home, mock) = guarded(Dialect::STDIO);
    let unaccepted = || Run::of(home.command(&["server", "add", "other", "--env", "A=b"]).args(mock.target()));
    changes_nothing(&home, &["--yes"], unaccepted);
    for (name, options, words) in [
        ("notes", &["--env", "A=b"][..], "already names"),
        ("secrets", &[], "already names"),
        ("../up", &["--env", "A=b"], "another name"),
        ("other", &["--env", "../A=b"], "--env takes"),
        ("other", &["--env", "PAWL_TEST_UNSET"], "PAWL_TEST_UNSET"),
        ("other", &["--without", "rebot"], "the nearest is `reboot`"),
        ("other", &["--guard", fixture("echo").to_str().unwrap()], "not one of the server's writes"),
    ] {
        changes_nothing(&home, &[words], || add(&home, name, &mock, options));
    }
    changes_nothing(&home, &["`rebot`"], || home.pawl(&["server", "update", "notes", "--yes", "--without", "rebot"]));
    mock.redefine("search", |tool| tool["description"] = "Other.".into());
    changes_nothing(&home, &["--yes"], || home.pawl(&["server", "update", "notes"]));
}

#[test]
fn the_filesystem_server_is_refused_a_directory_that_holds_pawls_credentials() {
    let (home, mock, work) = (Home::new(), Mock::start(Dialect::STDIO), tempfile::tempdir().unwrap());
    mock.state().name = "secure-filesystem-server".into();
    mock.redefine("put_note", |tool| tool["name"] = "write_file".into());
    let (work, safe) = (work.path(), work.path().join("safe"));
    fs::create_dir(&safe).unwrap();
    std::os::unix::fs::symlink(home.path(), work.join("link")).unwrap();
    let add = |dir: &str| {
        let mut command = home.command(&["server", "add", "fs", "--yes"]);
        Run::of(command.args(mock.target()).args(["safe", dir]).current_dir(work).env("HOME", home.path()))
    };
    for dir in [home.path().to_str().unwrap(), "link", "link/..", "~"] {
        changes_nothing(&home, &[&format!("`{dir}`"), "Pawl's home"], || add(dir));
    }
    assert_mentions(&add(safe.to_str().unwrap()).ok().text(), &["bundled:filesystem"]);
    assert!(lists(&home.client(), "fs_get_note"));

    let sound = home.config();
    for dir in ["link", "link/servers"] {
        home.write_config(&sound.replace(r#""safe""#, &format!("{dir:?}")));
        assert!(!lists(&home.client(), "fs_get_note"));
        assert_mentions(&home.pawl(&["doctor"]).refused().stdout, &["Pawl's home"]);
    }
}

//! `init`, `demo`, and what all commands have in common.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{Home, REMOVE, Run, assert_mentions, named};

#[test]
fn init_makes_a_private_home_and_says_what_to_do_next() {
    let outer = Home::empty();
    let home = outer.join("not/yet here");
    let run = outer.pawl(&["init", "--home", home.to_str().unwrap()]).ok();
    assert_mentions(&run.stdout, &["mcpServers", "serve", home.to_str().unwrap(), "read-only off"]);
    assert!(!outer.join("pawl.toml").exists(), "--home comes before PAWL_HOME");
    assert!(home.join("pawl.toml").is_file());
    for private in ["", "pawl.db", "secrets/workspace", "secrets/global"] {
        let mode = home.join(private).metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "others can reach {private:?}");
    }
}

#[test]
fn init_twice_changes_nothing_and_gives_no_second_token() {
    let home = Home::new();
    home.prepend_config("# mine");
    let before = (home.config(), home.audit());
    assert!(home.pawl(&["init", "--json"]).refused().json().get("admin_token").is_none());
    assert_eq!((home.config(), home.audit()), before);
}

#[test]
fn without_a_home_each_command_points_to_init_and_creates_nothing() {
    let home = Home::empty();
    for command in [&["serve"][..], &["approvals"], &["audit", "verify"], &["call", REMOVE, "{}"]] {
        assert_mentions(&home.pawl(command).refused().stderr, &["error: ", "help: ", "pawl init"]);
    }
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
}

#[test]
fn with_json_an_error_is_json_on_stdout() {
    let report = Home::empty().pawl(&["approvals", "--json"]).refused().json();
    assert!(report["error"].is_string() && report["help"].is_string(), "{report}");
}

#[test]
fn call_suggests_the_tool_that_a_typo_meant() {
    let run = Home::new().pawl(&["call", "secrets_remov", "{}"]).refused();
    assert_mentions(&run.text(), &[REMOVE]);
}

#[test]
fn call_without_a_terminal_takes_one_step_even_with_an_admin_token() {
    let home = Home::new();
    home.put_secret("KEY");
    let run = home.pawl_as(&home.admin, &["call", REMOVE, &named("KEY").to_string()]).ok();
    assert_mentions(&run.stdout, &["workspace/KEY", "confirm_token"]);
    assert!(home.approvals().is_empty());
    assert!(home.has_secret("KEY"));
}

#[test]
fn a_reader_that_has_gone_causes_no_panic() {
    let home = Home::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = home.command(&["audit", "list"]).stdout(writer).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
}

#[test]
fn the_demo_shows_every_stage_and_leaves_the_real_home_alone() {
    let home = Home::empty();
    let stages = ["read-only", "noop", "withdrawn", "stale", "executed", "replay", "verif"];
    let told = home.pawl_as("a token of the real home", &["demo"]).ok().stdout;
    assert_mentions(&told, &stages);
    let guarded = [
        r#"notes_read-note answers "Freeze on Thursday\nShip on Friday\n""#,
        "live state",
        "- Ship on Friday",
        "+ Ship on Monday",
        r#"release holds "Freeze on Thursday\nShip on Friday\n""#,
        "executed",
        r#"release holds "Freeze on Thursday\nShip on Monday\n""#,
    ];
    let mut rest = told.split_once("ideas is gone").unwrap().1;
    for line in guarded {
        rest = rest.split_once(line).unwrap_or_else(|| panic!("no {line:?}, or not in order:\n{told}")).1;
    }
    assert_eq!(fs::read_dir(home.path()).unwrap().count(), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_token_that_cannot_be_printed_is_an_error() {
    let output = Home::empty().command(&["init"]).stdout(fs::File::create("/dev/full").unwrap()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_mentions(&String::from_utf8_lossy(&output.stderr), &["output is lost"]);
}

#[test]
fn a_flag_outranks_a_variable_and_an_empty_variable_is_unset() {
    let home = Home::new();
    let server = ("PAWL_SERVER", "not a URL");
    Run::of(home.command(&["approvals"]).envs([server])).refused();
    Run::of(home.command(&["approvals", "--home", home.path().to_str().unwrap()]).envs([server])).ok();
    Run::of(home.command(&["approvals"]).envs([("PAWL_SERVER", ""), ("PAWL_CA_FILE", "")])).ok();
}

#[test]
fn with_json_bad_usage_is_json_too() {
    assert_mentions(Home::empty().pawl(&["--json", "deny"]).refused().json()["help"].as_str().unwrap(), &["ID"]);
}

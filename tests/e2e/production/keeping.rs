//! Backups, pruning, formats and a lost token.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;
use std::process::Stdio;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::{Value, json};

use crate::support::{ADD, Door, Home, Plan, Run, assert_mentions, eventually, valued};

/// A home with the default configuration around a store's file.
fn around(store: &Path) -> Home {
    let home = Home::empty();
    home.write_config("[plugins.secrets]\nsource = \"bundled:secrets\"\ndirs = { workspace = \"secrets\" }\n");
    fs::create_dir(home.join("secrets")).and(fs::copy(store, home.join("pawl.db"))).unwrap();
    home
}

#[test]
fn a_backup_taken_while_serving_is_whole() {
    let home = Home::new();
    let (client, file) = (home.client(), home.join("backup.db").display().to_string());
    let plan = home.approved_removal(&client, "KEY");
    client.redeem(&plan).is("executed");
    let calls: Vec<_> = (0..200).map(|n| client.send_call(ADD, valued(&format!("K{n}"), "value"))).collect();
    let head = home.pawl(&["store", "backup", &file, "--json"]).ok().json()["head"].take();
    calls.into_iter().for_each(|call| drop(client.answer(call).is("planned")));
    home.pawl(&["store", "backup", &file]).refused();

    let restored = around(file.as_ref());
    assert_eq!(restored.pawl(&["audit", "verify", "--json"]).ok().json()["head"], head);
    assert_eq!(restored.count("SELECT count(*) FROM plans"), restored.records("planned").len() as i64);
    assert_eq!(restored.confirm(&plan).is("executed")["replayed"], true);
    restored.pawl_as(&home.admin, &["user", "list"]).ok();
}

#[test]
fn ended_plans_are_forgotten_and_their_tokens_still_run_nothing() {
    let home = Home::new();
    home.set_lifetime("retention", "200ms");
    let (open, ended) = (home.requested_removal(&home, "OPEN"), home.approved_removal(&home, "KEY"));
    home.redeem(&ended).is("executed");
    home.put_secret("KEY");
    let client = home.client();
    eventually("one plan is left", || home.count("SELECT count(*) FROM plans") == 1);
    client.confirm(&ended).is("refused").says("audit log");
    client.status(&open).is("awaiting_approval");
    assert!(home.has_secret("KEY") && home.history(&ended).contains(&"executed".into()));
}

#[test]
fn pruning_exports_first_and_both_parts_verify() {
    let home = Home::new();
    let [old, newer, rest] = ["old", "newer", "rest"].map(|name| home.join(name).display().to_string());
    let prune =
        |age, file| home.pawl_as(&home.admin, &["audit", "prune", "--older-than", age, "--export", file, "--json"]);
    let (early, all) = (home.pawl(&["audit", "head"]).stdout, home.audit());
    assert_eq!(prune("1h", &old).ok().json()["pruned_through"], Value::Null);
    home.pawl(&["audit", "prune", "--older-than", "1ms", "--export", &old]).refused();
    prune("1ms", "/nowhere/to/write").refused();
    assert_eq!(home.audit(), all);

    prune("1ms", &old).ok();
    let exported: Vec<Value> =
        fs::read_to_string(&old).unwrap().lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!((exported, home.audit().len()), (all, 1));
    home.redeem(&home.approved_removal(&home, "KEY")).is("executed");
    home.pawl(&["audit", "verify", "--head", &early]).ok();
    prune("1ms", &old).refused();
    prune("1ms", &newer).ok();
    home.add_user("ana", "approver");
    home.pawl(&["audit", "export", &rest]).ok();

    let verify = |files: &[&str]| {
        Home::empty().pawl(
            &[vec!["audit", "verify", "--head", &early], files.iter().flat_map(|file| ["--file", file]).collect()]
                .concat(),
        )
    };
    verify(&[&old, &newer, &rest]).ok();
    verify(&[&old, &rest]).refused();
    fs::write(&old, fs::read_to_string(&old).unwrap().replace("initialized", "initialised")).unwrap();
    assert_mentions(&verify(&[&old]).refused().stderr, &["record 1"]);

    // A cut at the front, made to look like a pruning.
    let first = home.audit().remove(0);
    let base = json!({"seq": first["seq"], "head": first["hash"]});
    home.sql(&format!(
        "DELETE FROM audit WHERE seq = {}; UPDATE meta SET value = '{base}' WHERE name = 'base'",
        first["seq"]
    ));
    home.pawl(&["audit", "verify"]).refused();
}

#[test]
fn a_dash_is_not_taken_for_a_file_name() {
    let home = Home::new();
    for command in ["audit export -", "store backup -", "audit prune --older-than 1ms --export -"] {
        let mut command = home.command(&command.split(' ').collect::<Vec<_>>());
        let run = Run::of(command.env("PAWL_TOKEN", &home.admin).current_dir(home.path())).refused();
        assert!(!home.join("-").exists());
        assert_mentions(&run.stderr, &["name a file"]);
    }
}

#[test]
fn a_filter_that_matches_nothing_says_so() {
    let home = Home::new();
    let (none, some) =
        (home.pawl(&["audit", "list", "--kind", "Mode"]).ok(), home.pawl(&["audit", "list", "--kind", "mode"]).ok());
    assert!(none.stdout.is_empty() && some.stderr.is_empty());
    assert_mentions(&none.stderr, &["No record matches"]);
}

#[test]
fn a_store_from_a_newer_release_is_refused_untouched() {
    let home = around(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/store-format-1.db"));
    home.sql("UPDATE meta SET value = '2' WHERE name = 'format'");
    let before = fs::read(home.join("pawl.db")).unwrap();
    for command in
        [&["serve"][..], &["read-only", "on"], &["init"], &["store", "backup", &home.join("b").display().to_string()]]
    {
        let said = home.pawl(command).refused().stderr;
        assert!(said.contains("upgrade") || command == ["init"], "{said}");
    }
    assert_eq!(fs::read(home.join("pawl.db")).unwrap(), before);
}

#[test]
fn a_store_of_format_1_opens_whole() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let known: Value = serde_json::from_slice(&fs::read(fixtures.join("store-format-1.json")).unwrap()).unwrap();
    let (home, text) =
        (around(&fixtures.join("store-format-1.db")), |value: &Value| value.as_str().unwrap().to_owned());
    home.pawl(&["audit", "verify", "--head", &text(&known["head"])]).ok();
    assert_mentions(
        &home.pawl_as(&text(&known["admin_token"]), &["user", "list"]).ok().stdout,
        &["approver", "owned by"],
    );
    // Its grant has lapsed since, but must still be read to be found so.
    assert!(home.grants().len() <= 1 && home.count("SELECT count(*) FROM grants") == 1);
    for plan in known["plans"].as_array().unwrap() {
        let [id, token, tool] = ["id", "token", "tool"].map(|field| text(&plan[field]));
        home.confirm(&Plan { id, token, tool, arguments: plan["arguments"].clone(), preview: Value::Null })
            .is(&text(&plan["status"]));
    }
    home.plan(ADD, valued("NEW", "value"));
    home.pawl(&["audit", "verify"]).ok();
}

#[test]
fn a_lost_admin_token_is_replaced_only_at_a_terminal_and_loudly() {
    let home = Home::new();
    let plan = home.approved_removal(&home, "KEY");
    home.pawl(&["user", "recover", "rescue"]).refused();

    let mut keyboard = fs::File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap());
    let name = grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).and_then(|()| ptsname(&keyboard, [])).unwrap();
    let terminal = fs::OpenOptions::new().read(true).write(true).open(name.to_str().unwrap()).unwrap();
    keyboard.write_all(b"y\n").unwrap();
    let mut recover = home.command(&["user", "recover", "rescue"]);
    assert!(
        recover.stdin(terminal.try_clone().unwrap()).stdout(terminal).stderr(Stdio::null()).status().unwrap().success()
    );
    drop(recover);
    let mut screen = String::new();
    _ = keyboard.read_to_string(&mut screen);

    assert_eq!(home.records("recovery")[0]["user"], "rescue");
    home.pawl_as(screen.split_whitespace().last().unwrap(), &["read-only", "off"]).ok();
    home.confirm(&plan).is("withdrawn");
}

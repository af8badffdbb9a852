//! Backups, pruning, exports and a lost token.

use std::fs;

use serde_json::{Value, json};

use crate::support::{ADD, EntryPoint, Home, Run, Terminal, assert_mentions, eventually, valued};

#[test]
fn a_backup_taken_while_serving_is_consistent() {
    let home = Home::new();
    let (client, file) = (home.client(), home.join("backup.db").display().to_string());
    let plan = home.approved_removal(&client, "KEY");
    client.redeem(&plan).is("executed");
    let calls: Vec<_> = (0..200).map(|n| client.send_call(ADD, valued(&format!("K{n}"), "value"))).collect();
    let head = home.pawl(&["store", "backup", &file, "--json"]).ok().json()["head"].take();
    calls.into_iter().for_each(|call| drop(client.answer(call).is("planned")));
    home.pawl(&["store", "backup", &file]).refused();

    let restored = home.restored_from(file.as_ref());
    [&home, &restored].iter().for_each(|it| drop(it.pawl(&["audit", "verify", "--head", head.as_str().unwrap()]).ok()));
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

    // Deleting the first record and moving the base, as pruning would, must not verify.
    let first = home.audit().remove(0);
    let base = json!({"seq": first["seq"], "head": first["hash"]});
    home.sql(&format!(
        "DELETE FROM audit WHERE seq = {}; UPDATE meta SET value = '{base}' WHERE name = 'base'",
        first["seq"]
    ));
    home.pawl(&["audit", "verify"]).refused();
}

#[test]
fn an_export_that_starts_from_a_wrong_number_is_an_error() {
    let home = Home::new();
    let file = home.join("export").display().to_string();
    home.pawl(&["audit", "export", &file]).ok();
    let export = fs::read_to_string(&file).unwrap();
    for seq in [i64::MAX, i64::MAX - 1, i64::MIN, 7] {
        fs::write(&file, export.replacen("\"seq\":0", &format!("\"seq\":{seq}"), 1)).unwrap();
        assert_mentions(&home.pawl(&["audit", "verify", "--file", &file]).refused().stderr, &["does not verify"]);
    }
    fs::write(&file, format!("\u{feff}{}\r\n", export.replace('\n', "\r\n"))).unwrap();
    home.pawl(&["audit", "verify", "--file", &file]).ok();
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
fn a_lost_admin_token_is_replaced_only_at_a_terminal_and_is_audited() {
    let home = Home::new();
    let plan = home.approved_removal(&home, "KEY");
    home.pawl(&["user", "recover", "rescue"]).refused();

    let mut terminal = Terminal::run(&home.command(&["user", "recover", "rescue"]));
    terminal.answer("Go ahead?", "y");
    let screen = terminal.finish().ok().stdout;

    assert_eq!(home.records("recovery")[0]["user"], "rescue");
    home.pawl_as(screen.split_whitespace().last().unwrap(), &["read-only", "off"]).ok();
    home.confirm(&plan).is("withdrawn");
}

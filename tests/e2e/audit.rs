//! The audit log records every step, holds no secret, and shows tampering.

use std::fs;

use serde_json::{Value, json};

use crate::support::{ADD, EntryPoint, Home, Plan, REMOVE, assert_mentions, eventually, named, valued};

fn head(home: &Home) -> String {
    home.pawl(&["audit", "head"]).ok().stdout.trim().to_owned()
}

#[test]
fn the_log_records_the_caller_the_preview_the_approver_and_the_outcome() {
    let home = Home::new();
    let ana = home.add_user("ana", "approver");
    let plan = home.requested_removal(&home, "KEY");
    home.decide(&ana, "approve", &plan).ok();
    home.redeem(&plan).is("executed");

    let kinds = ["planned", "requested", "vote", "approved", "running", "executed"];
    assert_eq!(home.history(&plan), kinds);
    let record = |kind| home.records(kind).remove(0);
    assert_eq!(record("planned")["actor"], "local");
    assert_eq!(record("planned")["tool"], REMOVE);
    let shown = ["summary", "digest"].map(|field| plan.preview[field].as_str().unwrap());
    assert_mentions(&record("planned").to_string(), &shown);
    assert_eq!(record("vote")["actor"], "ana");
    assert_eq!(record("vote")["reason"], "as discussed");
    assert_mentions(&record("executed").to_string(), &["answered", r#""changed":true"#]);
    assert_mentions(&home.pawl(&["audit", "list"]).ok().stdout, &[&plan.id, "ana", "executed"]);
}

#[test]
fn reads_and_refusals_are_recorded_while_the_server_runs() {
    let home = Home::new();
    let client = home.client();
    client.call("secrets_list", json!({})).is("ok");
    client.call(REMOVE, named("MISSING")).is("noop");
    client.call(REMOVE, json!({})).is("invalid");
    home.set_read_only(true);
    client.call(REMOVE, named("KEY")).is("refused");
    for kind in ["read", "noop", "invalid", "refused"] {
        eventually(&format!("there is a record of kind {kind}"), || home.records(kind).len() == 1);
    }
}

#[test]
fn a_saved_head_verifies_as_the_log_grows() {
    let home = Home::new();
    let saved = head(&home);
    let last = home.audit().pop().unwrap();
    let as_json = home.pawl(&["audit", "head", "--json"]).ok().json();
    assert_eq!(as_json, json!({"seq": last["seq"], "head": saved}));
    assert_eq!(last["hash"], saved);

    home.add_user("ana", "approver");
    assert_ne!(head(&home), saved);
    home.pawl(&["audit", "verify", "--head", &saved]).ok();
    home.pawl(&["audit", "verify", "--head", &"0".repeat(saved.len() - 1)]).refused();
}

#[test]
fn any_edit_reordering_or_cut_fails_verification() {
    let original = Home::new();
    let plan = original.approved_removal(&original, "KEY");
    original.redeem(&plan).is("executed");
    let saved = head(&original);

    let verify_after = |sql: &str| {
        let copy = Home::empty();
        copy.write_config("# No plugins.");
        let path = copy.join("pawl.db");
        original.pawl(&["store", "backup", path.to_str().unwrap()]).ok();
        copy.sql(sql);
        copy.pawl(&["audit", "verify", "--head", &saved])
    };
    verify_after("").ok();
    for tampering in [
        "UPDATE audit SET actor = 'mallory' WHERE kind = 'vote'",
        "UPDATE audit SET kind = 'denied' WHERE kind = 'approved'",
        "UPDATE audit SET tool = 'secrets_list' WHERE kind = 'running'",
        "UPDATE audit SET plan = NULL WHERE kind = 'running'",
        "UPDATE audit SET at = (SELECT at FROM audit WHERE seq = 1) WHERE kind = 'vote'",
        "UPDATE audit SET detail = replace(detail, 'discussed', 'ordered') WHERE kind = 'vote'",
        "UPDATE audit SET seq = -seq WHERE seq IN (3, 4); UPDATE audit SET seq = 7 + seq WHERE seq < 0",
        "DELETE FROM audit WHERE seq = 1",
        "DELETE FROM audit WHERE kind = 'vote'",
        "DELETE FROM audit WHERE kind = 'executed'",
        "DELETE FROM audit",
    ] {
        println!("{tampering}");
        verify_after(tampering).refused();
    }
}

#[test]
fn secret_arguments_and_user_tokens_are_in_no_result_log_or_record() {
    const MARKER: &str = "marker-7f3a9c41";
    let home = Home::new();
    let ana = home.add_user("ana", "approver");
    let client = home.client();
    let mut seen = String::new();

    let [executed, denied, stale] = ["A", "B", "C"].map(|it| client.request(ADD, valued(it, MARKER)));
    seen += &home.pawl(&["approvals"]).ok().text();
    seen += &Value::from(home.approvals()).to_string();
    seen += &home.pawl_as(&ana, &["approve", &executed.id, &stale.id]).ok().text();
    seen += &home.deny(&denied).ok().text();
    home.put_secret("C");
    client.redeem(&executed).is("executed");
    client.confirm(&denied).is("denied");
    client.redeem(&stale).is("stale");
    client.call(ADD, valued("A", MARKER)).is("refused");
    client.confirm(&Plan { token: "wrong".into(), ..denied }).is("refused");
    for invalid in [
        valued("../D", MARKER),
        json!({"name": "D", "scope": "nowhere", "value": MARKER}),
        json!({"name": "D", "scope": "workspace", "value": [MARKER]}),
        json!({"name": "D", "scope": "workspace", "valeu": MARKER}),
        json!({"value": MARKER}),
    ] {
        client.call(ADD, invalid).is("invalid");
    }
    client.call("secrets_list", json!({})).is("ok");
    client.call("pawl_status", json!({}));
    let unparsable = format!(r#"{{"name": "D", "value": "{MARKER}""#);
    seen += &home.pawl(&["call", ADD, &unparsable]).refused().text();

    // Killed, so that the write-ahead log is left to be searched too.
    eventually("the read is recorded", || !home.records("read").is_empty());
    client.kill();
    seen += &(client.stdout() + &client.stderr());
    for entry in fs::read_dir(home.path()).unwrap() {
        let path = entry.unwrap().path();
        if path.is_file() {
            seen += &String::from_utf8_lossy(&fs::read(path).unwrap());
        }
    }
    assert_eq!(fs::read_to_string(home.secret_path("A")).unwrap(), MARKER);
    for secret in [MARKER, &ana, &home.admin] {
        assert!(!seen.contains(secret), "{secret} leaked");
    }
}

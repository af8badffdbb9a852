//! `pawl_status`, `pawl_cancel` and `pawl_undo`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{ADD, Client, EntryPoint, Home, Plan, assert_mentions, valued};

const UNDO: &str = "pawl_undo";

fn about(plan: &Plan) -> Value {
    json!({"plan_id": plan.id})
}

fn add_secret(home: &Home, client: &Client, name: &str) -> Plan {
    let plan = home.approved(client, ADD, valued(name, "value"));
    client.redeem(&plan).is("executed");
    plan
}

#[test]
fn status_follows_a_plan_and_never_advances_it() {
    let home = Home::new();
    let client = home.client();
    let plan = home.planned_removal(&client, "KEY");
    assert_eq!(client.status(&plan).is("planned")["plan"], plan.preview);
    client.confirm(&plan);
    client.status(&plan).is("awaiting_approval");
    home.approve(&plan).ok();
    client.status(&plan).is("approved");
    assert!(home.has_secret("KEY"));
    client.redeem(&plan);
    assert_eq!(client.status(&plan).is("executed")["output"]["removed"], true);
}

#[test]
fn status_without_an_id_lists_the_open_plans() {
    let home = Home::new();
    let client = home.client();
    let (first, second) = (home.planned_removal(&client, "A"), home.requested_removal(&client, "B"));
    let listed = client.call("pawl_status", json!({})).is("ok");
    assert_mentions(&listed["output"].to_string(), &[&first.id, &second.id]);
}

#[test]
fn an_unknown_plan_is_an_error_that_names_it() {
    let home = Home::new();
    let client = home.client();
    for tool in ["pawl_status", "pawl_cancel", UNDO] {
        assert!(client.call(tool, json!({"plan_id": "nonesuch"})).says("nonesuch").is_error());
    }
}

#[test]
fn cancel_does_not_rewrite_an_outcome() {
    let home = Home::new();
    let client = home.client();
    let plan = add_secret(&home, &client, "KEY");
    client.call("pawl_cancel", about(&plan));
    client.status(&plan).is("executed");
    assert!(home.records("withdrawn").is_empty());
    assert!(home.has_secret("KEY"));
}

#[test]
fn undo_goes_through_the_same_gate_once() {
    let home = Home::new();
    let client = home.client();
    let added = add_secret(&home, &client, "KEY");
    let undo = client.request(UNDO, about(&added));
    assert_eq!(undo.preview["changes"][0]["resource"], "workspace/KEY");
    home.approve(&undo).ok();
    assert!(home.has_secret("KEY"));
    client.redeem(&undo).is("executed").changed(true);
    assert!(!home.has_secret("KEY"));

    home.put_secret("KEY");
    assert_eq!(client.confirm(&undo).is("executed")["replayed"], true);
    client.call(UNDO, about(&added)).is("refused");
    assert!(home.has_secret("KEY"));
}

#[test]
fn undo_refuses_a_target_that_has_since_changed() {
    let home = Home::new();
    let client = home.client();
    let added = add_secret(&home, &client, "KEY");
    fs::remove_file(home.secret_path("KEY")).unwrap();
    home.put_secret("KEY");
    client.call(UNDO, about(&added)).is("refused").changed(false);
    assert!(home.has_secret("KEY"));
}

#[test]
fn undo_refuses_what_is_irreversible_or_has_not_run() {
    let home = Home::new();
    let client = home.client();
    let pending = client.request(ADD, valued("NEW", "value"));
    let removal = home.approved_removal(&client, "KEY");
    client.redeem(&removal).is("executed");
    for plan in [pending, removal] {
        client.call(UNDO, about(&plan)).is("refused");
    }
    assert_eq!(home.records("planned").len(), 2);
}

#[test]
fn undo_does_not_bypass_allow() {
    let home = Home::new();
    home.prepend_config(r#"allow = ["secrets_add", "pawl_*"]"#);
    let client = home.client();
    let added = add_secret(&home, &client, "KEY");
    client.call(UNDO, about(&added)).is("refused").says("allow");
    assert!(home.has_secret("KEY"));
}

//! Bad arguments are answered at once, by name, with no plan and no prompt.

use serde_json::{Value, json};

use crate::support::{ADD, EntryPoint, Home, REMOVE, assert_mentions, named, valued};

#[test]
fn a_bad_argument_is_named_and_never_dropped() {
    let home = Home::new();
    home.put_secret("KEY");
    let client = home.client();
    for (tool, arguments, bad_argument) in [
        (REMOVE, json!({"name": "KEY", "scope": "workspace", "dryRun": true}), "dryRun"),
        (REMOVE, json!({"scope": "workspace"}), "name"),
        (REMOVE, json!({"name": 7, "scope": "workspace"}), "name"),
        (REMOVE, json!({"name": "KEY", "scope": "galaxy"}), "scope"),
        (REMOVE, json!({"name": "KEY", "scope": "workspace", "confirm_token": 1}), "confirm_token"),
        (ADD, json!({"name": "NEW", "scope": "workspace"}), "value"),
        (ADD, json!({"name": "NEW", "scope": "workspace", "value": {"$secret": "value"}}), "value"),
        ("secrets_list", json!({"scop": "global"}), "scop"),
        ("secrets_list", json!({"confirm_token": "x"}), "confirm_token"),
        ("pawl_status", json!({"planId": "x"}), "planId"),
        ("pawl_cancel", json!({}), "plan_id"),
    ] {
        client.call(tool, arguments.clone()).is("invalid").says(bad_argument);
        home.call(tool, arguments).is("invalid").says(bad_argument);
    }
    assert!(home.records("planned").is_empty());
    assert!(home.has_secret("KEY"));
}

#[test]
fn an_unknown_argument_beside_a_good_token_runs_nothing() {
    let home = Home::new();
    let plan = home.approved_removal(&home, "KEY");
    let mut arguments = plan.confirming();
    arguments["dryRun"] = true.into();
    home.call(REMOVE, arguments).is("invalid").says("dryRun");
    assert!(home.has_secret("KEY"));
}

#[test]
fn the_order_and_spelling_of_the_json_do_not_make_another_intent() {
    let home = Home::new();
    let plan = home.planned_removal(&home, "KEY");
    let respelt = r#"{ "scope": "workspace", "name": "\u004bEY" }"#;
    assert_eq!(home.pawl(&["call", REMOVE, respelt, "--json"]).ok().json()["plan"]["id"], plan.id);
}

#[test]
fn arguments_over_a_mebibyte_are_invalid() {
    let home = Home::new();
    let client = home.client();
    let oversized = client.call(ADD, valued("BIG", &"x".repeat(1 << 20))).is("invalid").says("MiB");
    assert!(oversized.to_string().len() < 2000, "the answer repeats the argument");
    client.call(ADD, valued("FITS", &"x".repeat(60_000))).is("planned");
}

#[test]
fn arguments_over_64_levels_deep_are_invalid() {
    let home = Home::new();
    let client = home.client();
    // The object of arguments is itself the first level.
    let nested = |levels| json!({"scope": (1..levels).fold(Value::Null, |inner, _| json!([inner]))});
    client.call("secrets_list", nested(65)).is("invalid").says("64");
    client.call("secrets_list", nested(64)).is("invalid").says("scope");
}

#[test]
fn the_command_line_refuses_arguments_that_are_not_a_json_object() {
    let home = Home::new();
    for arguments in ["{name: KEY}", "[]", "\"KEY\""] {
        let run = home.pawl(&["call", REMOVE, arguments]).refused();
        assert_mentions(&run.text(), &["JSON"]);
    }
    home.call(REMOVE, named("KEY")).is("noop");
}

#[test]
fn a_whole_number_may_have_a_fraction_and_a_pattern_is_put_in_words() {
    let home = Home::new();
    ["A", "B"].iter().for_each(|name| home.put_secret(name));
    let page = home.call("secrets_list", json!({"limit": 1.0, "after": ""})).is("ok");
    assert_eq!(page["output"]["secrets"], json!([{"scope": "workspace", "name": "A"}]));
    home.call(REMOVE, named("a/b")).is("invalid").says("no slash");
}

//! No digest depends on the order of an object's keys. `scripts/test-full key_order` runs these with a serde_json that
//! keeps that order.

use crate::support::{ADD, Home};

#[test]
fn a_call_is_the_same_in_any_order_and_wherever_its_token_stands() {
    let home = Home::new();
    let call = |fields: &[&str]| home.pawl(&["call", "--json", ADD, &format!("{{{}}}", fields.join(","))]).ok().json();
    let [name, value, scope] = [r#""name":"KEY""#, r#""value":"hunter2""#, r#""scope":"workspace""#];
    let planned = call(&[name, value, scope]);
    assert_eq!(call(&[scope, name, value])["plan"]["id"], planned["plan"]["id"]);
    let token = format!(r#""confirm_token":{}"#, planned["token"]);
    assert_eq!(call(&[&token, value, scope, name])["status"], "awaiting_approval");
    home.pawl_as(&home.admin, &["approve", planned["plan"]["id"].as_str().unwrap()]).ok();
    assert_eq!(call(&[value, &token, name, scope])["status"], "executed");
    assert_eq!(call(&[scope, value, name, &token])["replayed"], true);
    assert!(home.has_secret("KEY"));
}

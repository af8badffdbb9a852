//! The host holds an author's guard to the tools that the admin accepted.
//!
//! The bundled guard's component stands in for one. Given `settings` directly, it does what no recipe may ask for.

use serde_json::json;

use super::mock::{Dialect, Mock, write_tool};
use super::{DELETE, configure, guard, note};
use crate::support::{EntryPoint, Home, sha256};

/// A server whose tool `write` has a guard that calls `tool` and follows `recipe`.
fn with_guard(tool: &str, recipe: &str) -> (Home, Mock) {
    let mock = Mock::start(Dialect::STDIO);
    mock.state().tools.push(write_tool("write", json!({"type": "object", "properties": {"dry_run": {}}})));
    let (home, mock) = guard(mock, &["--without", "reboot"]);
    let component = concat!(env!("CARGO_MANIFEST_DIR"), "/components/guard.wasm");
    let digest = sha256(&std::fs::read(component).unwrap());
    let settings = format!("{{ tool = {tool:?}, json = false, recipe = {{ {recipe} }} }}");
    configure(&home, &format!("guard = {component:?}\nsha256 = {digest:?}\nsettings = {settings}"));
    (home, mock)
}

fn reading_with(tool: &str) -> String {
    format!("changes = [{{ resource = 'mine', before = {{ tool = {tool:?}, arguments = {{ name = 'a' }} }} }}]")
}

#[test]
fn it_previews_the_tools_that_it_names_and_leaves_the_rest_to_the_recipes() {
    let (home, mock) = with_guard("write", &reading_with("get_note"));
    let client = home.client();
    assert_eq!(client.plan(DELETE, note("a")).preview["changes"][0]["resource"], "note/a");
    let plan = home.approved(&client, "notes_write", json!({}));
    assert_eq!((&plan.preview["changes"][0]["before"], &plan.preview["risk"]), (&json!("first"), &json!("medium")));
    client.redeem(&plan).is("executed");
    assert_eq!(mock.writes(), ["write"]);
}

#[test]
fn it_cannot_write_in_a_preview_or_plan_a_call_that_was_not_accepted() {
    for (tool, recipe, why) in [
        ("write", &*reading_with("delete_note"), "not accepted as a read"),
        ("write", &*reading_with("reboot"), "not accepted as a read"),
        ("write", "changes = [{}], dry_run = { dry_run = true }", "has no dry run"),
        ("reboot", "changes = [{}]", "not accepted as a write"),
    ] {
        let (home, mock) = with_guard(tool, recipe);
        assert!(home.call("notes_write", json!({})).says(why).is_error());
        assert!(mock.received("tools/call").is_empty());
    }
}

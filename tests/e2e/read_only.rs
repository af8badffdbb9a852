//! Read-only mode and `allow` hide and refuse tools at every entry point.

use serde_json::json;

use crate::support::{ADD, Client, EntryPoint, Home, Plan, REMOVE, Revision, Server, assert_mentions, named, valued};

const READS: [&str; 3] = ["pawl_cancel", "pawl_status", "secrets_list"];

fn sorted_tools(client: &Client) -> Vec<String> {
    let mut names = client.tool_names();
    names.sort();
    names
}

#[track_caller]
fn assert_refuses_writes(home: &Home, entry_point: &impl EntryPoint) {
    home.put_secret("KEY");
    entry_point.call(REMOVE, named("KEY")).is("refused").changed(false).says("read-only");
    entry_point.call(ADD, valued("NEW", "value")).is("refused");
    entry_point.call("pawl_undo", json!({"plan_id": "any"})).is("refused").says("read-only");
    entry_point.call("secrets_list", json!({})).is("ok");
    assert!(home.has_secret("KEY") && !home.has_secret("NEW"));
}

#[test]
fn a_new_home_hides_and_refuses_every_write() {
    let home = Home::initialized();
    assert!(home.is_read_only());
    for revision in Revision::ALL {
        let client = home.client_speaking(revision);
        assert_eq!(sorted_tools(&client), READS);
        assert_refuses_writes(&home, &client);
    }
    assert_refuses_writes(&home, &home);
    assert!(home.records("planned").is_empty());
}

#[test]
fn anyone_can_turn_it_on_and_only_an_admin_off() {
    let home = Home::new();
    let others = [home.add_user("ana", "approver"), home.add_user("bot", "agent"), "guess".into()];
    home.pawl(&["read-only", "on"]).ok();
    home.pawl(&["read-only", "off"]).refused();
    for token in others {
        home.pawl_as(&token, &["read-only", "off"]).refused();
    }
    assert!(home.is_read_only());
    home.set_read_only(false);
    assert!(!home.is_read_only());
    assert_eq!(home.records("mode").len(), 3);
}

#[test]
fn turning_it_on_withdraws_every_open_plan_for_good() {
    let home = Home::new();
    let client = home.client();
    let names = ["PLANNED", "REQUESTED", "APPROVED"];
    let plans = [
        home.planned_removal(&client, names[0]),
        home.requested_removal(&client, names[1]),
        home.approved_removal(&client, names[2]),
    ];
    let waiting = client.send_waiting(&plans[1]);
    home.set_read_only(true);
    assert!(client.answer(waiting).is_error());
    assert!(home.approvals().is_empty());
    for plan in &plans {
        assert!(client.confirm(plan).changed(false).is_error());
        assert!(home.confirm(plan).changed(false).is_error());
    }
    assert_refuses_writes(&home, &client);

    home.set_read_only(false);
    for plan in &plans {
        client.confirm(plan).is("withdrawn").says("read-only");
    }
    assert!(names.iter().all(|name| home.has_secret(name)));
}

#[test]
fn a_spent_token_still_tells_its_outcome() {
    let home = Home::new();
    let plan = home.approved_removal(&home, "KEY");
    home.redeem(&plan).is("executed");
    home.put_secret("KEY");
    home.set_read_only(true);
    assert_eq!(home.confirm(&plan).is("executed").changed(true)["replayed"], true);
    home.append_config("[[rules]]\ndeny = true");
    home.confirm(&plan).is("executed").changed(true);
    assert!(home.has_secret("KEY"));
}

#[track_caller]
fn assert_pinned(home: &Home, client: &Client, approved: &Plan) {
    assert_eq!(sorted_tools(client), READS);
    client.confirm(approved).is("refused");
    assert!(home.has_secret("APPROVED"));
    assert_refuses_writes(home, client);
}

#[test]
fn the_flag_pins_it_on_in_that_process_alone() {
    let home = Home::new();
    let plan = home.approved_removal(&home, "APPROVED");
    let pinned = Client::over_pipes(home.command(&["serve", "--read-only"]), Revision::June2025);
    assert_pinned(&home, &pinned, &plan);
    home.redeem(&plan).is("executed");
}

#[test]
fn the_configuration_pins_it_on_whatever_the_store_says() {
    let home = Home::new();
    let plan = home.approved_removal(&home, "APPROVED");
    home.prepend_config("read_only = true");
    assert_pinned(&home, &home.client(), &plan);
    assert_refuses_writes(&home, &home);
}

#[test]
fn writes_are_not_turned_on_where_a_pin_would_hide_it() {
    let home = Home::initialized();
    let pinned = Server::start(home.command(&["serve", "--http", "127.0.0.1:0", "--read-only"]));
    let through_server = home.pawl_as(&home.admin, &["read-only", "off", "--server", &pinned.url()]);
    home.prepend_config("read_only = true");
    for attempt in [through_server, home.pawl_as(&home.admin, &["read-only", "off"])] {
        assert_mentions(&attempt.refused().stderr, &["pinned"]);
    }
    assert!(home.records("mode").is_empty());
}

#[test]
fn allow_lists_the_only_tools_that_can_be_called() {
    let home = Home::new();
    let plan = home.approved_removal(&home, "KEY");
    home.prepend_config(r#"allow = ["secrets_a*", "secrets_list"]"#);
    let client = home.client();
    assert_eq!(sorted_tools(&client), [ADD, "secrets_list"]);
    for entry_point in [&client as &dyn EntryPoint, &home] {
        entry_point.call(REMOVE, named("KEY")).is("refused").says("allow");
        entry_point.confirm(&plan).is("refused");
        entry_point.call("pawl_status", json!({})).is("refused");
        entry_point.call(ADD, valued("NEW", "value")).is("planned");
    }
    assert!(home.has_secret("KEY"));
}

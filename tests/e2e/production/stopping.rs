//! A running plan stops before its next effect.

use serde_json::{Value, json};

use super::{BUMP, Backend, bump};
use crate::support::{EntryPoint, Home, Revision, eventually};

/// Does `stop` while the first of a plan's two effects is unanswered.
#[track_caller]
fn assert_stops(because: &str, stop: impl FnOnce(&Home, &dyn EntryPoint)) {
    let home = Home::new();
    let backend = Backend::for_home(&home, "/bumps", "");
    let (server, token) = (home.server(), home.add_user("bot", "agent"));
    let (agent, held) = (server.agent(&token, Revision::July2026), backend.hold.lock());
    let plan = home.approved(&agent, BUMP, bump("t"));
    let (_, mut call) = agent.send_call(BUMP, plan.confirming());
    backend.await_bump();
    stop(&home, &agent);
    drop(held);

    let answer = call.answer().is("failed").changed(Value::Null).says(because).says("1 of 2 effects");
    assert_eq!([0, 1].map(|effect| &answer["plan"]["effects"][effect]["status"]), ["answered", "unsent"]);
    assert_eq!(backend.bumps(), ["t/1"]);
}

#[test]
fn when_read_only_is_turned_on() {
    assert_stops("read-only", |home, _| home.set_read_only(true));
}

#[test]
fn when_read_only_is_turned_on_and_at_once_off() {
    assert_stops("read-only", |home, _| [true, false].into_iter().for_each(|on| home.set_read_only(on)));
}

#[test]
fn when_read_only_is_pinned() {
    assert_stops("pinned", |home, agent| {
        home.prepend_config("read_only = true");
        eventually("the pin is in force", || agent.call("pawl_status", json!({}))["output"]["read_only"] == true);
    });
}

#[test]
fn when_its_caller_is_removed() {
    assert_stops("removed", |home, _| drop(home.pawl_as(&home.admin, &["user", "remove", "bot"]).ok()));
}

#[test]
fn a_long_removal_leaves_every_file_that_it_had_not_reached() {
    let home = Home::new();
    let names: Vec<_> = (0..1000).map(|number| format!("KEY_{number:03}")).collect();
    names.iter().for_each(|name| home.put_secret(name));
    let client = home.client();
    let plan = home.approved(&client, "secrets_remove_many", json!({"names": names, "scope": "workspace"}));
    let left = || names.iter().filter(|name| home.has_secret(name)).count();
    let call = client.send_call(&plan.tool, plan.confirming());
    eventually("the first file has gone", || !home.has_secret(&names[0]));
    // The mode is set by SQL, since a `pawl` command could take longer than the remaining removals.
    home.sql("UPDATE meta SET value = 'read_only' WHERE name = 'mode'");
    let left_when_stopped = left();

    client.answer(call);
    client.redeem(&plan).is("failed").says(&format!("{} of 1000 effects", 1000 - left()));
    assert!(left() > 0 && left() + 1 >= left_when_stopped, "{} of {left_when_stopped} are left", left());
}

#[test]
fn a_plan_that_the_switch_could_not_withdraw_does_not_outlive_it() {
    let home = Home::new();
    let plan = home.approved_removal(&home, "KEY");
    home.break_store_when("NEW.kind = 'withdrawn'");
    home.set_read_only(true);
    home.confirm(&plan).is("refused");
    home.repair_store();
    home.set_read_only(false);
    home.confirm(&plan).is("withdrawn");
    assert!(home.has_secret("KEY"));
}

//! Outcomes that are unknown.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{BUMP, Backend, bump};
use crate::support::{ADD, Door, Home, Visitor, assert_mentions, eventually, valued};

#[test]
fn an_executor_paused_past_its_lease_sends_no_more_and_its_late_word_is_kept() {
    let home = Home::new();
    let backend = Backend::for_home(&home, "/bumps", "");
    home.set_lifetime("lease", "2s");
    let (client, held) = (home.client(), backend.hold.lock());
    let plan = home.approved(&client, BUMP, bump("t"));
    let call = client.send_call(BUMP, plan.confirming());
    backend.await_bump();
    // With the store's lock in hand, so that the executor is not stopped while it has it.
    home.locked(|| client.signal(Signal::STOP));
    home.await_status(&plan, "unknown");
    drop(held);
    client.signal(Signal::CONT);

    let late = client.answer(call).is("unknown").changed(Value::Null);
    assert_eq!([0, 1].map(|effect| &late["plan"]["effects"][effect]["status"]), ["answered", "unsent"]);
    assert_eq!(*backend.bumps.lock(), ["t/1"]);
    assert!(home.history(&plan).ends_with(&["unknown".into(), "late_outcome".into()]));
}

#[test]
fn an_unknown_outcome_is_prominent_until_an_admin_records_a_finding() {
    let home = Home::new();
    home.set_lifetime("lease", "1s");
    let plan = home.approved(&home, ADD, valued("KEY", "value"));
    home.strand(&plan);
    eventually("the warning shows", || home.pawl(&["approvals"]).ok().stderr.contains("pawl unknown list"));
    assert_mentions(&home.pawl(&["doctor"]).refused().stdout, &["pawl unknown list"]);
    assert_eq!(home.pawl(&["unknown", "list", "--json"]).ok().json()[0]["id"], plan.id);
    let (server, ana) = (home.server(), home.add_user("ana", "approver"));
    let admin = Visitor::sign_in(server.address, &home.admin);
    assert_mentions(&admin.get("/grants").body, &["Unknown outcome", &plan.id]);

    let check = |token| home.pawl_as(token, &["unknown", "check", &plan.id, "--json"]);
    check(&ana).refused();
    home.put_secret("KEY");
    assert_eq!(check(&home.admin).ok().json()["preflight"], "refused");
    std::fs::remove_file(home.secret_path("KEY")).unwrap();
    assert_mentions(
        &admin.submit("/inquire", &[("plan", &plan.id), ("step", "check")]).is(200).body,
        &["as it was previewed"],
    );
    assert!(!home.has_secret("KEY"), "checking sends nothing");

    home.pawl_as(&ana, &["unknown", "resolve", &plan.id, "--finding", "fine"]).refused();
    admin.submit("/inquire", &[("plan", &plan.id), ("step", "resolve"), ("finding", "it is not there")]).is(303);
    assert_eq!(home.pawl(&["unknown", "list", "--json"]).ok().json(), json!([]));
    assert_eq!(home.records("finding")[0]["reason"], "it is not there");
    home.confirm(&plan).is("unknown");
}

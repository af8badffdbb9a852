//! Outcomes that are unknown.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{BUMP, Backend, bump, grant_secret_adds};
use crate::support::{ADD, ConsoleSession, EntryPoint, Home, assert_mentions, eventually, valued};

#[test]
fn an_executor_paused_past_its_lease_sends_no_more_and_its_late_outcome_is_recorded() {
    let home = Home::new();
    let backend = Backend::for_home(&home, "/bumps", "");
    home.set_lifetime("lease", "2s");
    let (client, held) = (home.client(), backend.hold.lock());
    let plan = home.approved(&client, BUMP, bump("t"));
    let call = client.send_call(BUMP, plan.confirming());
    backend.await_bump();
    // The test holds the write lock, so that the executor cannot be paused while holding it.
    home.with_write_lock(|| client.signal(Signal::STOP));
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
    home.crash_while_running(&plan);
    eventually("the warning shows", || home.pawl(&["approvals"]).ok().stderr.contains("pawl unknown list"));
    assert_mentions(&home.pawl(&["doctor"]).refused().stdout, &["pawl unknown list"]);
    assert_eq!(home.pawl(&["unknown", "list", "--json"]).ok().json()[0]["id"], plan.id);
    let (server, ana) = (home.server(), home.add_user("ana", "approver"));
    let admin = ConsoleSession::sign_in(server.address, &home.admin);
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

#[test]
fn until_it_has_a_finding_only_a_person_can_let_a_plan_touch_its_resources() {
    let waivers: [fn(&Home); 2] = [grant_secret_adds, |home| home.append_config("[[rules]]\napprovals = 0")];
    for waive in waivers {
        let home = Home::new();
        home.set_lifetime("lease", "1s");
        let (lost, waiting) =
            (home.approved(&home, ADD, valued("KEY", "one")), home.request(ADD, valued("KEY", "two")));
        home.crash_while_running(&lost);
        eventually("it is unknown", || home.pawl(&["unknown", "list"]).stdout.contains(&lost.id));
        _ = std::fs::remove_file(home.secret_path("KEY"));
        waive(&home);

        home.call(ADD, valued("KEY", "three")).is("planned").says(&lost.id);
        home.await_status(&lost, "unknown");
        let plan = home.request(ADD, valued("KEY", "three"));
        assert!(home.approvals().iter().all(|shown| shown["unknown_outcomes"] == json!([lost.id])));
        assert_mentions(&home.pawl(&["approvals"]).stdout, &["WARNING", &lost.id]);
        let server = home.server();
        let page = ConsoleSession::sign_in(server.address, &home.admin).get(&format!("/plans/{}", waiting.id)).body;
        assert_mentions(&page, &["on the same resources is unknown"]);
        home.confirm(&home.plan(ADD, valued("OTHER", "value"))).is("executed");
        assert!(!home.has_secret("KEY"));

        home.pawl_as(&home.admin, &["unknown", "resolve", &lost.id, "--finding", "it is not there"]).ok();
        assert_eq!(home.status(&plan)["plan"].get("unknown_outcomes"), None);
        home.confirm(&home.plan(ADD, valued("KEY", "four"))).is("executed");
    }
}

//! "Allow this again" covers the call that a person saw, once, and is refused where it would cover anything else.

use std::fs;

use serde_json::json;

use crate::support::mock::{HttpMock, Response};
use crate::support::{ADD, ConsoleSession, EntryPoint, Home, Plan, Reply, assert_mentions, fixture, valued};

fn allow_again(home: &Home, plan: &Plan) -> Reply {
    let server = home.server();
    ConsoleSession::sign_in(server.address, &home.admin).submit("/grants/again", &[("plan", &plan.id)])
}

#[test]
fn it_covers_the_arguments_that_were_seen() {
    let (home, backend) = (Home::new(), HttpMock::start(None, |_| Response::json(200, json!(3))));
    home.add_plugin("counter", &fixture("counter"), &format!("url = {:?}", backend.url));
    let plan = home.approved(&home, "counter_set", json!({"key": "web", "to": 4}));
    home.redeem(&plan).is("executed");
    allow_again(&home, &plan).is(303);
    backend.take_requests();

    home.request("counter_set", json!({"key": "web", "to": 10_000}));
    home.confirm(&home.plan("counter_set", json!({"key": "web", "to": 4}))).is("executed");
    assert_eq!(
        backend.take_lines().into_iter().filter(|line| line.starts_with("PUT")).collect::<Vec<_>>(),
        ["PUT /counters/web/4"]
    );
}

#[test]
fn a_plan_gives_one_grant() {
    let home = Home::new();
    let plan = home.approved(&home, ADD, valued("KEY", "value"));
    [(); 2].iter().for_each(|()| drop(allow_again(&home, &plan).is(303)));
    let [grant] = home.grants().try_into().unwrap();
    home.pawl_as(&home.admin, &["grant", "revoke", grant["id"].as_str().unwrap()]).ok();
    assert_mentions(&allow_again(&home, &plan).is(422).body, &["has ended"]);
    assert_eq!(home.records("grant_added").len(), 1);
}

#[test]
fn it_is_refused_with_its_reason_where_it_would_be_wrong_or_void() {
    let home = Home::new();
    home.add_user("ana", "approver");
    let [denied, executed] = ["DENIED", "KEY"].map(|name| home.approved(&home, ADD, valued(name, "value")));
    home.deny(&denied).ok();
    home.redeem(&executed).is("executed");
    fs::remove_file(home.secret_path("KEY")).unwrap();
    let config = home.config();
    for (plan, edited, reason) in [
        (&denied, config.clone(), "is denied"),
        (&executed, config.replace("secrets/global", "secrets/workspace"), "target or settings changed"),
        (&executed, format!("{config}[[rules]]\napprovals = 2"), "needs 2 approvals"),
        (&executed, format!("{config}[[rules]]\napprovers = ['ana']"), "only these people"),
        (&executed, format!("{config}[[rules]]\nresources = ['*KEY']\ndeny = true"), "denies"),
    ] {
        home.write_config(&edited);
        assert_mentions(&allow_again(&home, plan).is(422).body, &[reason]);
    }
    assert!(home.records("grant_added").is_empty());
}

//! The read tools on a real cluster.

use serde_json::{Value, json};

use super::objects::{PASSWORD, autoscaler, budget, cron_job, deployment, stateful_set};
use super::real::{Case, Setup};
use super::{SCHEDULES, SHOW, STOP, WORKLOADS, named};
use crate::support::EntryPoint;

pub const CASES: &[Case] = &[
    ("lists", lists_page_across_kinds_and_filter),
    ("detail", a_workload_shows_its_autoscalers_and_budgets_and_no_environment),
    ("narrow", a_plan_lists_no_workloads),
    ("tokens", doctor_accepts_both_tokens_and_a_wrong_one_is_unauthorized),
];

/// The names on each page, joined by spaces, with `|` between pages.
fn pages(setup: &Setup, tool: &str, mut arguments: Value) -> String {
    let mut pages = Vec::new();
    loop {
        let page = &setup.call(tool, arguments.clone()).is("ok")["output"];
        assert!(!page.to_string().contains(PASSWORD));
        pages.push(names(&page["items"]));
        let Some(next) = page.get("next") else { return pages.join("|") };
        arguments["after"] = next.clone();
    }
}

fn names(items: &Value) -> String {
    items.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

fn lists_page_across_kinds_and_filter(setup: &Setup) {
    for (web, db, job) in [("a", "d", "g"), ("b", "e", "h"), ("c", "f", "i")] {
        setup.create(deployment(web, 1));
        setup.create(stateful_set(db, 1, "Retain"));
        setup.create(cron_job(job, "@daily"));
    }
    assert_eq!(pages(setup, WORKLOADS, json!({"limit": 2})), "a b|c d|e f");
    assert_eq!(pages(setup, WORKLOADS, json!({"limit": 3})), "a b c|d e f");
    assert_eq!(pages(setup, WORKLOADS, json!({"limit": 2, "kind": "StatefulSet"})), "d e|f");
    assert_eq!(pages(setup, WORKLOADS, json!({"label_selector": "app in (b,f)"})), "b f");
    assert_eq!(pages(setup, SCHEDULES, json!({"limit": 2})), "g h|i");
    for (tool, everywhere) in [(WORKLOADS, "b"), (SCHEDULES, "h")] {
        let listed = setup.client.call(tool, json!({"label_selector": "app in (b,h)"})).is("ok");
        assert_eq!(names(&listed["output"]["items"]), everywhere);
        setup.call(tool, json!({"label_selector": "app in"})).is("invalid").says("`label_selector`");
        setup.call(tool, json!({"after": "elsewhere"})).is("invalid").says("`after`");
    }
}

fn a_workload_shows_its_autoscalers_and_budgets_and_no_environment(setup: &Setup) {
    setup.create(stateful_set("db", 2, "Delete"));
    setup.create(autoscaler("by-load", "StatefulSet", "db"));
    setup.create(autoscaler("other", "StatefulSet", "cache"));
    let when = |is, values: &[&str]| json!({"matchExpressions": [{"key": "app", "operator": is, "values": values}]});
    for (name, selector) in [
        ("all", json!({})),
        ("none", Value::Null),
        ("other", json!({"matchLabels": {"app": "web"}})),
        ("in", when("In", &["db"])),
        ("not-in", when("NotIn", &["db"])),
        ("exists", when("Exists", &[])),
        ("absent", when("DoesNotExist", &[])),
    ] {
        setup.create(budget(name, selector));
    }
    let shown = &setup.call(SHOW, named("db")).is("ok")["output"];
    assert_eq!(names(&shown["disruption_budgets"]), "all exists in");
    assert_eq!(shown["autoscalers"], json!([{"name": "by-load", "min_replicas": 2, "max_replicas": 9}]));
    assert_eq!(shown["containers"], json!([{"name": "main", "image": "app:1"}]));
    assert_eq!(shown["scaling_deletes_claims"], true);
    assert!(!shown.to_string().contains(PASSWORD));
}

fn a_plan_lists_no_workloads(setup: &Setup) {
    setup.create(deployment("web", 1));
    let earlier = setup.cluster.requests().len();
    setup.call(STOP, named("web")).is("planned");
    let requests = setup.cluster.requests();
    let lists = requests[earlier..].iter().filter(|event| event["verb"] == "list");
    let listed: Vec<_> = lists.map(|event| &event["objectRef"]["resource"]).collect();
    assert_eq!(listed, ["horizontalpodautoscalers", "poddisruptionbudgets"]);
}

fn doctor_accepts_both_tokens_and_a_wrong_one_is_unauthorized(setup: &Setup) {
    setup.home.pawl(&["doctor"]).ok();
    let home = setup.cluster.home(&["not-a-token"]);
    home.pawl(&["doctor"]).refused();
    home.client().call(WORKLOADS, json!({})).is("failed").says("unauthorized");
}

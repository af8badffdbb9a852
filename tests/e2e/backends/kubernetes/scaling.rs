//! Stopping and scaling on a real cluster.

use reqwest::Method;
use serde_json::{Value, json};

use super::objects::{PASSWORD, autoscaler, budget, deployment, stateful_set};
use super::real::{Case, Setup};
use super::{SCALE, SHOW, STOP, named};
use crate::support::{EntryPoint, assert_mentions};

pub const CASES: &[Case] = &[
    ("stop", a_stop_sends_only_the_approved_patch_and_is_undone_once),
    ("scale", a_stateful_set_scales_and_zero_is_high_risk),
    ("guards", fewer_replicas_are_refused_where_claims_would_go_or_an_autoscaler_rules),
    ("one-way", more_replicas_that_could_not_be_taken_away_say_so),
    ("stale", a_plan_survives_a_status_update_but_not_a_new_object),
    ("race", the_server_rejects_the_patch_if_the_object_moves_after_the_last_check),
    ("touched", an_undo_is_refused_after_someone_elses_edit),
    ("ambiguous", a_name_must_mean_exactly_one_workload),
    ("one-token", the_read_role_cannot_write),
];

fn to(name: &str, replicas: u32) -> Value {
    json!({"name": name, "replicas": replicas})
}

fn a_stop_sends_only_the_approved_patch_and_is_undone_once(setup: &Setup) {
    let web = setup.create(deployment("web", 3));
    setup.create(budget("half", json!({"matchLabels": {"app": "web"}})));
    setup.cluster.edit(&format!("{web}/status"), json!({"status": {"replicas": 3, "readyReplicas": 2}}));

    let plan = setup.client.request(STOP, setup.here(named("web")));
    assert_eq!(plan.preview["summary"], "Stop Deployment stop/web: replicas 3 to 0");
    assert_eq!(plan.preview["risk"], "high");
    assert_mentions(&plan.preview["notes"].to_string(), &["3, of which 2 ready", "half wants at least 50%"]);
    assert!(!plan.preview.to_string().contains(PASSWORD));
    setup.client.confirm(&plan).is("awaiting_approval");
    setup.home.approve(&plan).ok();
    assert!(setup.writes().is_empty());

    let output = &setup.client.redeem(&plan).is("executed").changed(true)["output"];
    let patch = json!([
        {"op": "test", "path": "/metadata/uid", "value": setup.cluster.get(&web)["metadata"]["uid"]},
        {"op": "test", "path": "/spec/replicas", "value": 3},
        {"op": "add", "path": "/spec/replicas", "value": 0},
    ]);
    assert_eq!(super::patch_of(&plan), patch);
    assert_eq!(setup.client.redeem(&plan)["replayed"], true);
    assert_eq!(setup.writes(), [json!(["patch", format!("{web}/scale"), patch])]);
    assert_eq!(setup.spec(&web)["replicas"], 0);
    assert_eq!(json!([output["replicas"], output["observed_replicas"], output["settled"]]), json!([0, 3, false]));

    // The cluster has no controllers, so the test updates the status itself.
    let ended = json!({"status": {"observedGeneration": 2, "replicas": 0, "readyReplicas": 0}});
    setup.cluster.edit(&format!("{web}/status"), ended);
    assert_eq!(setup.call(SHOW, named("web"))["output"]["settled"], true);
    setup.call(STOP, named("web")).is("noop");

    setup.undo(&plan);
    assert_eq!(setup.spec(&web)["replicas"], 3);
    setup.cannot_undo(&plan).says("only once");
    assert_eq!(setup.writes().len(), 2);
}

fn a_stateful_set_scales_and_zero_is_high_risk(setup: &Setup) {
    let db = setup.create(stateful_set("db", 3, "Retain"));
    setup.call(SCALE, to("db", 3)).is("noop");
    for (replicas, risk) in [(5, "medium"), (1, "medium"), (0, "high"), (2, "medium")] {
        assert_eq!(setup.execute(SCALE, to("db", replicas)).preview["risk"], risk);
        assert_eq!(setup.spec(&db)["replicas"], replicas);
    }
    setup.undo(&setup.execute(STOP, named("db")));
    assert_eq!(setup.spec(&db)["replicas"], 2);
}

fn fewer_replicas_are_refused_where_claims_would_go_or_an_autoscaler_rules(setup: &Setup) {
    setup.create(stateful_set("db", 3, "Delete"));
    setup.create(deployment("web", 3));
    setup.create(autoscaler("by-load", "Deployment", "web"));
    for (name, why) in [("db", "delete their volume claims (data)"), ("web", "autoscaler by-load")] {
        setup.call(STOP, named(name)).is("refused").says(why);
        setup.call(SCALE, to(name, 2)).is("refused").says(why);
    }

    setup.create(deployment("api", 3));
    setup.create(autoscaler("of-a-namesake", "StatefulSet", "api"));
    let plan = setup.approved(STOP, named("api"));
    setup.create(autoscaler("late", "Deployment", "api"));
    setup.client.redeem(&plan).is("stale").says("autoscaler late");
    assert!(setup.writes().is_empty());
}

fn more_replicas_that_could_not_be_taken_away_say_so(setup: &Setup) {
    let db = setup.create(stateful_set("db", 1, "Delete"));
    let plan = setup.execute(SCALE, to("db", 2));
    assert_mentions(plan.preview["summary"].as_str().unwrap(), &["cannot be undone", "volume claims"]);
    assert_eq!((&plan.preview["risk"], &plan.preview["reversible"]), (&json!("high"), &json!(false)));
    setup.cannot_undo(&plan);
    assert_eq!(setup.spec(&db)["replicas"], 2);
}

fn a_plan_survives_a_status_update_but_not_a_new_object(setup: &Setup) {
    let web = setup.create(deployment("web", 3));
    let plan = setup.approved(STOP, named("web"));
    setup.cluster.delete(&web);
    setup.create(deployment("web", 3));
    setup.client.redeem(&plan).is("stale");
    assert!(setup.writes().is_empty());

    let plan = setup.approved(STOP, named("web"));
    setup.cluster.edit(&format!("{web}/status"), json!({"status": {"replicas": 1}}));
    setup.client.redeem(&plan).is("executed");
    assert_eq!(setup.spec(&web)["replicas"], 0);
}

/// No test can get between the host's last check and its write, so this one sends the planned patch itself.
fn the_server_rejects_the_patch_if_the_object_moves_after_the_last_check(setup: &Setup) {
    let web = setup.create(deployment("web", 0));
    let patch = super::patch_of(&setup.client.plan(SCALE, setup.here(to("web", 2)))).to_string();
    let scale = format!("{web}/scale");
    let send = || setup.cluster.send(Method::PATCH, &scale, "application/json-patch+json", patch.clone()).unwrap().0;
    assert_eq!([send(), send()], [200, 422]);
    setup.cluster.delete(&web);
    setup.create(deployment("web", 0));
    assert_eq!(send(), 422);
}

fn an_undo_is_refused_after_someone_elses_edit(setup: &Setup) {
    let web = setup.create(deployment("web", 3));
    let plan = setup.execute(STOP, named("web"));
    setup.cluster.edit(&web, json!({"spec": {"minReadySeconds": 5}}));
    setup.cannot_undo(&plan).says("changed");
    assert_eq!(setup.writes().len(), 1);
}

fn a_name_must_mean_exactly_one_workload(setup: &Setup) {
    setup.call(STOP, named("twin")).is("invalid").says("there is no");
    let twins = [setup.create(deployment("twin", 1)), setup.create(stateful_set("twin", 1, "Retain"))];
    setup.call(STOP, named("twin")).is("invalid").says("`kind`");
    let plan = setup.execute(STOP, json!({"name": "twin", "kind": "StatefulSet"}));
    assert_eq!(twins.each_ref().map(|twin| setup.spec(twin)["replicas"].take()), [1, 0]);
    setup.undo(&plan);
    assert_eq!(setup.spec(&twins[1])["replicas"], 1);
}

fn the_read_role_cannot_write(setup: &Setup) {
    let web = setup.create(deployment("web", 3));
    let home = setup.cluster.home(&[&setup.cluster.tokens[0]]);
    let client = home.client();
    client.redeem(&home.approved(&client, STOP, setup.here(named("web")))).is("failed").says("unauthorized");
    assert_eq!(setup.spec(&web)["replicas"], 3);
}

//! Stopping and scaling on a real cluster.

use reqwest::Method;
use serde_json::{Value, json};

use super::objects::{PASSWORD, autoscaler, budget, deployment, stateful_set};
use super::real::{Act, Scene};
use super::{SCALE, SHOW, STOP, named};
use crate::support::{Door, assert_mentions};

pub const ACTS: &[Act] = &[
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

fn a_stop_sends_only_the_approved_patch_and_is_undone_once(scene: &Scene) {
    let web = scene.create(deployment("web", 3));
    scene.create(budget("half", json!({"matchLabels": {"app": "web"}})));
    scene.cluster.edit(&format!("{web}/status"), json!({"status": {"replicas": 3, "readyReplicas": 2}}));

    let plan = scene.client.request(STOP, scene.here(named("web")));
    assert_eq!(plan.preview["summary"], "Stop Deployment stop/web: replicas 3 to 0");
    assert_eq!(plan.preview["risk"], "high");
    assert_mentions(&plan.preview["notes"].to_string(), &["3, of which 2 ready", "half wants at least 50%"]);
    assert!(!plan.preview.to_string().contains(PASSWORD));
    scene.client.confirm(&plan).is("awaiting_approval");
    scene.home.approve(&plan).ok();
    assert!(scene.writes().is_empty());

    let output = &scene.client.redeem(&plan).is("executed").changed(true)["output"];
    let patch = json!([
        {"op": "test", "path": "/metadata/uid", "value": scene.cluster.get(&web)["metadata"]["uid"]},
        {"op": "test", "path": "/spec/replicas", "value": 3},
        {"op": "add", "path": "/spec/replicas", "value": 0},
    ]);
    assert_eq!(super::patch_of(&plan), patch);
    assert_eq!(scene.client.redeem(&plan)["replayed"], true);
    assert_eq!(scene.writes(), [json!(["patch", format!("{web}/scale"), patch])]);
    assert_eq!(scene.spec(&web)["replicas"], 0);
    assert_eq!(json!([output["replicas"], output["observed_replicas"], output["settled"]]), json!([0, 3, false]));

    // As the controller would.
    let ended = json!({"status": {"observedGeneration": 2, "replicas": 0, "readyReplicas": 0}});
    scene.cluster.edit(&format!("{web}/status"), ended);
    assert_eq!(scene.call(SHOW, named("web"))["output"]["settled"], true);
    scene.call(STOP, named("web")).is("noop");

    scene.undo(&plan);
    assert_eq!(scene.spec(&web)["replicas"], 3);
    scene.cannot_undo(&plan).says("only once");
    assert_eq!(scene.writes().len(), 2);
}

fn a_stateful_set_scales_and_zero_is_high_risk(scene: &Scene) {
    let db = scene.create(stateful_set("db", 3, "Retain"));
    scene.call(SCALE, to("db", 3)).is("noop");
    for (replicas, risk) in [(5, "medium"), (1, "medium"), (0, "high"), (2, "medium")] {
        assert_eq!(scene.execute(SCALE, to("db", replicas)).preview["risk"], risk);
        assert_eq!(scene.spec(&db)["replicas"], replicas);
    }
    scene.undo(&scene.execute(STOP, named("db")));
    assert_eq!(scene.spec(&db)["replicas"], 2);
}

fn fewer_replicas_are_refused_where_claims_would_go_or_an_autoscaler_rules(scene: &Scene) {
    scene.create(stateful_set("db", 3, "Delete"));
    scene.create(deployment("web", 3));
    scene.create(autoscaler("by-load", "Deployment", "web"));
    for (name, why) in [("db", "delete their volume claims (data)"), ("web", "autoscaler by-load")] {
        scene.call(STOP, named(name)).is("refused").says(why);
        scene.call(SCALE, to(name, 2)).is("refused").says(why);
    }

    scene.create(deployment("api", 3));
    scene.create(autoscaler("of-a-namesake", "StatefulSet", "api"));
    let plan = scene.approved(STOP, named("api"));
    scene.create(autoscaler("late", "Deployment", "api"));
    scene.client.redeem(&plan).is("stale").says("autoscaler late");
    assert!(scene.writes().is_empty());
}

fn more_replicas_that_could_not_be_taken_away_say_so(scene: &Scene) {
    let db = scene.create(stateful_set("db", 1, "Delete"));
    let plan = scene.execute(SCALE, to("db", 2));
    assert_mentions(plan.preview["summary"].as_str().unwrap(), &["cannot be undone", "volume claims"]);
    assert_eq!((&plan.preview["risk"], &plan.preview["reversible"]), (&json!("high"), &json!(false)));
    scene.cannot_undo(&plan);
    assert_eq!(scene.spec(&db)["replicas"], 2);
}

fn a_plan_survives_a_status_update_but_not_a_new_object(scene: &Scene) {
    let web = scene.create(deployment("web", 3));
    let plan = scene.approved(STOP, named("web"));
    scene.cluster.delete(&web);
    scene.create(deployment("web", 3));
    scene.client.redeem(&plan).is("stale");
    assert!(scene.writes().is_empty());

    let plan = scene.approved(STOP, named("web"));
    scene.cluster.edit(&format!("{web}/status"), json!({"status": {"replicas": 1}}));
    scene.client.redeem(&plan).is("executed");
    assert_eq!(scene.spec(&web)["replicas"], 0);
}

/// No test can get between the host's last check and its write, so this one sends the planned patch itself.
fn the_server_rejects_the_patch_if_the_object_moves_after_the_last_check(scene: &Scene) {
    let web = scene.create(deployment("web", 0));
    let patch = super::patch_of(&scene.client.plan(SCALE, scene.here(to("web", 2)))).to_string();
    let scale = format!("{web}/scale");
    let send = || scene.cluster.send(Method::PATCH, &scale, "application/json-patch+json", patch.clone()).unwrap().0;
    assert_eq!([send(), send()], [200, 422]);
    scene.cluster.delete(&web);
    scene.create(deployment("web", 0));
    assert_eq!(send(), 422);
}

fn an_undo_is_refused_after_someone_elses_edit(scene: &Scene) {
    let web = scene.create(deployment("web", 3));
    let plan = scene.execute(STOP, named("web"));
    scene.cluster.edit(&web, json!({"spec": {"minReadySeconds": 5}}));
    scene.cannot_undo(&plan).says("changed");
    assert_eq!(scene.writes().len(), 1);
}

fn a_name_must_mean_exactly_one_workload(scene: &Scene) {
    scene.call(STOP, named("twin")).is("invalid").says("there is no");
    let twins = [scene.create(deployment("twin", 1)), scene.create(stateful_set("twin", 1, "Retain"))];
    scene.call(STOP, named("twin")).is("invalid").says("`kind`");
    let plan = scene.execute(STOP, json!({"name": "twin", "kind": "StatefulSet"}));
    assert_eq!(twins.each_ref().map(|twin| scene.spec(twin)["replicas"].take()), [1, 0]);
    scene.undo(&plan);
    assert_eq!(scene.spec(&twins[1])["replicas"], 1);
}

fn the_read_role_cannot_write(scene: &Scene) {
    let web = scene.create(deployment("web", 3));
    let home = scene.cluster.home(&[&scene.cluster.tokens[0]]);
    let client = home.client();
    client.redeem(&home.approved(&client, STOP, scene.here(named("web")))).is("failed").says("unauthorized");
    assert_eq!(scene.spec(&web)["replicas"], 3);
}

//! The tools, run natively against scripted replies.

use pawl_sdk::prelude::*;
use pawl_sdk::testing::{Kit, Verdict};

use crate::PawlPlugin;

const READ: &str = "GET /apis/apps/v1/namespaces/default/deployments/web";
const PATCH: &str = "PATCH /apis/apps/v1/namespaces/default/deployments/web/scale";

fn web() -> Value {
    json!({"name": "web", "kind": "Deployment"})
}

fn deployment(replicas: u32) -> Value {
    json!({
        "metadata": {"namespace": "default", "name": "web", "uid": "u1"},
        "spec": {"replicas": replicas, "template": {"metadata": {"labels": {}}, "spec": {"containers": []}}},
        "status": {},
    })
}

fn cluster(autoscalers: &[Value]) -> Kit<PawlPlugin> {
    let list = |items: &[Value]| json!({"metadata": {}, "items": items});
    Kit::of(PawlPlugin)
        .http(READ, 200, deployment(3))
        .http("GET /apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers", 200, list(autoscalers))
        .http("GET /apis/policy/v1/namespaces/default/poddisruptionbudgets", 200, list(&[]))
        .http(PATCH, 200, json!({}))
}

#[test]
fn a_stop_is_one_conditional_patch_with_an_inverse() {
    let kit = cluster(&[]).after_effect().http(READ, 200, deployment(0));
    let plan = kit.plan("workload_stop", web()).unwrap();
    let patch = json!([
        {"op": "test", "path": "/metadata/uid", "value": "u1"},
        {"op": "test", "path": "/spec/replicas", "value": 3},
        {"op": "add", "path": "/spec/replicas", "value": 0},
    ]);
    assert_eq!(plan.effects, [format!("{PATCH} {patch}")]);
    let (tool, arguments) = kit.execute(&plan).unwrap().inverse.unwrap();
    assert_eq!((tool.as_str(), &arguments["replicas"]), ("workload_scale", &json!(3)));
    assert_eq!(kit.fired(), plan.effects);
}

#[test]
fn an_autoscaler_forbids_fewer_replicas_and_makes_more_irreversible() {
    let kit = cluster(&[json!({
        "metadata": {"namespace": "default", "name": "busy", "uid": "u2"},
        "spec": {"scaleTargetRef": web(), "minReplicas": 1, "maxReplicas": 9},
    })]);
    assert!(matches!(kit.preview("workload_stop", web()), Ok(Verdict::Refused(why)) if why.contains("busy")));
    let plan = kit.plan("workload_scale", json!({"name": "web", "kind": "Deployment", "replicas": 4})).unwrap();
    assert_eq!((plan.risk, plan.reversible), (Risk::High, false));
}

#[test]
fn a_patch_that_changed_nothing_fails() {
    let kit = cluster(&[]);
    let outcome = kit.execute(&kit.plan("workload_stop", web()).unwrap());
    assert!(matches!(outcome, Err(Error::Failed(why)) if why.contains("does not read back")));
}

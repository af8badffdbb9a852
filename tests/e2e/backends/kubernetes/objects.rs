//! Objects to create, each with a value in it that no tool may return.

use serde_json::{Value, json};

pub const PASSWORD: &str = "correct-horse-battery";

fn pod(name: &str, restart_policy: &str) -> Value {
    let env = json!([{"name": "PASSWORD", "value": PASSWORD}]);
    let container = json!({"name": "main", "image": "app:1", "args": [PASSWORD], "env": env});
    json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container], "restartPolicy": restart_policy}})
}

fn object(group: &str, kind: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "labels": {"app": name}, "annotations": {"applied": PASSWORD}});
    json!({"apiVersion": group, "kind": kind, "metadata": metadata, "spec": spec})
}

fn workload(kind: &str, name: &str, replicas: u32) -> Value {
    let spec =
        json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": pod(name, "Always")});
    object("apps/v1", kind, name, spec)
}

pub fn deployment(name: &str, replicas: u32) -> Value {
    workload("Deployment", name, replicas)
}

/// A StatefulSet whose claim `data` is kept or deleted `when_scaled`.
pub fn stateful_set(name: &str, replicas: u32, when_scaled: &str) -> Value {
    let claim = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let mut set = workload("StatefulSet", name, replicas);
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    set["spec"]["persistentVolumeClaimRetentionPolicy"] = json!({ "whenScaled": when_scaled });
    set
}

pub fn cron_job(name: &str, schedule: &str) -> Value {
    let spec = json!({"schedule": schedule, "jobTemplate": {"spec": {"template": pod(name, "Never")}}});
    object("batch/v1", "CronJob", name, spec)
}

pub fn autoscaler(name: &str, kind: &str, target: &str) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": kind, "name": target});
    let spec = json!({"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 9});
    object("autoscaling/v2", "HorizontalPodAutoscaler", name, spec)
}

pub fn budget(name: &str, selector: Value) -> Value {
    object("policy/v1", "PodDisruptionBudget", name, json!({"minAvailable": "50%", "selector": selector}))
}

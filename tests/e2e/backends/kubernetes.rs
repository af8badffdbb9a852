//! The kubernetes plugin: against a real API server, and against a mock for what a real one will not do.

mod cluster;
mod faults;
mod objects;
mod reading;
mod real;
mod scaling;
mod scheduling;

use serde_json::{Value, json};

use crate::support::Plan;

const WORKLOADS: &str = "k8s_workloads";
const SHOW: &str = "k8s_workload";
const SCHEDULES: &str = "k8s_schedules";
const STOP: &str = "k8s_workload_stop";
const SCALE: &str = "k8s_workload_scale";
const UPDATE: &str = "k8s_schedule_update";

fn named(name: &str) -> Value {
    json!({ "name": name })
}

/// The body of a plan's only effect.
fn patch_of(plan: &Plan) -> Value {
    let [effect] = &plan.preview["effects"].as_array().unwrap()[..] else { panic!("{:#}", plan.preview) };
    effect["body"].clone()
}

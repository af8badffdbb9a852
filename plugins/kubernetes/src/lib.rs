//! Deployments, StatefulSets and CronJobs, through the Kubernetes API.
//!
//! Replies are read into types that have no field for a container's environment,
//! command or arguments, or for annotations, so no tool can repeat them.

mod api;
mod cron;
mod cronjob;
mod list;
mod patch;
mod related;
mod reschedule;
mod scale;
mod selector;
mod show;
mod workload;

#[cfg(test)]
mod tests;

use pawl_sdk::prelude::*;

export! {
    reads: [list::Workloads, show::Show, list::Schedules],
    writes: [scale::Stop, scale::Scale, reschedule::Update],
    auth: Auth::Bearer,
    routes: [
        // Discovery, which every authenticated user may read, for `pawl doctor`.
        "/apis/apps/v1",
        "/apis/apps/v1/deployments",
        "/apis/apps/v1/namespaces/*/deployments",
        "/apis/apps/v1/namespaces/*/deployments/*",
        "/apis/apps/v1/statefulsets",
        "/apis/apps/v1/namespaces/*/statefulsets",
        "/apis/apps/v1/namespaces/*/statefulsets/*",
        "/apis/batch/v1/cronjobs",
        "/apis/batch/v1/namespaces/*/cronjobs",
        "/apis/batch/v1/namespaces/*/cronjobs/*",
        "/apis/autoscaling/v2/namespaces/*/horizontalpodautoscalers",
        "/apis/policy/v1/namespaces/*/poddisruptionbudgets",
    ]
    .map(Route::get),
}

//! The fields of a CronJob that say when it runs.

use pawl_sdk::prelude::*;
use serde::de::IgnoredAny;

use crate::api::{Collection, Metadata};

pub const CRONJOBS: Collection = Collection { group: "batch/v1", plural: "cronjobs" };

#[derive(Deserialize)]
pub struct CronJob {
    pub metadata: Metadata,
    pub spec: Timing,
    pub status: Status,
}

/// When a CronJob runs.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Timing {
    /// A cron line.
    pub schedule: String,
    /// Null for the zone of the cluster's controller.
    #[serde(alias = "timeZone")]
    pub time_zone: Option<String>,
    /// Whether new runs are held back.
    pub suspend: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    #[serde(default)]
    pub active: Vec<IgnoredAny>,
    pub last_schedule_time: Option<String>,
    last_successful_time: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Schedule {
    namespace: String,
    name: String,
    #[serde(flatten)]
    timing: Timing,
    active_jobs: usize,
    last_scheduled: Option<String>,
    last_succeeded: Option<String>,
}

impl CronJob {
    pub fn into_schedule(self) -> Schedule {
        let Self { metadata, spec, status } = self;
        Schedule {
            namespace: metadata.namespace,
            name: metadata.name,
            timing: spec,
            active_jobs: status.active.len(),
            last_scheduled: status.last_schedule_time,
            last_succeeded: status.last_successful_time,
        }
    }
}

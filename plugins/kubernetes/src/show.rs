//! One workload in detail.

use pawl_sdk::prelude::*;

use crate::related::{Autoscaler, Budget};
use crate::selector::Labels;
use crate::workload::{Container, Summary, Target};

/// Shows one Deployment or StatefulSet: its replicas, images, volume claims, autoscalers and disruption
/// budgets. Never a container's environment.
#[derive(Deserialize, JsonSchema)]
pub struct Show {
    #[serde(flatten)]
    target: Target,
}

#[derive(Serialize, JsonSchema)]
pub struct Detail {
    #[serde(flatten)]
    summary: Summary,
    pod_labels: Labels,
    containers: Vec<Container>,
    /// The claims that each pod gets.
    volume_claims: Vec<String>,
    /// Whether scaling down would delete them.
    scaling_deletes_claims: bool,
    autoscalers: Vec<Autoscaler>,
    disruption_budgets: Vec<Budget>,
}

impl ReadTool for Show {
    const NAME: &str = "workload";
    type Output = Detail;

    fn query(self) -> Result<Detail> {
        let workload = self.target.find()?;
        Ok(Detail {
            summary: workload.summary(),
            pod_labels: workload.pod_labels().clone(),
            containers: workload.containers().to_vec(),
            volume_claims: workload.volume_claims(),
            scaling_deletes_claims: workload.deletes_volume_claims(),
            autoscalers: Autoscaler::of(&workload)?,
            disruption_budgets: Budget::of(&workload)?,
        })
    }
}

//! The autoscalers and disruption budgets that apply to a workload.

use pawl_sdk::prelude::*;

use crate::api::{Collection, Metadata, Reference};
use crate::selector::Selector;
use crate::workload::Workload;

const AUTOSCALERS: Collection = Collection { group: "autoscaling/v2", plural: "horizontalpodautoscalers" };
const BUDGETS: Collection = Collection { group: "policy/v1", plural: "poddisruptionbudgets" };

#[derive(Serialize, JsonSchema)]
pub struct Autoscaler {
    pub name: String,
    min_replicas: u32,
    max_replicas: u32,
}

#[derive(Deserialize)]
struct AutoscalerObject {
    metadata: Metadata,
    spec: AutoscalerSpec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AutoscalerSpec {
    scale_target_ref: Reference,
    min_replicas: u32,
    max_replicas: u32,
}

impl Autoscaler {
    /// The autoscalers that scale this workload.
    pub fn of(workload: &Workload) -> Result<Vec<Self>> {
        let found = AUTOSCALERS.search(&workload.metadata.namespace, |it: &AutoscalerObject| {
            let target = &it.spec.scale_target_ref;
            target.kind == workload.kind.name() && target.name == workload.metadata.name
        })?;
        let brief = |AutoscalerObject { metadata, spec }| Self {
            name: metadata.name,
            min_replicas: spec.min_replicas,
            max_replicas: spec.max_replicas,
        };
        Ok(found.into_iter().map(brief).collect())
    }

    pub fn note(&self) -> String {
        let Self { name, min_replicas, max_replicas } = self;
        format!("Autoscaler {name} keeps it at {min_replicas} to {max_replicas} replicas, and may revert this change.")
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Budget {
    name: String,
    /// A number of pods or a percentage.
    #[serde(skip_serializing_if = "Option::is_none")]
    min_available: Option<Amount>,
    /// A number of pods or a percentage.
    #[serde(skip_serializing_if = "Option::is_none")]
    max_unavailable: Option<Amount>,
    disruptions_allowed: u32,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Amount {
    Pods(u32),
    Percentage(String),
}

#[derive(Deserialize)]
struct BudgetObject {
    metadata: Metadata,
    spec: BudgetSpec,
    status: BudgetStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BudgetSpec {
    /// A budget with no selector covers no pod.
    selector: Option<Selector>,
    min_available: Option<Amount>,
    max_unavailable: Option<Amount>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BudgetStatus {
    disruptions_allowed: u32,
}

impl Budget {
    /// The budgets that cover this workload's pods.
    pub fn of(workload: &Workload) -> Result<Vec<Self>> {
        let found = BUDGETS.search(&workload.metadata.namespace, |it: &BudgetObject| {
            it.spec.selector.as_ref().is_some_and(|selector| selector.selects(workload.pod_labels()))
        })?;
        let brief = |BudgetObject { metadata, spec, status }| Self {
            name: metadata.name,
            min_available: spec.min_available,
            max_unavailable: spec.max_unavailable,
            disruptions_allowed: status.disruptions_allowed,
        };
        Ok(found.into_iter().map(brief).collect())
    }

    pub fn note(&self) -> String {
        let rule = match (&self.min_available, &self.max_unavailable) {
            (Some(least), _) => format!("wants at least {least} available"),
            (None, Some(most)) => format!("wants at most {most} unavailable"),
            (None, None) => "sets no limit".into(),
        };
        let Self { name, disruptions_allowed: allowed, .. } = self;
        format!("Disruption budget {name} {rule} (disruptions allowed now: {allowed}). It does not hold back scaling.")
    }
}

impl std::fmt::Display for Amount {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Pods(pods) => pods.fmt(f),
            Self::Percentage(percentage) => percentage.fmt(f),
        }
    }
}

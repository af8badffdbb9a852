//! Deployments and StatefulSets, and how a tool finds one.

use pawl_sdk::prelude::*;

use crate::api::{Collection, Metadata, Named};
use crate::selector::Labels;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Kind {
    Deployment,
    StatefulSet,
}

impl Kind {
    /// The kind that was asked for, or else both.
    pub fn among(asked: Option<Self>) -> impl Iterator<Item = Self> {
        [Self::Deployment, Self::StatefulSet].into_iter().filter(move |&kind| asked.is_none_or(|asked| asked == kind))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
        }
    }

    pub fn collection(self) -> Collection {
        let plural = match self {
            Self::Deployment => "deployments",
            Self::StatefulSet => "statefulsets",
        };
        Collection { group: "apps/v1", plural }
    }
}

/// The arguments that name a workload.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Target {
    #[serde(flatten)]
    pub named: Named,
    /// Needed only if a Deployment and a StatefulSet share the name.
    pub kind: Option<Kind>,
}

impl Target {
    pub fn find(&self) -> Result<Workload> {
        let named = &self.named;
        let mut found = Vec::new();
        for kind in Kind::among(self.kind) {
            found.extend(Workload::get(kind, named)?);
        }
        if found.len() > 1 {
            return Err(Error::invalid(format!("{named} names both a Deployment and a StatefulSet; give `kind`")));
        }
        let kind = self.kind.map_or("Deployment or StatefulSet", Kind::name);
        found.pop().ok_or_else(|| Error::invalid(format!("there is no {kind} {named}; `workloads` lists them")))
    }
}

pub struct Workload {
    pub kind: Kind,
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

/// A workload as the API gives it. In a list it does not say its kind.
#[derive(Deserialize)]
pub struct Object {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub replicas: u32,
    template: PodTemplate,
    #[serde(default)]
    volume_claim_templates: Vec<ClaimTemplate>,
    persistent_volume_claim_retention_policy: Option<RetentionPolicy>,
}

#[derive(Deserialize)]
struct PodTemplate {
    metadata: PodMetadata,
    spec: PodSpec,
}

#[derive(Deserialize)]
struct PodMetadata {
    labels: Labels,
}

#[derive(Deserialize)]
struct PodSpec {
    containers: Vec<Container>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Container {
    name: String,
    image: Option<String>,
}

#[derive(Deserialize)]
struct ClaimTemplate {
    metadata: ClaimMetadata,
}

#[derive(Deserialize)]
struct ClaimMetadata {
    #[serde(default)]
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RetentionPolicy {
    when_scaled: Retention,
}

#[derive(PartialEq, Eq, Deserialize)]
enum Retention {
    Retain,
    Delete,
}

/// What the controller last saw. The API leaves out a count of zero.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    observed_generation: u64,
    pub replicas: u32,
    pub ready_replicas: u32,
}

/// A workload's replicas, wanted and seen.
#[derive(Serialize, JsonSchema)]
#[schemars(description = "")]
pub struct Summary {
    kind: Kind,
    namespace: String,
    name: String,
    /// How many pods the spec asks for.
    replicas: u32,
    /// How many the controller last counted.
    observed_replicas: u32,
    /// How many of those were ready.
    ready_replicas: u32,
    /// Whether the controller has seen this spec, and exactly the pods that it asks for are there and ready.
    settled: bool,
}

impl Object {
    pub fn of(self, kind: Kind) -> Workload {
        Workload { kind, metadata: self.metadata, spec: self.spec, status: self.status }
    }
}

impl Workload {
    pub fn get(kind: Kind, named: &Named) -> Result<Option<Self>> {
        Ok(named.get::<Object>(kind.collection())?.map(|object| object.of(kind)))
    }

    pub fn summary(&self) -> Summary {
        let Self { kind, metadata, spec, status } = self;
        Summary {
            kind: *kind,
            namespace: metadata.namespace.clone(),
            name: metadata.name.clone(),
            replicas: spec.replicas,
            observed_replicas: status.replicas,
            ready_replicas: status.ready_replicas,
            settled: status.observed_generation >= metadata.generation
                && [status.replicas, status.ready_replicas] == [spec.replicas; 2],
        }
    }

    pub fn pod_labels(&self) -> &Labels {
        &self.spec.template.metadata.labels
    }

    pub fn containers(&self) -> &[Container] {
        &self.spec.template.spec.containers
    }

    /// The names of the volume claims that each pod gets.
    pub fn volume_claims(&self) -> Vec<String> {
        self.spec.volume_claim_templates.iter().map(|template| template.metadata.name.clone()).collect()
    }

    /// Whether scaling down deletes the volume claims of the pods that it removes.
    pub fn deletes_volume_claims(&self) -> bool {
        let policy = self.spec.persistent_volume_claim_retention_policy.as_ref();
        !self.spec.volume_claim_templates.is_empty() && policy.is_some_and(|it| it.when_scaled == Retention::Delete)
    }
}

impl std::fmt::Display for Workload {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.kind.name(), self.metadata.named())
    }
}

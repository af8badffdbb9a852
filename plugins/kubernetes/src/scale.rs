//! Stopping and scaling a workload. A stop is a scale to zero, so the two share every step.

use pawl_sdk::prelude::*;

use crate::patch::{self, Patch};
use crate::related::{Autoscaler, Budget};
use crate::workload::{Kind, Summary, Target, Workload};

/// Stops a Deployment or StatefulSet by scaling it to zero. Refused if that would delete volume claims, or
/// if an autoscaler manages it. Pods take time to end: `workload` shows `settled` once they have.
#[derive(Deserialize, JsonSchema)]
pub struct Stop {
    #[serde(flatten)]
    target: Target,
}

/// Sets how many replicas a Deployment or StatefulSet has. Fewer are refused if that would delete volume
/// claims, or if an autoscaler manages it. Pods take time to follow: `workload` shows `settled` once they have.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Scale {
    #[serde(flatten)]
    target: Target,
    /// How many pods to run. Zero stops it.
    #[schemars(range(max = 10_000))]
    replicas: u32,
}

#[derive(Serialize)]
pub struct Scaled {
    #[serde(flatten)]
    summary: Summary,
    previous_replicas: u32,
}

/// A scaling that has passed the guards.
pub struct Scaling {
    workload: Workload,
    autoscalers: Vec<Autoscaler>,
    replicas: u32,
}

impl WriteTool for Stop {
    const NAME: &str = "workload_stop";
    const RISK: Risk = Risk::High;
    const REVERSIBLE: bool = true;
    type Found = Scaling;
    type Output = Scaled;

    fn preflight(&self) -> Result<Preflight<Self>> {
        preflight(&self.target, 0)
    }

    fn dry_run(&self, scaling: Scaling) -> Result<Plan> {
        scaling.plan()
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        execute(run, &self.target, 0)
    }
}

impl WriteTool for Scale {
    const NAME: &str = "workload_scale";
    const RISK: Risk = Risk::Medium;
    const REVERSIBLE: bool = true;
    type Found = Scaling;
    type Output = Scaled;

    fn preflight(&self) -> Result<Preflight<Self>> {
        preflight(&self.target, self.replicas)
    }

    fn dry_run(&self, scaling: Scaling) -> Result<Plan> {
        scaling.plan()
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        execute(run, &self.target, self.replicas)
    }
}

fn preflight<T: WriteTool<Found = Scaling, Output = Scaled>>(target: &Target, replicas: u32) -> Result<Preflight<T>> {
    let workload = target.find()?;
    if workload.spec.replicas == replicas {
        let output = Scaled { summary: workload.summary(), previous_replicas: replicas };
        return Ok(Preflight::no_op(format!("{workload} is already scaled to {replicas}"), output));
    }
    let scaling = Scaling { autoscalers: Autoscaler::of(&workload)?, workload, replicas };
    match scaling.scale_down_refusal() {
        Some(Refusal { reason, remedy }) if replicas < scaling.workload.spec.replicas => {
            Err(Error::refused(format!("{} cannot be scaled down, as {reason}; {remedy}", scaling.workload)))
        }
        _ => Ok(Preflight::Proceed(scaling)),
    }
}

/// Why a scale-down is refused, and what to do about it.
struct Refusal {
    reason: String,
    remedy: &'static str,
}

impl Scaling {
    /// Why the workload may not be scaled down, if it may not. This also rules out undoing a scale-up.
    fn scale_down_refusal(&self) -> Option<Refusal> {
        if self.workload.deletes_volume_claims() {
            return Some(Refusal {
                reason: format!(
                    "removing pods would delete their volume claims ({})",
                    self.workload.volume_claims().join(", ")
                ),
                remedy: "first set its `persistentVolumeClaimRetentionPolicy.whenScaled` to `Retain`",
            });
        }
        self.autoscalers.first().map(|autoscaler| Refusal {
            reason: format!("autoscaler {} manages its replicas", autoscaler.name),
            remedy: "change or remove the autoscaler, which could bring the pods back",
        })
    }

    fn plan(&self) -> Result<Plan> {
        let Self { workload, autoscalers, replicas: new } = self;
        let Workload { kind, metadata, spec, status } = workload;
        let old = spec.replicas;
        let (action, verb, risk) =
            if *new == 0 { ("stop", "Stop", Risk::High) } else { ("scale", "Scale", Risk::Medium) };
        let summary = format!("{verb} {workload}: replicas {old} to {new}");
        let plan = match self.scale_down_refusal() {
            Some(refusal) => patch::irreversible_plan(&summary, &refusal.reason),
            None => Plan::new(summary).risk(risk),
        };

        // The scale subresource leaves out a count of zero.
        let patch = Patch::of(metadata).set("replicas", json!((old > 0).then_some(old)), json!(new));
        let plan = plan
            .change(metadata.change(action, kind.collection(), json!({"replicas": old}), json!({"replicas": new})))
            .effect(patch.to(metadata.named().path(kind.collection()) + "/scale"));

        let mut notes = vec![format!("Pods now: {}, of which {} ready.", status.replicas, status.ready_replicas)];
        if *new < old && !workload.volume_claims().is_empty() {
            notes.push(format!("The pods' volume claims ({}) are kept.", workload.volume_claims().join(", ")));
        }
        if autoscalers.is_empty() {
            notes.push("No autoscaler manages it.".into());
        }
        notes.extend(autoscalers.iter().map(Autoscaler::note));
        notes.extend(Budget::of(workload)?.iter().map(Budget::note));
        Ok(notes.into_iter().chain(metadata.owner_notes()).fold(plan, Plan::note))
    }
}

/// The write is done once the spec reads back. The controller starts and stops pods later, so they are
/// reported as last seen.
fn execute<T: WriteTool<Output = Scaled>>(run: &mut Run, target: &Target, replicas: u32) -> Result<Outcome<T>> {
    let (named, approved) = (&target.named, run.change()?.clone());
    let kind = Kind::among(target.kind).find(|kind| named.resource(kind.collection()) == approved.resource);
    let previous = approved.before.as_ref().and_then(|before| before["replicas"].as_u64()?.try_into().ok());
    let (kind, previous_replicas) = kind.zip(previous).ok_or_else(|| Error::failed("the plan is not of a workload"))?;

    let is_scaled = |it: &Workload| it.metadata.uid == approved.fingerprint && it.spec.replicas == replicas;
    let workload = patch::apply(run, || Ok(Workload::get(kind, named)?.filter(is_scaled)))?;
    let inverse = Scale { target: Target { named: named.clone(), kind: Some(kind) }, replicas: previous_replicas };
    Ok(Outcome::new(Scaled { summary: workload.summary(), previous_replicas }).undo_with(inverse))
}

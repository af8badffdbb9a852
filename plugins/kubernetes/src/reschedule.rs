//! Changing when a CronJob runs.

use pawl_sdk::prelude::*;

use crate::api::Named;
use crate::cron;
use crate::cronjob::{CRONJOBS, CronJob, Schedule, Timing};
use crate::patch::{self, Patch};

/// Changes a CronJob's schedule or time zone, or suspends or resumes it. What is left out stays as it is,
/// and jobs that are running go on.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Update {
    #[serde(flatten)]
    named: Named,
    /// Five cron fields, such as `30 2 * * MON-FRI`, or a macro such as `@daily`.
    #[schemars(length(max = 512))]
    schedule: Option<String>,
    /// An IANA name, such as `Europe/Paris`.
    #[schemars(length(max = 64))]
    time_zone: Option<String>,
    /// True to go back to the zone of the cluster's controller.
    #[serde(default)]
    remove_time_zone: bool,
    /// True to hold back new runs, false to resume them.
    suspend: Option<bool>,
}

impl Update {
    fn check(&self) -> Result<()> {
        if self.schedule.is_none() && self.time_zone.is_none() && !self.remove_time_zone && self.suspend.is_none() {
            return Err(Error::invalid(
                "give at least one of `schedule`, `time_zone`, `remove_time_zone` and `suspend`",
            ));
        } else if self.time_zone.is_some() && self.remove_time_zone {
            return Err(Error::invalid("give `time_zone` or `remove_time_zone`, not both"));
        }
        self.schedule.as_deref().map_or(Ok(()), cron::check_schedule)?;
        self.time_zone.as_deref().map_or(Ok(()), cron::check_time_zone)
    }

    fn applied_to(&self, old: &Timing) -> Timing {
        Timing {
            schedule: self.schedule.as_ref().unwrap_or(&old.schedule).clone(),
            time_zone: self.time_zone.as_ref().or(old.time_zone.as_ref()).filter(|_| !self.remove_time_zone).cloned(),
            suspend: self.suspend.unwrap_or(old.suspend),
        }
    }

    /// The update that puts back what this one changes.
    fn inverse(&self, old: &Timing) -> Self {
        let new = self.applied_to(old);
        Self {
            named: self.named.clone(),
            schedule: (new.schedule != old.schedule).then(|| old.schedule.clone()),
            time_zone: old.time_zone.clone().filter(|_| new.time_zone != old.time_zone),
            remove_time_zone: old.time_zone.is_none() && new.time_zone.is_some(),
            suspend: (new.suspend != old.suspend).then_some(old.suspend),
        }
    }
}

impl WriteTool for Update {
    const NAME: &str = "schedule_update";
    const RISK: Risk = Risk::Medium;
    const REVERSIBLE: bool = true;
    type Found = CronJob;
    type Output = Schedule;

    fn preflight(&self) -> Result<Preflight<Self>> {
        self.check()?;
        let named = &self.named;
        let missing = || Error::invalid(format!("there is no CronJob {named}; `schedules` lists them"));
        let job: CronJob = named.get(CRONJOBS)?.ok_or_else(missing)?;
        Ok(if self.applied_to(&job.spec) == job.spec {
            Preflight::no_op(format!("CronJob {named} is already as asked"), job.into_schedule())
        } else {
            Preflight::Proceed(job)
        })
    }

    fn dry_run(&self, CronJob { metadata, spec: old, status }: CronJob) -> Result<Plan> {
        let new = self.applied_to(&old);
        let summary = format!("Change CronJob {} from {} to {}", self.named, describe(&old), describe(&new));
        // An old CronJob may hold what Kubernetes has since stopped accepting, such as a `TZ=` prefix.
        let plan = match self.inverse(&old).check() {
            Ok(()) => Plan::new(summary),
            Err(_) => patch::irreversible_plan(&summary, "the old values are not valid"),
        };
        let patch = Patch::of(&metadata)
            .set("schedule", json!(old.schedule), json!(new.schedule))
            .set("timeZone", json!(old.time_zone), json!(new.time_zone))
            .set("suspend", json!(old.suspend), json!(new.suspend));
        let last = status.last_schedule_time.as_deref().unwrap_or("never");
        let plan = plan
            .change(metadata.change("reschedule", CRONJOBS, json!(old), json!(new)))
            .effect(patch.to(self.named.path(CRONJOBS)))
            .note(format!("Last scheduled: {last}. Jobs running now: {}.", status.active.len()));
        let catch_up =
            (!new.suspend).then(|| "If a run has fallen due since the last one, it may start at once.".into());
        Ok(catch_up.into_iter().chain(metadata.owner_notes()).fold(plan, Plan::note))
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        let approved = run.change()?.clone();
        let old = Timing::deserialize(approved.before.unwrap_or_default())?;
        let new = self.applied_to(&old);
        let is_updated = |job: &CronJob| job.metadata.uid == approved.fingerprint && job.spec == new;
        let job = patch::apply(run, || Ok(self.named.get(CRONJOBS)?.filter(is_updated)))?;
        Ok(Outcome::new(job.into_schedule()).undo_with(self.inverse(&old)))
    }
}

fn describe(Timing { schedule, time_zone, suspend }: &Timing) -> String {
    let zone = time_zone.as_deref().unwrap_or("the cluster's zone");
    format!("`{schedule}` ({zone}, {})", if *suspend { "suspended" } else { "active" })
}

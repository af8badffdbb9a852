//! Looking into an outcome that is unknown. The plan never runs again, and stays `unknown`.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Admin;
use crate::catalog::Arguments;
use crate::error::{Error, Result};
use crate::gate::{PlanDetails, Write};
use crate::plan::{Finding, Plan, State};
use crate::policy::{Principal, Role};
use crate::sandbox::Previewed;
use crate::store::{Record, no_such_plan};

const MAX_FINDING: usize = 2000;

/// What a plan's preflight says now.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recheck {
    /// `same`, `changed`, `noop` or `refused`.
    pub preflight: String,
    /// What that suggests.
    pub meaning: String,
    /// The plugin's message, or what has changed.
    pub detail: Option<String>,
}

fn unknown(plan: Option<Plan>, id: &str) -> Result<Plan> {
    let plan = plan.ok_or_else(|| no_such_plan(id).help("`pawl unknown list` names those in doubt"))?;
    if plan.state() != State::Unknown {
        return Err(
            Error::new(format!("plan `{id}` is {}, not unknown", plan.state())).help("`pawl unknown list` names those")
        );
    }
    Ok(plan)
}

impl Admin {
    /// Runs an unknown plan's preflight and dry run again. It sends no effect.
    pub(crate) async fn recheck(&self, by: &Principal, id: &str) -> Result<Recheck> {
        by.must_be(Role::Admin)?;
        let (loaded, plan) = (self.loaded()?, unknown(self.store.plan(id).await?, id)?);
        let tool = loaded
            .catalog
            .tools
            .get(&plan.proposal.tool)
            .filter(|tool| loaded.has_binding(&tool.name, &plan.proposal.binding))
            .ok_or_else(|| {
                Error::new("its plugin or target has changed since it ran")
                    .help("look at the target yourself, and record the finding")
            })?;
        // Secret arguments were never stored, and a preview needs only their names.
        let arguments = Arguments::restored(tool, plan.proposal.arguments.clone());
        let write = Write::new(&loaded, by, tool, arguments, None).map_err(|stop| Error::new(stop.message))?;
        let (_, found) = write
            .preview()
            .await
            .map_err(|fault| Error::new(fault.to_string()).help("try again when the target is back"))?;
        let (preflight, meaning, detail) = match found {
            Previewed::NoOp { message, .. } => {
                ("noop", "there is nothing left to do, so it probably took effect", Some(message))
            }
            Previewed::Refusal(why) => ("refused", "a guard now refuses it, so the target has changed", Some(why)),
            Previewed::Plan(preview) => match plan.proposal.preview.drift(&preview) {
                None => (
                    "same",
                    "the target is as it was previewed: either it did not take effect, or it leaves no trace, as a restart does",
                    None,
                ),
                drift => ("changed", "the target has changed, so some or all of it may have taken effect", drift),
            },
        };
        let recheck = Recheck { preflight: preflight.into(), meaning: meaning.into(), detail };
        let record = Record::new("rechecked", &by.name, &recheck).about(&plan.proposal.tool, Some(id));
        self.write_as(by, Role::Admin, move |tx, _| tx.record(&record)).await.map(|_| recheck)
    }

    /// Up to `limit` of the unknown outcomes that have no finding, newest first, and how many there are.
    pub(crate) async fn unknown_outcomes(&self, limit: usize) -> Result<(Vec<PlanDetails>, usize)> {
        let (plans, total) = self.store.read(move |view| view.unknown_outcomes(limit)).await?;
        Ok((plans.iter().map(PlanDetails::of).collect(), total))
    }

    pub(crate) async fn record_finding(&self, by: &Principal, id: &str, text: &str) -> Result<PlanDetails> {
        let (id, text) = (id.to_owned(), text.trim().to_owned());
        if !(1..=MAX_FINDING).contains(&text.len()) {
            return Err(Error::new(format!("a finding takes 1 to {MAX_FINDING} bytes"))
                .help("say what you found at the target"));
        }
        let recorded = self.write_as(by, Role::Admin, move |tx, by| {
            let mut plan = unknown(Some(tx.plan(&id)?), &id)?;
            let detail = json!({ "reason": text });
            plan.progress.finding = Some(Finding { by: by.name.clone(), at: tx.now, text });
            tx.save(&plan, "finding", &by.name, detail).map(|()| PlanDetails::of(&plan))
        });
        recorded.await
    }
}

//! `pawl_status` and `pawl_cancel`, which reach only the caller's own plans.

use serde_json::json;

use super::call::Answered;
use super::{Answer, Gate};
use crate::catalog::LoadedConfig;
use crate::plan::{Event, Plan};
use crate::policy::Principal;
use crate::store::Store;

/// The most plans in a list, so that it fits a model's context.
const LISTED: usize = 100;

impl Gate {
    pub(super) async fn status(&self, loaded: &LoadedConfig, caller: &Principal, id: Option<&str>) -> Answered {
        if let Some(id) = id.filter(|id| !id.is_empty()) {
            return Ok(self.report(&own_plan(&self.store, loaded, caller, id).await?));
        }
        let name = caller.name.clone();
        let (mut plans, open) = self
            .store
            .read(move |view| Ok((view.open_plans_of(&name, LISTED)?, view.count_open_plans(&name)?)))
            .await?;
        plans.retain(|plan| is_own(plan, loaded, caller));
        let listed = plans.iter().map(|plan| {
            json!({
                "id": plan.id,
                "status": plan.state(),
                "tool": plan.proposal.tool,
                "summary": plan.proposal.preview.summary,
                "expires_at": plan.stage.until,
            })
        });
        let read_only = super::checks::is_read_only(&self.store, loaded).await?;
        Ok(Answer::ok(json!({ "read_only": read_only, "open": open, "plans": listed.collect::<Vec<_>>() })))
    }

    pub(super) async fn cancel(&self, caller: &Principal, id: &str) -> Answered {
        let (id, caller) = (own_plan(&self.store, &self.loaded(), caller, id).await?.id, caller.name.clone());
        let cancelled = self.store.write(move |tx| {
            let mut plan = tx.plan(&id)?;
            tx.end(&mut plan, Event::Withdraw, &caller, "its caller cancelled it").map(|()| plan)
        });
        Ok(self.report(&cancelled.await?))
    }
}

/// One of the caller's plans. Another caller's gets the same answer as one that does not exist.
pub(super) async fn own_plan(store: &Store, loaded: &LoadedConfig, caller: &Principal, id: &str) -> Answered<Plan> {
    let plan = store.plan(id).await?.filter(|plan| is_own(plan, loaded, caller));
    Ok(plan.ok_or_else(|| Answer::invalid(format!("`plan_id`: you have no plan `{id}`")))?)
}

/// Every client on stdio calls as `local`, and must not be shown the plans of a server that is for another.
fn is_own(plan: &Plan, loaded: &LoadedConfig, caller: &Principal) -> bool {
    plan.proposal.caller_id == caller.id && loaded.config.policy.reaches(&plan.proposal.tool, caller)
}

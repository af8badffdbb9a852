//! `pawl_status` and `pawl_cancel`, which reach only the caller's own plans.

use serde_json::json;

use super::calling::Answered;
use super::{Answer, Gate, Setup};
use crate::plan::{Event, Plan};
use crate::policy::Principal;

/// The most plans in a list, so that it fits a model's context.
const LISTED: usize = 100;

impl Gate {
    /// Another caller's plan is as absent as one that never was.
    pub(super) async fn own_plan(&self, caller: &Principal, id: &str) -> Answered<Plan> {
        let plan = self.admin.plan(id).await?.filter(|plan| plan.proposal.caller_id == caller.id);
        Ok(plan.ok_or_else(|| Answer::invalid(format!("`plan_id`: you have no plan `{id}`")))?)
    }

    pub(super) async fn status(&self, setup: &Setup, caller: &Principal, id: Option<&str>) -> Answered {
        if let Some(id) = id.filter(|id| !id.is_empty()) {
            return Ok(self.report(&self.own_plan(caller, id).await?));
        }
        let name = caller.name.clone();
        let (mut plans, open) = self
            .store
            .read(move |view| Ok((view.open_plans_of(&name, LISTED)?, view.count_open_plans(&name)?)))
            .await?;
        plans.retain(|plan| plan.proposal.caller_id == caller.id);
        let listed = plans.iter().map(|plan| {
            json!({
                "id": plan.id,
                "status": plan.state(),
                "tool": plan.proposal.tool,
                "summary": plan.proposal.preview.summary,
                "expires_at": plan.stage.until,
            })
        });
        let read_only = self.is_read_only(setup).await?;
        Ok(Answer::ok(json!({ "read_only": read_only, "open": open, "plans": listed.collect::<Vec<_>>() })))
    }

    pub(super) async fn cancel(&self, caller: &Principal, id: &str) -> Answered {
        let (id, caller) = (self.own_plan(caller, id).await?.id, caller.name.clone());
        let cancelled = self.store.write(move |tx| {
            let mut plan = tx.plan(&id)?;
            tx.end(&mut plan, Event::Withdraw, &caller, "its caller cancelled it").map(|()| plan)
        });
        Ok(self.report(&cancelled.await?))
    }
}

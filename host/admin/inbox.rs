//! Looking at plans, and deciding them.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::Admin;
use crate::error::Result;
use crate::gate::{self, Decision, PlanDetails};
use crate::policy::{Principal, Role};
use crate::store::no_such_plan;

impl Admin {
    /// The plans that await a decision, oldest first.
    pub async fn inbox(&self) -> Result<Vec<PlanDetails>> {
        Ok(self.store.read(|view| view.requests(usize::MAX)).await?.iter().map(PlanDetails::of).collect())
    }

    /// Any plan, by its id.
    pub async fn plan_details(&self, id: &str) -> Result<PlanDetails> {
        Ok(PlanDetails::of(&self.store.plan(id).await?.ok_or_else(|| no_such_plan(id))?))
    }

    /// Records a decision, and returns the plan as it then stands.
    pub async fn decide(&self, by: &Principal, decision: Decision) -> Result<PlanDetails> {
        let decision = decision.checked()?;
        let plan = self.write_as(by, Role::Approver, move |tx, by| gate::decide(tx, by, decision)).await??;
        Ok(PlanDetails::of(&plan))
    }

    /// Up to `limit` requests, up to `limit` approved plans, and those of the `named` plans that exist, in any state.
    /// They are in order of creation, which no decision changes. The number counts all requests.
    pub(crate) async fn inbox_rows(&self, limit: usize, named: Vec<String>) -> Result<(Vec<PlanDetails>, usize)> {
        let read = self.store.read(move |view| {
            let pending = view.requests(limit)?.into_iter().chain(view.approved_plans(limit)?);
            let mut plans: BTreeMap<_, _> = pending.map(|plan| (plan.id.clone(), plan)).collect();
            for id in &named {
                if let Entry::Vacant(entry) = plans.entry(id.clone())
                    && let Some(plan) = view.current_plan(id)?
                {
                    entry.insert(plan);
                }
            }
            Ok((plans, view.count_requests(None)?))
        });
        let (plans, requests) = read.await?;
        Ok((plans.values().map(PlanDetails::of).collect(), requests))
    }
}

//! Looking at plans, and deciding them.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::Admin;
use crate::error::{Error, Result};
use crate::gate::{self, Decision, PlanDetails};
use crate::policy::{Principal, Role};
use crate::store::no_such_plan;

/// The most plans that the refusal of an ambiguous prefix names.
const CANDIDATES: usize = 8;

impl Admin {
    /// The plans that await a decision, oldest first.
    pub async fn inbox(&self) -> Result<Vec<PlanDetails>> {
        Ok(self.store.read(|view| view.requests(usize::MAX)).await?.iter().map(PlanDetails::of).collect())
    }

    /// Any plan, by its id.
    pub async fn plan_details(&self, id: &str) -> Result<PlanDetails> {
        Ok(PlanDetails::of(&self.store.plan(id).await?.ok_or_else(|| no_such_plan(id))?))
    }

    /// The id of the one plan that starts with `prefix`. If none does, `prefix` is returned, for the caller to refuse
    /// as it does any unknown id.
    pub(crate) async fn complete_plan_id(&self, prefix: String) -> Result<String> {
        if prefix.is_empty() || !prefix.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(prefix);
        }
        let found = self.store.read(move |view| {
            let mut ids = view.plan_ids_starting(&prefix.to_lowercase(), CANDIDATES + 1)?;
            if ids.len() < 2 {
                return Ok(ids.pop().unwrap_or(prefix));
            }
            let describe = |id: &String| match view.current_plan(id)? {
                Some(plan) => Ok(format!("{id} ({}, {})", plan.proposal.tool, plan.state())),
                None => Ok(format!("{id} (ended)")),
            };
            let named = ids.iter().take(CANDIDATES).map(describe).collect::<Result<Vec<_>>>()?.join(", ");
            let more = if ids.len() > CANDIDATES { ", and older ones" } else { "" };
            Err(Error::new(format!("`{prefix}` could be any of the plans {named}{more}")).help("give more of the id"))
        });
        found.await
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

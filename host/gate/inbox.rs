//! What the console's inbox lists. Reading it changes nothing.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::{Admin, Dossier};
use crate::error::Result;

impl Admin {
    /// Up to `limit` requests, up to `limit` approved plans, and those of the `named` plans that exist, in any state.
    /// They are in order of creation, which no decision changes. The number counts all requests.
    pub(crate) async fn inbox_rows(&self, limit: usize, named: Vec<String>) -> Result<(Vec<Dossier>, usize)> {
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
        Ok((plans.values().map(Dossier::of).collect(), requests))
    }
}

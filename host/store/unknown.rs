//! Plans whose outcome is unknown and that have no finding, and the resources that they may have changed.

use std::collections::BTreeSet;

use super::database::{Row, cells};
use super::{Tx, View};
use crate::error::Result;
use crate::json;
use crate::plan::{Plan, Proposal};

/// The most unknown outcomes that are named on one plan.
const MAX_NAMED: usize = 20;
const NEEDS_FINDING: &str = "intent IS NULL AND needs_finding = 1";
const LAPSED: &str = "state = 'running' AND until <= ?1";

impl View<'_> {
    /// Up to `limit` of them, newest first, and how many there are.
    pub fn unknown_outcomes(&self, limit: usize) -> Result<(Vec<Plan>, usize)> {
        let mut plans = self.lapsed_executions()?;
        let total = plans.len() + self.count(NEEDS_FINDING, &[])?;
        plans.extend(self.plans(&format!("{NEEDS_FINDING} ORDER BY until DESC LIMIT ?1"), cells![limit])?);
        plans.truncate(limit);
        Ok((plans, total))
    }

    /// The ids of those that share a resource with a proposal.
    pub fn unknown_outcomes_on(&self, proposal: &Proposal) -> Result<Vec<String>> {
        let any =
            format!("SELECT id FROM plans WHERE {NEEDS_FINDING} UNION ALL SELECT id FROM plans WHERE {LAPSED} LIMIT 1");
        if self.one(&any, cells![self.now], |_| Ok(()))?.is_none() {
            return Ok(Vec::new());
        }
        let (resources, mut found) = (proposal.preview.resources().collect::<BTreeSet<_>>(), BTreeSet::new());
        let decode =
            |row: Row| Ok(proposal.shares_target(row.text(1)?, row.text(2)?).then(|| row.text(0).map(String::from)));
        for resource in &resources {
            let sql = "SELECT plan, tool, place FROM unknown_resources WHERE resource = ?1";
            found.extend(self.all(sql, cells![*resource], decode)?.into_iter().flatten().collect::<Result<Vec<_>>>()?);
        }
        let overlaps = |Plan { proposal: other, .. }: &Plan| {
            proposal.shares_target(&other.tool, &other.place)
                && other.preview.resources().any(|it| resources.contains(it))
        };
        found.extend(self.lapsed_executions()?.into_iter().filter(overlaps).map(|plan| plan.id));
        Ok(found.into_iter().rev().take(MAX_NAMED).collect())
    }

    /// The plans that are stored as running and read as unknown. With no server up, nothing has recorded that yet.
    fn lapsed_executions(&self) -> Result<Vec<Plan>> {
        let mut plans = self.plans(LAPSED, cells![self.now])?;
        plans.iter_mut().for_each(|plan| _ = plan.lapse(self.now));
        Ok(plans)
    }
}

impl Tx<'_> {
    /// Notes that a plan has become unknown or has got a finding, here and on the plans that approvers are looking at.
    pub(super) fn track_unknown_outcome(&self, plan: &Plan) -> Result<()> {
        self.execute("DELETE FROM unknown_resources WHERE plan = ?1", cells![&plan.id])?;
        if plan.progress.finding.is_none() {
            self.add_unknown_resources(plan)?;
        }
        let resources: BTreeSet<_> = plan.proposal.preview.resources().collect();
        let mut requested = self.plans("intent IS NOT NULL AND state IN ('awaiting_approval', 'approved')", &[])?;
        requested.retain(|other| other.proposal.preview.resources().any(|resource| resources.contains(resource)));
        for mut other in requested {
            other.progress.unknown_outcomes = self.unknown_outcomes_on(&other.proposal)?;
            let progress = json::to_text(&other.progress);
            self.execute("UPDATE plans SET progress = ?2 WHERE id = ?1", cells![&other.id, &progress])?;
        }
        Ok(())
    }

    /// Fills `unknown_resources` from the plans, when it is empty.
    pub(super) fn index_unknown_outcomes(&self) -> Result<()> {
        self.plans(NEEDS_FINDING, &[])?.iter().try_for_each(|plan| self.add_unknown_resources(plan))
    }

    fn add_unknown_resources(&self, Plan { id, proposal, .. }: &Plan) -> Result<()> {
        let resources: BTreeSet<_> = proposal.preview.resources().collect();
        let rows: Vec<_> =
            resources.into_iter().map(|it| cells![it, id, &proposal.tool, &proposal.place].to_vec()).collect();
        self.connection.execute_each("INSERT INTO unknown_resources VALUES (?1, ?2, ?3, ?4)", &rows)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn lapsed_executions_are_found_without_reading_other_open_plans() {
        let store = rusqlite::Connection::open_in_memory().unwrap();
        store.execute_batch(concat!(include_str!("migrations/1.sql"), include_str!("migrations/2.sql"))).unwrap();
        let explain = format!("EXPLAIN QUERY PLAN SELECT id FROM plans WHERE {}", super::LAPSED);
        let step: String = store.query_row(&explain, [0], |row| row.get(3)).unwrap();
        assert_eq!(step, "SEARCH plans USING INDEX running_plans (until<?)");
    }
}

//! The plans that the console's inbox lists beside the requests.

use super::View;
use super::database::cells;
use crate::error::Result;
use crate::plan::Plan;

impl View<'_> {
    /// Up to `limit` of the plans that are approved and have not started, oldest approval first.
    pub fn approved_plans(&self, limit: usize) -> Result<Vec<Plan>> {
        let condition = "intent IS NOT NULL AND state = 'approved' AND until > ?1 ORDER BY since LIMIT ?2";
        let mut plans = self.plans(condition, cells![self.now, limit])?;
        plans.retain(|plan| plan.stage.at(self.now) == plan.stage);
        Ok(plans)
    }
}

//! Calls that carry a token, so that a cancel notice finds its plan whichever process it reaches, and
//! whether it comes before its call or after.

use std::time::Duration;

use super::Tx;
use super::database::{Row, cells};
use crate::error::Result;

/// How long a cancel notice may arrive before its call, or after its call's answer, and still take effect.
const CANCEL_WINDOW: Duration = Duration::from_secs(2);
/// The `plan` column of a cancel notice that arrived before its call.
const NO_PLAN: &str = "";

impl Tx<'_> {
    fn put_call(&self, call_id: &str, plan: &str, span: Duration) -> Result<()> {
        let sql = "INSERT INTO calls VALUES (?1, ?2, ?3) ON CONFLICT (call_id, plan) DO UPDATE SET until = ?3";
        self.execute(sql, cells![call_id, plan, self.now + span + CANCEL_WINDOW]).map(drop)
    }

    /// Notes a call that arrived `age` ago and may last `span` more. Returns false if it is cancelled already.
    pub fn note_call(&self, call_id: &str, plan: &str, age: Duration, span: Duration) -> Result<bool> {
        let sql = "DELETE FROM calls WHERE call_id = ?1 AND plan = ?2 AND until > ?3";
        if self.execute(sql, cells![call_id, NO_PLAN, self.now - age])? > 0 {
            return Ok(false);
        }
        self.put_call(call_id, plan, span).map(|()| true)
    }

    /// Returns the plans of the calls with this id. If there are none, stores the notice for a call that arrives later.
    /// There can be several when clients with no session share a token, and then all are cancelled.
    pub fn cancel_call(&self, call_id: &str) -> Result<Vec<String>> {
        let sql = "DELETE FROM calls WHERE call_id = ?1 AND plan <> ?2 AND until > ?3 RETURNING plan";
        let plans = self.all(sql, cells![call_id, NO_PLAN, self.now], |row: Row| Ok(row.text(0)?.to_owned()))?;
        if plans.is_empty() {
            self.put_call(call_id, NO_PLAN, Duration::ZERO)?;
        }
        Ok(plans)
    }
}

//! Calls that carry a token, so that a cancel notice finds its plan whichever process it reaches, and
//! whether it comes before its call or after.

use std::time::Duration;

use super::Tx;
use super::database::{Row, cells};
use crate::error::Result;

/// How far a cancel notice and its call, or its call's answer, may cross on the way.
const CROSSING: Duration = Duration::from_secs(2);
/// The plan of a notice that has not met its call.
const UNMET: &str = "";

impl Tx<'_> {
    fn put_call(&self, ticket: &str, plan: &str, span: Duration) -> Result<()> {
        let sql = "INSERT INTO calls VALUES (?1, ?2, ?3) ON CONFLICT (ticket, plan) DO UPDATE SET until = ?3";
        self.execute(sql, cells![ticket, plan, self.now + span + CROSSING]).map(drop)
    }

    /// Notes a call that arrived `age` ago and may last `span` more. Returns false if it is cancelled already.
    pub fn note_call(&self, ticket: &str, plan: &str, age: Duration, span: Duration) -> Result<bool> {
        let sql = "DELETE FROM calls WHERE ticket = ?1 AND plan = ?2 AND until > ?3";
        if self.execute(sql, cells![ticket, UNMET, self.now - age])? > 0 {
            return Ok(false);
        }
        self.put_call(ticket, plan, span).map(|()| true)
    }

    /// Returns the plans of the calls that are cancelled, or else leaves word for the call. There can be
    /// several when clients with no session share a token, and then none can be ruled out.
    pub fn cancel_call(&self, ticket: &str) -> Result<Vec<String>> {
        let sql = "DELETE FROM calls WHERE ticket = ?1 AND plan <> ?2 AND until > ?3 RETURNING plan";
        let plans = self.all(sql, cells![ticket, UNMET, self.now], |row: Row| Ok(row.text(0)?.to_owned()))?;
        if plans.is_empty() {
            self.put_call(ticket, UNMET, Duration::ZERO)?;
        }
        Ok(plans)
    }
}

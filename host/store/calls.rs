//! Calls that carry a token, so that a cancel notice finds its plan whichever process it reaches, and
//! whether it comes before its call or after.

use std::time::Duration;

use super::Tx;
use super::database::{Row, cells};
use crate::clock::Timestamp;
use crate::error::Result;

/// How far a cancel notice and its call, or its call's answer, may cross on the way.
pub const CROSSING: Duration = Duration::from_secs(2);

impl Tx<'_> {
    /// The plan of the call, or none for a notice that has not met its call; and until when that holds.
    fn take_call(&self, ticket: &str) -> Result<Option<(Option<String>, Timestamp)>> {
        let decode = |row: Row| Ok((row.optional_text(0)?.map(String::from), Timestamp(row.integer(1)?)));
        self.one("DELETE FROM calls WHERE ticket = ?1 RETURNING plan, until", cells![ticket], decode)
    }

    fn put_call(&self, ticket: &str, plan: Option<&str>, span: Duration) -> Result<()> {
        self.execute("INSERT INTO calls VALUES (?1, ?2, ?3)", cells![ticket, plan, self.now + span + CROSSING])
            .map(drop)
    }

    /// Notes a call that arrived `age` ago and may last `span` more. Returns false if it is cancelled already.
    pub fn note_call(&self, ticket: &str, plan: &str, age: Duration, span: Duration) -> Result<bool> {
        match self.take_call(ticket)? {
            Some((None, until)) if self.now < until + age => Ok(false),
            _ => self.put_call(ticket, Some(plan), span).map(|()| true),
        }
    }

    /// Returns the plan of the call that is cancelled, or else leaves word for the call.
    pub fn cancel_call(&self, ticket: &str) -> Result<Option<String>> {
        match self.take_call(ticket)? {
            Some((Some(plan), until)) if self.now < until => Ok(Some(plan)),
            _ => self.put_call(ticket, None, Duration::ZERO).map(|()| None),
        }
    }
}

//! How far through the audit log each webhook has been told. The log itself is the queue.

use std::time::Duration;

use super::database::{Row, cells};
use super::{Tx, View};
use crate::clock::Timestamp;
use crate::error::Result;

/// A webhook's place in the log.
pub struct Cursor {
    /// The last record that it has been sent, or can do without.
    pub seq: i64,
    /// Until when the process that is sending to it has it to itself.
    pub held_until: Timestamp,
}

impl View<'_> {
    pub fn cursor(&self, webhook: &str) -> Result<Option<Cursor>> {
        let decode = |row: Row| Ok(Cursor { seq: row.integer(0)?, held_until: Timestamp(row.integer(1)?) });
        self.one("SELECT seq, until FROM outbox WHERE webhook = ?1", cells![webhook], decode)
    }
}

impl Tx<'_> {
    /// Starts a new webhook at the present end of the log.
    pub fn add_cursor(&self, webhook: &str) -> Result<()> {
        let sql = "INSERT INTO outbox VALUES (?1, ?2, 0) ON CONFLICT (webhook) DO NOTHING";
        self.execute(sql, cells![webhook, self.head()?.seq]).map(drop)
    }

    /// Takes the turn to send what follows `seq`, unless another process has it or has sent that.
    pub fn hold_cursor(&self, webhook: &str, seq: i64, span: Duration) -> Result<bool> {
        let sql = "UPDATE outbox SET until = ?4 WHERE webhook = ?1 AND seq = ?2 AND (until <= ?3 OR until > ?4)";
        Ok(self.execute(sql, cells![webhook, seq, self.now, self.now + span])? > 0)
    }

    /// Gives up the turn, having got as far as `seq`.
    pub fn move_cursor(&self, webhook: &str, seq: i64) -> Result<()> {
        self.execute("UPDATE outbox SET seq = ?2, until = 0 WHERE webhook = ?1 AND seq <= ?2", cells![webhook, seq])
            .map(drop)
    }
}

//! How far through the audit log each webhook's deliveries have got. The log itself is the queue.

use std::time::Duration;

use super::database::{Row, cells};
use super::{Store, Tx, View};
use crate::clock::Timestamp;
use crate::error::Result;

/// A webhook's place in the log.
pub struct Cursor {
    /// The last record that was sent to it or skipped.
    pub seq: i64,
    /// Until when one process has the exclusive right to send to it.
    pub held_until: Timestamp,
}

impl Store {
    /// Gives a cursor to each of these webhooks that has none. Each is given as its address and its id.
    pub async fn add_cursors(&self, webhooks: Vec<(String, String)>) -> Result<()> {
        if self.read(|view| view.has_format_1_cursors()).await? {
            let webhooks = webhooks.clone();
            self.write(move |tx| tx.convert_format_1_cursors(&webhooks)).await?;
            self.compact().await?;
        }
        for (_, id) in webhooks {
            let known = id.clone();
            if self.read(move |view| view.cursor(&known)).await?.is_none() {
                self.write(move |tx| tx.add_cursor(&id)).await?;
            }
        }
        Ok(())
    }
}

impl View<'_> {
    pub fn cursor(&self, webhook: &str) -> Result<Option<Cursor>> {
        let decode = |row: Row| Ok(Cursor { seq: row.integer(0)?, held_until: Timestamp(row.integer(1)?) });
        self.one("SELECT seq, until FROM outbox WHERE webhook = ?1", cells![webhook], decode)
    }
}

impl Tx<'_> {
    /// Starts a new webhook at the present end of the log.
    fn add_cursor(&self, webhook: &str) -> Result<()> {
        let sql = "INSERT INTO outbox VALUES (?1, ?2, 0) ON CONFLICT (webhook) DO NOTHING";
        self.execute(sql, cells![webhook, self.head()?.seq]).map(drop)
    }

    /// Locks the cursor to send what follows `seq`, unless another process holds it or has already sent that.
    pub fn hold_cursor(&self, webhook: &str, seq: i64, span: Duration) -> Result<bool> {
        let sql = "UPDATE outbox SET until = ?4 WHERE webhook = ?1 AND seq = ?2 AND (until <= ?3 OR until > ?4)";
        Ok(self.execute(sql, cells![webhook, seq, self.now, self.now + span])? > 0)
    }

    /// Moves the cursor to `seq`, and unlocks it.
    pub fn move_cursor(&self, webhook: &str, seq: i64) -> Result<()> {
        self.execute("UPDATE outbox SET seq = ?2, until = 0 WHERE webhook = ?1 AND seq <= ?2", cells![webhook, seq])
            .map(drop)
    }
}

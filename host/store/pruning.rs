//! Deleting old plans and records. Each call does a bounded amount, so that no one waits long for the lock.

use std::time::Duration;

use serde_json::json;

use super::database::{Row, cells, damaged};
use super::{Head, Record, Tx, View};
use crate::error::Result;
use crate::json;

const BATCH: usize = 2000;
/// Few enough for their transaction to fit in the disk's reserve.
const PRUNED_AT_ONCE: usize = 250;
/// How long claims and cancel notices are kept: far longer than any preview, after which they cannot matter.
const CLAIM_RETENTION: Duration = Duration::from_hours(1);

impl View<'_> {
    /// The head just before the oldest remaining record.
    pub fn base(&self) -> Result<Head> {
        let Some(base) = self.optional_meta("base")? else { return Ok(Head::genesis()) };
        serde_json::from_str(&base).map_err(damaged)
    }

    /// The last record before `age` ago that may be pruned: a webhook must have been told of it first.
    pub fn prunable_through(&self, age: Duration, webhooks: &[(String, Vec<&str>)]) -> Result<Option<Head>> {
        let (mut old, mut new) = (self.base()?.seq, self.head()?.next_seq());
        // Records are in order of time, so a binary search finds the boundary without an index.
        while new.saturating_sub(old) > 1 {
            let middle = old.midpoint(new);
            let at = self.one("SELECT at FROM audit WHERE seq = ?1", cells![middle], |row| row.integer(0))?;
            *if at.is_some_and(|at| at <= (self.now - age).0) { &mut old } else { &mut new } = middle;
        }
        for (webhook, kinds) in webhooks {
            let told = self.cursor(webhook)?.map_or(old, |cursor| cursor.seq);
            old = self.entries_of_kinds(told, kinds, 1)?.iter().fold(old, |old, untold| old.min(untold.seq - 1));
        }
        let decode = |row: Row| Ok(Head { seq: old, hash: row.text(0)?.into() });
        self.one("SELECT hash FROM audit WHERE seq = ?1 AND seq > ?2", cells![old, self.base()?.seq], decode)
    }
}

impl Tx<'_> {
    /// Deletes some of the plans that ended `retention` ago, and other expired rows. Returns whether there are more. A
    /// plan whose outcome is unknown is kept until it has a finding.
    pub fn delete_expired(&self, retention: Duration) -> Result<bool> {
        let settled = self.now - CLAIM_RETENTION;
        let ended = "SELECT id FROM plans WHERE intent IS NULL AND needs_finding = 0 AND until < ?1 LIMIT ?2";
        let idle = "SELECT resource FROM claims WHERE NOT EXISTS \
                    (SELECT 1 FROM plans WHERE id = claims.plan AND (intent IS NOT NULL OR until > ?1)) LIMIT ?2";
        let over = "SELECT call_id, plan FROM calls WHERE until < ?1 AND (plan <> '' OR until < ?3) LIMIT ?2";
        let forgotten = [
            self.execute(&format!("DELETE FROM plans WHERE id IN ({ended})"), cells![self.now - retention, BATCH])?,
            self.execute(&format!("DELETE FROM claims WHERE resource IN ({idle})"), cells![settled, BATCH])?,
            self.execute(
                &format!("DELETE FROM calls WHERE (call_id, plan) IN ({over})"),
                cells![self.now, BATCH, settled],
            )?,
            self.execute("DELETE FROM sessions WHERE until < ?1", cells![self.now])?,
        ];
        Ok(forgotten.iter().any(|&count| count >= BATCH))
    }

    /// Makes the chain start after `base`, and records that in the chain so that verification can check it.
    pub fn set_base(&self, base: &Head, actor: &str) -> Result<()> {
        self.set_meta("base", &json::to_text(base))?;
        self.record(&Record::new("pruned", actor, json!({ "through": base.seq, "head": base.hash }))).map(drop)
    }

    /// Deletes some of the records before the base, and of the plans in them that never ran. Says whether there
    /// are more.
    pub fn drop_pruned(&self) -> Result<bool> {
        let base = self.base()?.seq;
        let oldest = "SELECT seq FROM audit WHERE seq <= ?1 ORDER BY seq LIMIT ?2";
        let named = format!("SELECT plan FROM audit WHERE seq IN ({oldest})");
        let never_ran = "intent IS NULL AND may_be_sent = 0 AND seq <= ?1";
        self.execute(
            &format!("DELETE FROM plans WHERE id IN ({named}) AND {never_ran}"),
            cells![base, PRUNED_AT_ONCE],
        )?;
        let sql = format!("DELETE FROM audit WHERE seq IN ({oldest})");
        Ok(self.execute(&sql, cells![base, PRUNED_AT_ONCE])? == PRUNED_AT_ONCE)
    }
}

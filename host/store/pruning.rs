//! Forgetting what has ended. Each call does a bounded amount, so that no one waits long for the lock.

use std::time::Duration;

use serde_json::json;

use super::database::{Row, cells, damaged};
use super::{Head, Record, Tx, View};
use crate::error::Result;
use crate::json;

const BATCH: usize = 2000;
/// Few enough for their transaction to fit in the disk's reserve.
const PRUNED_AT_ONCE: usize = 250;
/// Far longer than any preview can take, and so than a claim or a cancel notice can matter.
const SETTLED: Duration = Duration::from_hours(1);

impl View<'_> {
    /// What the oldest record that is kept follows.
    pub fn base(&self) -> Result<Head> {
        let Some(base) = self.optional_meta("base")? else { return Ok(Head::genesis()) };
        serde_json::from_str(&base).map_err(damaged)
    }

    /// The last record before `age` ago that may be pruned: a webhook must have been told of it first.
    pub fn prunable_through(&self, age: Duration, webhooks: &[(String, Vec<&str>)]) -> Result<Option<Head>> {
        let (mut old, mut new) = (self.base()?.seq, self.head()?.next_seq());
        // Records are in order of time, so halving finds the edge without an index.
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
    /// Forgets some of the plans that ended `retention` ago, and all else that can no longer matter. Says
    /// whether there is more. An outcome that is unknown is kept until someone has looked into it.
    pub fn tidy(&self, retention: Duration) -> Result<bool> {
        let settled = self.now - SETTLED;
        let ended = "SELECT id FROM plans WHERE intent IS NULL AND needs_finding = 0 AND until < ?1 LIMIT ?2";
        let idle = "SELECT resource FROM claims WHERE NOT EXISTS \
                    (SELECT 1 FROM plans WHERE id = claims.plan AND (intent IS NOT NULL OR until > ?1)) LIMIT ?2";
        let over = "SELECT ticket, plan FROM calls WHERE until < ?1 AND (plan <> '' OR until < ?3) LIMIT ?2";
        let forgotten = [
            self.execute(&format!("DELETE FROM plans WHERE id IN ({ended})"), cells![self.now - retention, BATCH])?,
            self.execute(&format!("DELETE FROM claims WHERE resource IN ({idle})"), cells![settled, BATCH])?,
            self.execute(
                &format!("DELETE FROM calls WHERE (ticket, plan) IN ({over})"),
                cells![self.now, BATCH, settled],
            )?,
            self.execute("DELETE FROM sessions WHERE until < ?1", cells![self.now])?,
        ];
        Ok(forgotten.iter().any(|&count| count >= BATCH))
    }

    /// Has the chain start after `base`, and says so in the chain, where it cannot be unsaid.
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

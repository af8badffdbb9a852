//! Keeping a spent approval from being used again when the store is rolled back to an earlier state.
//!
//! A backup, a copied file or a standby that lagged can hold an approval or a grant that has since been used. Such
//! a store turns read-only and ends whatever is open before it takes any other change.

use std::collections::HashMap;

use serde_json::json;

use super::database::{Row, cells, damaged};
use super::last_commit::Commit;
use super::migrations::known_format;
use super::sqlite::FileId;
use super::{Head, Record, Tx, View};
use crate::error::Result;
use crate::json;
use crate::plan::{Event, Outcome, State};
use crate::policy::HOST;

/// How a store compares with what is known of it from outside.
pub struct Continuity {
    /// Grows with each restore, so that processes which notice the same one late do not repeat it.
    pub generation: i64,
    /// The evidence that the store was rolled back, if it was.
    pub break_found: Option<&'static str>,
    /// Whether the store has yet to note which file it is in.
    file_is_new: bool,
}

impl View<'_> {
    /// `last` is the newest commit that this home knows of, and `file` is the SQLite file that is open.
    pub(super) fn continuity(&self, last: Option<&Commit>, file: Option<FileId>) -> Result<Continuity> {
        let sql = "SELECT name, value FROM meta UNION ALL SELECT 'hash', hash FROM audit WHERE seq = ?1";
        let pair = |row: Row| Ok((row.text(0)?.to_owned(), row.text(1)?.to_owned()));
        let found: HashMap<_, _> =
            self.all(sql, cells![last.map_or(0, |last| last.head.seq)], pair)?.into_iter().collect();
        // A newer release may have upgraded the store since this process opened it.
        known_format(found.get("format").map_or("", String::as_str))?;
        let generation = found.get("generation").map_or(Ok(0), |number| number.parse()).map_err(damaged)?;
        let noted: Option<FileId> =
            found.get("file").map(|id| serde_json::from_str(id)).transpose().map_err(damaged)?;
        let is_lost = |head: &Head| Ok(found.get("hash") != Some(&head.hash) && head.seq > self.base()?.seq);
        let lost: Result<bool> = last
            .filter(|last| found.get("id") == Some(&last.store) && last.generation >= generation)
            .map_or(Ok(false), |last| is_lost(&last.head));
        let break_found = if lost? {
            Some("it lacks records that were committed")
        } else {
            noted.zip(file).filter(|(noted, file)| !noted.is_same(file)).map(|_| "its file is a copy")
        };
        Ok(Continuity { generation, break_found, file_is_new: noted.is_none() })
    }
}

impl Tx<'_> {
    /// Runs before the changes of each transaction, and returns the store's generation.
    pub(super) fn ensure_continuity(&self, last: Option<&Commit>, file: Option<FileId>) -> Result<i64> {
        let Continuity { mut generation, break_found, file_is_new } = self.continuity(last, file)?;
        if let Some(sign) = break_found {
            tracing::warn!("the store was restored, since {sign}; turning read-only mode on");
            generation = self.mark_restored(sign, generation.max(last.map_or(0, |last| last.generation)))?;
        }
        if let Some(file) = file.filter(|_| file_is_new || break_found.is_some()) {
            self.set_meta("file", &json::to_text(&file))?;
        }
        Ok(generation)
    }

    /// Leaves nothing that could run without a new decision. Returns the new generation, which is above `previous`.
    pub(super) fn mark_restored(&self, reason: &str, previous: i64) -> Result<i64> {
        const RESTORED: &str = "the store was restored to a time when it was open";
        let generation = self.now.0.max(previous.saturating_add(1));
        self.set_meta("generation", &generation.to_string())?;
        self.record(&Record::new("restored", HOST, json!({ "reason": reason })))?;
        self.set_read_only(true, HOST)?;
        self.end_open_plans(RESTORED, None)?;
        self.grants()?.iter().try_for_each(|grant| self.end_grant(grant, HOST, RESTORED))?;
        self.execute("DELETE FROM sessions", &[]).map(|_| generation)
    }

    /// Withdraws the plans that have not started, with `changed` as what is known of them. Running ones become unknown.
    pub(super) fn end_open_plans(&self, reason: &str, changed: Option<bool>) -> Result<()> {
        // Read as stored, without applying expiry: a plan that has expired since the backup may have run first.
        let mut plans = self.stored_open_plans(None)?;
        plans.sort_by_key(|plan| plan.state());
        for mut plan in plans {
            let (event, changed) = match plan.state() {
                State::Running => (Event::LoseOutcome, None),
                _ => (Event::Withdraw, changed),
            };
            // With no deliveries, no effect is reported as sent or as unsent.
            plan.progress.outcome = Some(Outcome { changed, effects: Vec::new(), output: None, inverse: None });
            (plan.stage.since, plan.stage.until) = (self.now, self.now + crate::plan::CLOCK_SLACK);
            self.end(&mut plan, event, HOST, reason)?;
        }
        Ok(())
    }
}

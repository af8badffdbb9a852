//! Reading, verifying and pruning the audit log.

use std::time::Duration;

use serde_json::Value;

use super::Admin;
use crate::error::{Error, Result};
use crate::policy::{Principal, Role};
use crate::store::{AuditFilter, Entry, Head, Page};

/// How many records are read at a time.
const BATCH: usize = 1000;

impl Admin {
    pub(crate) async fn audit_head(&self) -> Result<Head> {
        self.store.read(|view| view.head()).await
    }

    /// One batch of the matching records after `seq`, oldest first. An empty batch means that there are no more.
    pub(crate) async fn audit_after(&self, seq: i64, filter: AuditFilter) -> Result<Vec<Entry>> {
        self.store.read(move |view| view.entries_after(seq, &filter, BATCH)).await
    }

    /// Up to `limit` matching records before `seq`, newest first, at a cost that does not grow with the log.
    pub(crate) async fn audit_before(&self, seq: i64, filter: AuditFilter, limit: usize) -> Result<Page> {
        self.store.read(move |view| view.entries_before(seq, &filter, limit)).await
    }

    /// Checks up to `limit` records after `head`, and returns the chain's head after each.
    pub(crate) async fn verify_after(&self, mut head: Head, limit: usize) -> Result<Vec<Head>> {
        // When starting from the beginning, also read records numbered below the first, so that they fail the check.
        let after = if head.seq == 0 { i64::MIN } else { head.seq };
        let entries = self.store.read(move |view| view.entries_after(after, &AuditFilter::default(), limit)).await?;
        entries.iter().map(|entry| head.follow(entry).map(|()| head.clone())).collect()
    }

    /// Checks the whole chain in constant memory, and that it contains `saved`, a head that was saved earlier.
    pub(crate) async fn verify_audit(&self, saved: Option<&str>) -> Result<Head> {
        let mut head = self.audit_base().await?;
        let (base, mut passed) = (head.seq, saved.is_none_or(|saved| head.seq > 0 && saved == head.hash));
        loop {
            let mut heads = self.verify_after(head.clone(), BATCH).await?;
            passed |= heads.iter().any(|head| saved == Some(&head.hash));
            match heads.pop() {
                Some(last) => head = last,
                None if passed && head.seq > base => return Ok(head),
                None => break,
            }
            tokio::task::yield_now().await;
        }
        let pruned = if base > 0 {
            format!(", unless the head is in the export of the records through {base}")
        } else {
            String::new()
        };
        Err(Error::new(format!(
            "the audit log does not verify: it ends at record {} without reaching that head",
            head.seq
        ))
        .help(format!("the log was cut short or rewritten{pruned}; compare it with a backup")))
    }

    /// The head just before the oldest remaining record. It is trusted only if the last `pruned` record confirms it.
    pub(crate) async fn audit_base(&self) -> Result<Head> {
        let base = self.store.read(|view| {
            let (base, prunings) =
                (view.base()?, AuditFilter { kind: Some("pruned".into()), ..AuditFilter::default() });
            let last = view.entries_before(i64::MAX, &prunings, 1)?.entries.pop().filter(|entry| entry.seq > base.seq);
            let said: Value =
                last.and_then(|entry| serde_json::from_str(&entry.record.detail).ok()).unwrap_or_default();
            Ok(if said["through"] == base.seq && said["head"] == base.hash { base } else { Head::genesis() })
        });
        base.await
    }

    /// Deletes the records up to and including `through`, which must have been exported.
    pub(crate) async fn prune_audit(&self, by: &Principal, through: Head) -> Result<()> {
        let based = self.write_as(by, Role::Admin, move |tx, by| {
            let found = tx.entries_after(through.seq.saturating_sub(1), &AuditFilter::default(), 1)?.pop();
            if through.seq <= tx.base()?.seq
                || found.is_none_or(|entry| (entry.seq, &entry.hash) != (through.seq, &through.hash))
            {
                return Err(
                    Error::new("the audit log has changed since it was exported").help("nothing was pruned; try again")
                );
            }
            tx.set_base(&through, &by.name)
        });
        based.await?;
        while self.store.write_first(|tx| tx.drop_pruned()).await? {
            // SQLite's lock is not fair, and other processes need their turn.
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        self.store.compact().await
    }

    /// The last record that is at least `age` old, and that no webhook still has to be sent.
    pub(crate) async fn prunable_through(&self, age: Duration) -> Result<Option<Head>> {
        let webhooks: Vec<_> = self.loaded()?.receivers()?.iter().map(|it| (it.id.clone(), it.kinds.clone())).collect();
        self.store.read(move |view| view.prunable_through(age, &webhooks)).await
    }
}

//! Reading and verifying the audit log.

use super::Admin;
use crate::error::{Error, Result};
use crate::store::{AuditFilter, Entry, Head, Page};

/// How many records are read at a time.
const BATCH: usize = 1000;

impl Admin {
    pub(crate) async fn audit_head(&self) -> Result<Head> {
        self.store.read(|view| view.head()).await
    }

    /// Some of the matching records after `seq`, oldest first. None means that there are no more.
    pub(crate) async fn audit_after(&self, seq: i64, filter: AuditFilter) -> Result<Vec<Entry>> {
        self.store.read(move |view| view.entries_after(seq, &filter, BATCH)).await
    }

    /// Up to `limit` matching records before `seq`, newest first, at a cost that does not grow with the log.
    pub(crate) async fn audit_before(&self, seq: i64, filter: AuditFilter, limit: usize) -> Result<Page> {
        self.store.read(move |view| view.entries_before(seq, &filter, limit)).await
    }

    /// Checks up to `limit` records after `head`, and returns the heads that they make.
    pub(crate) async fn verify_after(&self, mut head: Head, limit: usize) -> Result<Vec<Head>> {
        // From the very start, a record with a number below the first must not go unseen.
        let after = if head.seq == 0 { i64::MIN } else { head.seq };
        let entries = self.store.read(move |view| view.entries_after(after, &AuditFilter::default(), limit)).await?;
        entries.iter().map(|entry| head.follow(entry).map(|()| head.clone())).collect()
    }

    /// Checks the whole chain in constant memory, and that it passes through `saved`, a head from an earlier day.
    pub(crate) async fn verify_audit(&self, saved: Option<&str>) -> Result<Head> {
        let (mut head, mut passed) = (Head::genesis(), saved.is_none());
        loop {
            let mut heads = self.verify_after(head.clone(), BATCH).await?;
            passed |= heads.iter().any(|head| saved == Some(&head.hash));
            match heads.pop() {
                Some(last) => head = last,
                None if passed && head.seq > 0 => return Ok(head),
                None => break,
            }
            tokio::task::yield_now().await;
        }
        Err(Error::new(format!(
            "the audit log does not verify: it ends at record {} without reaching that head",
            head.seq
        ))
        .help("if the head was copied correctly, the log was cut short or rewritten; compare it with a backup"))
    }
}

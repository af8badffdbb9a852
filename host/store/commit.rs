//! One transaction of the writer: the checks before it, the changes in it, and what is noted after it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::database::Connection;
use super::last_commit::{Commit, LastCommit};
use super::sqlite::{CHECKPOINT, SqliteFile};
use super::{Head, Location, Record, Tx, View};
use crate::clock::Timestamp;
use crate::error::{Error, Result};

/// Tells the code that submitted a change whether its transaction committed.
pub type Acknowledge = Box<dyn FnOnce(Result<()>) + Send>;

/// Runs a change, or tells its submitter why no transaction could start. Returns none if it failed.
pub type Change = Box<dyn FnOnce(Result<&Tx>) -> Option<Acknowledge> + Send>;

/// An audit record that accompanies no change, and when it happened.
pub type Deferred = (Record, Timestamp);

pub struct Committer {
    location: Location,
    store_id: String,
    last_commit: LastCommit,
}

/// What the changes of a transaction have done so far.
#[derive(Default)]
struct Applied {
    acknowledgements: Vec<Acknowledge>,
    /// Their records, without the detail.
    records: Vec<Record>,
    head: Option<Head>,
}

impl Committer {
    pub fn new(location: Location, store_id: String, last_commit: LastCommit) -> Self {
        Self { location, store_id, last_commit }
    }

    /// Commits an empty transaction if the store was restored, since every transaction deals with that first.
    pub fn recover_if_restored(&self, connection: &dyn Connection) -> Result<()> {
        let (last, file) = (self.last_commit.get(&self.store_id), self.location.file().and_then(SqliteFile::id));
        let view = View::new(connection)?;
        // A store that was moved lacks the commits made since, and takes no change anyway.
        if view.continuity(last.as_ref(), file)?.break_found.is_some() && !(file.is_some() && view.is_sealed()?) {
            self.commit(&mut None, Vec::new(), &[])?;
        }
        Ok(())
    }

    /// Frees the reserve file if the disk may be too full for a transaction.
    pub fn make_room(&self) {
        self.location.file().inspect(|file| file.disk.use_reserve_if_full());
    }

    /// Returns whether anything but deferred records was recorded. `connection` is kept between transactions.
    pub fn commit(
        &self,
        connection: &mut Option<Box<dyn Connection>>,
        changes: Vec<Change>,
        records: &[Deferred],
    ) -> Result<bool> {
        let (mut changes, mut applied) = (changes.into_iter(), Applied::default());
        let result = self.begin(connection.take()).and_then(|open| {
            let generation = self.prepare(&*open, records, &mut applied)?;
            changes.try_for_each(|change| apply(&*open, change, &mut applied))?;
            open.commit(!applied.records.is_empty())?;
            // Written to `last-commit` before any change is acknowledged, and so before an effect is sent.
            if let Some(head) = applied.head.take().filter(|_| !applied.records.is_empty()) {
                self.last_commit.set(Commit { store: self.store_id.clone(), generation, head });
            }
            // The connection is kept only on success. After an error it is dropped, which always rolls back.
            *connection = Some(open);
            Ok(())
        });
        applied.acknowledgements.into_iter().for_each(|acknowledge| acknowledge(result.clone()));
        if let Err(error) = &result {
            tracing::error!("{error}");
            changes.for_each(|change| drop(change(Err(error.clone()))));
        }
        result?;
        for Record { kind, actor, tool, plan, .. } in &applied.records {
            tracing::info!(plan = plan.as_deref(), tool = tool.as_deref(), actor, "{kind}");
        }
        if let (Some(file), Some(open)) = (self.location.file(), connection) {
            file.disk.measure_after_commit(|| _ = open.script(CHECKPOINT));
        }
        Ok(!applied.records.is_empty())
    }

    fn begin(&self, idle: Option<Box<dyn Connection>>) -> Result<Box<dyn Connection>> {
        match idle.map(|idle| idle.begin().map(|()| idle)) {
            Some(Ok(open)) => Ok(open),
            Some(Err(error)) if self.location.file().is_some() => Err(error),
            // An idle connection may have been closed by a server restart, so reconnect.
            _ => self.location.connect().and_then(|open| open.begin().map(|()| open)),
        }
    }

    /// Does what comes before the changes, and returns the store's generation.
    fn prepare(&self, connection: &dyn Connection, records: &[Deferred], applied: &mut Applied) -> Result<i64> {
        let (tx, last) = (Tx::new(connection)?, self.last_commit.get(&self.store_id));
        let generation = tx.ensure_continuity(last.as_ref(), self.location.file().and_then(SqliteFile::id))?;
        if !records.is_empty() {
            tx.append(records.iter().map(|(record, at)| (record, *at)))?;
        }
        applied.absorb(tx);
        Ok(generation)
    }
}

impl Applied {
    fn absorb(&mut self, tx: Tx) {
        self.records.extend(tx.pending_records.into_inner());
        self.head = tx.head.into_inner();
    }
}

/// Runs one change under a savepoint, so that its failure does not affect the others.
fn apply(connection: &dyn Connection, change: Change, applied: &mut Applied) -> Result<()> {
    let tx = connection.execute("SAVEPOINT change", &[]).and_then(|_| Tx::new(connection));
    let tx = tx.inspect(|tx| _ = tx.head.replace(applied.head.clone()));
    // A panic also fails only its own change, and must not end the writer thread.
    match catch_unwind(AssertUnwindSafe(|| change(tx.as_ref().map_err(Error::clone)))).unwrap_or(None) {
        Some(acknowledge) => {
            applied.acknowledgements.push(acknowledge);
            applied.absorb(tx?);
        }
        None => _ = connection.execute("ROLLBACK TO change", &[])?,
    }
    connection.execute("RELEASE change", &[]).map(drop)
}

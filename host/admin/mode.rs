//! The read-only switch.

use super::Admin;
use crate::error::Result;
use crate::policy::{HOST, Principal, Role};
use crate::store::{READ_ONLY_TURNED_ON, Tx};

impl Admin {
    /// Whether the store says that writes are off.
    pub async fn is_read_only(&self) -> Result<bool> {
        self.store.read(|view| view.read_only()).await
    }

    /// Turns read-only mode on, which anyone may do. Running plans stop before their next effect, and the other open
    /// plans are withdrawn. Returns how many were withdrawn.
    pub async fn stop_writes(&self, by: &Principal) -> Result<usize> {
        let (by, same) = (by.name.clone(), by.name.clone());
        // The mode is committed first and by itself, so that many open plans or a full disk cannot prevent it.
        self.store.write_first(move |tx| tx.set_read_only(true, &by)).await?;
        let withdrawn = self.store.write_first(move |tx| stop_plans_if_read_only(tx, &same)).await;
        Ok(withdrawn.unwrap_or_else(|error| {
            tracing::warn!("no open plan can run, but they are withdrawn only when the store takes it: {error}");
            0
        }))
    }

    /// Whether this process's configuration keeps writes off, whatever the store says.
    pub(crate) fn is_pinned(&self) -> bool {
        self.loaded().is_ok_and(|loaded| loaded.config.read_only)
    }

    /// Turns read-only mode off, unless this process pins it on and would hide the change.
    pub async fn allow_writes(&self, by: &Principal) -> Result<()> {
        by.must_be(Role::Admin)?;
        self.loaded().map_or(Ok(()), |loaded| loaded.config.refuse_if_pinned())?;
        let allow = |tx: &Tx, by: &Principal| {
            stop_plans_if_read_only(tx, HOST)?;
            tx.set_read_only(false, &by.name)
        };
        self.write_as(by, Role::Admin, allow).await
    }
}

pub(super) fn stop_plans_if_read_only(tx: &Tx, actor: &str) -> Result<usize> {
    if tx.read_only()? { tx.stop_plans(None, actor, READ_ONLY_TURNED_ON) } else { Ok(0) }
}

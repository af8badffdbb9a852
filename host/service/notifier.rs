//! Raising a desktop notification for each request. Every server reads the requests from the audit log, and only the
//! one whose console the others link to raises them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

use super::Desktop;
use crate::error::Result;
use crate::gate::{Gate, SHOWN_BY_CALLER};
use crate::plan::{Plan, State};
use crate::store::Entry;
use crate::text::{escape, truncate};

const POLL: Duration = Duration::from_millis(250);
/// The most notifications at once. Each has a process that waits for a click.
const MAX_SHOWN: usize = 32;
const MAX_TITLE: usize = 200;

/// Tells the person at this machine's desktop of a gate's requests, until it is dropped.
pub struct Notifier {
    _task: Option<AbortOnDropHandle<()>>,
}

struct Follower {
    gate: Arc<Gate>,
    desktop: Desktop,
    /// The last audit record that was dealt with.
    seen: i64,
    /// The notifications that wait for a click, by plan.
    shown: HashMap<String, AbortOnDropHandle<()>>,
}

impl Notifier {
    /// Starts with the next request. Where there is no desktop, it does nothing.
    pub async fn start(gate: &Arc<Gate>) -> Result<Self> {
        let Some(desktop) = Desktop::of_user() else { return Ok(Self { _task: None }) };
        let seen = gate.store.read(|view| view.head()).await?.seq;
        let mut follower = Follower { gate: Arc::clone(gate), desktop, seen, shown: HashMap::new() };
        let task = tokio::spawn(async move {
            loop {
                tokio::time::sleep(POLL).await;
                if let Err(error) = follower.look().await {
                    tracing::debug!("cannot look for requests to notify of: {error}");
                }
            }
        });
        Ok(Self { _task: Some(AbortOnDropHandle::new(task)) })
    }
}

impl Follower {
    async fn look(&mut self) -> Result<()> {
        // While no console is up, requests are kept for the process that takes it over.
        if self.gate.console_url.current().is_none() {
            return Ok(());
        }
        for (id, task) in self.shown.iter().filter(|(_, task)| !task.is_finished()) {
            if self.awaiting(id.clone()).await?.is_none() {
                task.abort();
            }
        }
        self.shown.retain(|_, task| !task.is_finished());
        let seen = self.seen;
        for entry in self.gate.store.read(move |view| view.entries_of_kinds(seen, &["requested"], 1024)).await? {
            if self.gate.loaded().config.notify && self.gate.console_url.is_published_here() {
                self.raise(&entry).await?;
            }
            self.seen = entry.seq;
        }
        Ok(())
    }

    async fn awaiting(&self, id: String) -> Result<Option<Plan>> {
        let plan = self.gate.store.read(move |view| view.current_plan(&id)).await?;
        Ok(plan.filter(|plan| plan.state() == State::AwaitingApproval))
    }

    async fn raise(&mut self, Entry { record, .. }: &Entry) -> Result<()> {
        let detail: Value = serde_json::from_str(&record.detail).unwrap_or_default();
        let is_wanted = detail[SHOWN_BY_CALLER] != true && self.shown.len() < MAX_SHOWN;
        let Some(id) = record.plan.clone().filter(|_| is_wanted) else { return Ok(()) };
        let Some((plan, link)) = self.awaiting(id.clone()).await?.zip(self.gate.console_url.link(&id)) else {
            return Ok(());
        };
        let (caller, preview) = (&plan.proposal.caller, &plan.proposal.preview);
        let title = truncate(escape(&format!("Pawl: {caller} asks: {}", preview.summary)), MAX_TITLE);
        let body = format!("A {}-risk plan needs a decision: {link}", preview.risk);
        let (desktop, gate, plan) = (self.desktop.clone(), Arc::clone(&self.gate), id.clone());
        let task = tokio::spawn(async move {
            match desktop.notify(&title, &body).await {
                // Asked for again, since the console may have stopped meanwhile.
                Ok(true) if let Some(link) = gate.console_url.link(&plan) => {
                    if let Err(error) = desktop.open(link.as_ref()).await {
                        tracing::warn!("cannot open {link}: {error}");
                    }
                }
                Ok(_) => {}
                Err(error) => tracing::debug!("cannot raise a notification: {error}"),
            }
        });
        self.shown.insert(id, AbortOnDropHandle::new(task));
        Ok(())
    }
}

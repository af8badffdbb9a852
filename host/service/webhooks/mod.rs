//! Telling receivers of requests, decisions and outcomes. Each is sent from the audit log, in order and at
//! least once, by whichever server gets to it, so no call waits for a receiver and no crash loses a notice.

mod message;

use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use crate::backend::webhook::{Receiver, Refusal, TIMEOUT};
use crate::error::{Error, Result};
use crate::gate::Gate;
use crate::store::Entry;

const POLL: Duration = Duration::from_millis(100);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(60);
/// How many times a message that the receiver rejects as malformed is sent before it is skipped.
const TRIES_IF_MALFORMED: u32 = 5;
/// The most records read at a time.
const BATCH: usize = 64;

/// Sends a gate's notices to its configured webhooks, until it is dropped.
pub struct Webhooks {
    _task: AbortOnDropHandle<()>,
}

struct Sender {
    gate: Arc<Gate>,
}

impl Webhooks {
    /// Starts sending. It fails if a webhook's URL or secret cannot be read.
    pub fn start(gate: &Arc<Gate>) -> Result<Self> {
        gate.loaded().receivers()?;
        Ok(Self { _task: AbortOnDropHandle::new(tokio::spawn(Sender { gate: Arc::clone(gate) }.run())) })
    }
}

impl Sender {
    /// Starts afresh at each change to the configuration.
    async fn run(self) {
        let mut changes = self.gate.follow_config();
        loop {
            let loaded = Arc::clone(&changes.borrow_and_update());
            let receivers = loaded.receivers().unwrap_or_default();
            let sending =
                futures_util::future::join_all(receivers.iter().map(|receiver| self.deliver_forever(receiver)));
            tokio::select! {
                _ = changes.changed() => {}
                _ = sending, if !receivers.is_empty() => {}
            }
        }
    }

    async fn deliver_forever(&self, receiver: &Receiver) {
        let (mut failures, mut rejections) = (0, 0);
        loop {
            let pause = match self.deliver_next(receiver, &mut rejections).await {
                Ok(told) => {
                    (failures, rejections) = (0, 0);
                    if told { continue } else { POLL }
                }
                Err(error) => {
                    tracing::warn!("the webhook at {} will be tried again: {error}", receiver.host);
                    failures += 1;
                    (FIRST_RETRY * 2u32.pow(failures.min(10) - 1)).min(LAST_RETRY)
                }
            };
            tokio::time::sleep(pause).await;
        }
    }

    /// Sends the next notice, and says whether there was anything to do.
    async fn deliver_next(&self, receiver: &Receiver, rejections: &mut u32) -> Result<bool> {
        let (id, kinds) = (receiver.id.clone(), receiver.kinds.clone());
        let due = self.gate.store.read(move |view| {
            let Some(cursor) = view.cursor(&id)? else { return Ok(None) };
            let is_held = cursor.held_until > view.now && cursor.held_until <= view.now + 2 * TIMEOUT;
            Ok((!is_held).then_some((cursor.seq, view.entries_of_kinds(cursor.seq, &kinds, BATCH)?)))
        });
        let Some((from, entries)) = due.await?.filter(|(_, entries)| !entries.is_empty()) else { return Ok(false) };
        let (mut through, mut notice) = (from, None);
        for entry in &entries {
            through = entry.seq;
            notice = self.notice(receiver, entry).await?.map(|body| (entry, body));
            if notice.is_some() {
                break;
            }
        }
        let (id, same) = (receiver.id.clone(), receiver.id.clone());
        if !self.gate.store.write(move |tx| tx.hold_cursor(&id, from, TIMEOUT + TIMEOUT / 2)).await? {
            return Ok(false);
        }
        let sent = match notice {
            None => Ok(()),
            Some((entry, body)) => match receiver.send(&entry.hash, body).await.inspect_err(|refusal| {
                *rejections += u32::from(matches!(refusal, Refusal::Malformed(_)));
            }) {
                Err(Refusal::Malformed(status)) if *rejections >= TRIES_IF_MALFORMED => {
                    tracing::error!(
                        "the webhook at {} answers {status} to record {}, so that is skipped",
                        receiver.host,
                        entry.seq
                    );
                    Ok(())
                }
                sent => sent.map_err(|refusal| Error::new(refusal.to_string())),
            },
        };
        let reached = if sent.is_ok() { through } else { from };
        self.gate.store.write(move |tx| tx.move_cursor(&same, reached)).await?;
        sent.map(|()| true)
    }

    /// The message for a record, if any. A plan that was only previewed is not announced.
    async fn notice(&self, receiver: &Receiver, entry: &Entry) -> Result<Option<String>> {
        let Some(id) = entry.record.plan.clone() else { return Ok(None) };
        let plan = self.gate.store.read(move |view| view.stored_plan(&id)).await?;
        let plan = plan.filter(|plan| plan.progress.requested || plan.state().has_run());
        Ok(plan.map(|plan| message::body(receiver.format, entry, &plan, self.gate.console_url.link(&plan.id))))
    }
}

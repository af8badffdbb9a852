//! Telling receivers of requests, decisions and outcomes. Each is sent from the audit log, in order and at
//! least once, by whichever server gets to it, so no call waits for a receiver and no crash loses a notice.

mod message;
mod receiver;

use std::sync::Arc;
use std::time::Duration;

pub use receiver::Receiver;
use receiver::{Refusal, TIMEOUT};

use super::Gate;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::store::{Entry, Store};

const POLL: Duration = Duration::from_millis(100);
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(60);
/// How often a message that the receiver calls malformed is sent, before it gives way to those behind it.
const TRIES_IF_MALFORMED: u32 = 5;
/// The most records looked at in one go.
const BATCH: usize = 64;

/// The configured webhooks. Their secrets may be there only for a server.
pub(super) fn receivers(config: &Config) -> Result<Vec<Receiver>> {
    let mut receivers: Vec<Receiver> = Vec::new();
    for webhook in &config.webhooks {
        let error = |why| config.source.error(&webhook.url, why);
        let receiver = Receiver::new(webhook, &config.home)
            .map_err(|why| error(why).help("correct this webhook, or remove it"))?;
        if receivers.iter().any(|earlier| earlier.address() == receiver.address()) {
            return Err(error("an earlier webhook has this URL and format".into()).help("list all its `events` in one"));
        }
        receivers.push(receiver);
    }
    Ok(receivers)
}

/// Has each new webhook start from now.
pub(super) async fn enrol(store: &Store, receivers: &[Receiver]) -> Result<()> {
    if store.read(|view| view.has_format_1_cursors()).await? {
        let names: Vec<_> = receivers.iter().map(|receiver| (receiver.address(), receiver.id.clone())).collect();
        store.write(move |tx| tx.convert_format_1_cursors(&names)).await?;
        store.compact().await?;
    }
    for receiver in receivers {
        let (id, known) = (receiver.id.clone(), receiver.id.clone());
        if store.read(move |view| view.cursor(&known)).await?.is_none() {
            store.write(move |tx| tx.add_cursor(&id)).await?;
        }
    }
    Ok(())
}

impl Gate {
    /// Sends to the configured webhooks, for as long as it is polled.
    pub(crate) async fn send_webhooks(&self) {
        let mut changes = self.setup.subscribe();
        loop {
            let setup = Arc::clone(&changes.borrow_and_update());
            let receivers = setup.receivers().unwrap_or_default();
            let sending = futures_util::future::join_all(receivers.iter().map(|receiver| self.keep_telling(receiver)));
            tokio::select! {
                _ = changes.changed() => {}
                _ = sending, if !receivers.is_empty() => {}
            }
        }
    }

    async fn keep_telling(&self, receiver: &Receiver) {
        let (mut failures, mut rejections) = (0, 0);
        loop {
            let pause = match self.tell_next(receiver, &mut rejections).await {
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
    async fn tell_next(&self, receiver: &Receiver, rejections: &mut u32) -> Result<bool> {
        let (id, kinds) = (receiver.id.clone(), receiver.kinds.clone());
        let due = self.store.read(move |view| {
            let Some(cursor) = view.cursor(&id)? else { return Ok(None) };
            let is_held = cursor.held_until > view.now && cursor.held_until <= view.now + 2 * TIMEOUT;
            Ok(Some((cursor.seq, view.entries_of_kinds(cursor.seq, &kinds, BATCH)?)).filter(|_| !is_held))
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
        if !self.store.write(move |tx| tx.hold_cursor(&id, from, TIMEOUT + TIMEOUT / 2)).await? {
            return Ok(false);
        }
        let sent = match notice {
            None => Ok(()),
            Some((entry, body)) => match receiver.send(entry, body).await.inspect_err(|refusal| {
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
        self.store.write(move |tx| tx.move_cursor(&same, reached)).await?;
        sent.map(|()| true)
    }

    /// What to say of a record. A preview that nobody was asked about, and that never ran, is no news.
    async fn notice(&self, receiver: &Receiver, entry: &Entry) -> Result<Option<String>> {
        let Some(id) = entry.record.plan.clone() else { return Ok(None) };
        let plan = self.store.read(move |view| view.stored_plan(&id)).await?;
        let plan = plan.filter(|plan| plan.progress.requested || plan.state().has_run());
        Ok(plan.map(|plan| message::body(receiver.format, entry, &plan, self.beacon.link(&plan.id))))
    }
}

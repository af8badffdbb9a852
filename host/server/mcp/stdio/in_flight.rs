//! Back-pressure: how much a client may have under way before its input is left unread.

use std::sync::Arc;

use rmcp::ErrorData;
use rmcp::model::ClientRequest;

use super::gauge::{Counted, Gauge};

/// Above the gate's limit on waiting writes, so that calls that wait never keep a cancel notice from being read.
const MAX_CALLS: usize = 12_000;
const MAX_SHORT: usize = 64;
const MAX_SUBSCRIPTIONS: usize = 64;

pub struct InFlight {
    pub calls: Arc<Gauge>,
    /// Requests and notifications that rmcp handles without waiting for anyone.
    pub short: Arc<Gauge>,
    /// These last until they are cancelled, so one too many is refused and reading goes on.
    subscriptions: Arc<Gauge>,
    unwritten: Arc<Gauge>,
}

impl InFlight {
    pub fn new(unwritten: Arc<Gauge>) -> Self {
        let [calls, short, subscriptions] = [MAX_CALLS, MAX_SHORT, MAX_SUBSCRIPTIONS].map(Gauge::new);
        Self { calls, short, subscriptions, unwritten }
    }

    pub fn count(&self, request: &ClientRequest) -> Result<Counted, ErrorData> {
        Ok(match request {
            ClientRequest::SubscriptionsListenRequest(_) if self.subscriptions.is_full() => {
                let why = format!("a client has at most {MAX_SUBSCRIPTIONS} subscriptions; cancel one first");
                return Err(ErrorData::invalid_request(why, None));
            }
            ClientRequest::SubscriptionsListenRequest(_) => self.subscriptions.add(1),
            _ => self.short.add(1),
        })
    }

    /// A limit that must be waited out before another message is read.
    pub fn reached(&self) -> Option<&Gauge> {
        [&*self.calls, &*self.short, &*self.unwritten].into_iter().find(|gauge| gauge.is_full())
    }
}

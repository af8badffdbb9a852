//! Figures for Prometheus. They name no caller, tool or resource, since `/metrics` takes no token.

use std::sync::Arc;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::Reloader;
use crate::error::{Error, Result};
use crate::gate::{Answer, Gate, Observer, checks};
use crate::plan::State;

type Label = [(&'static str, &'static str); 1];

/// Counts what a gate does.
pub struct Metrics {
    gate: Arc<Gate>,
    reloader: Option<Reloader>,
    counts: Arc<Counts>,
}

struct Counts {
    calls: Family<Label, Counter>,
    seconds: Family<Label, Histogram>,
    executions: Family<Label, Counter>,
    busy: Counter,
}

impl Observer for Counts {
    fn answered(&self, answer: &Answer, is_write: bool, took: Duration) {
        self.calls.get_or_create(&[("status", answer.status.name())]).inc();
        self.seconds.get_or_create(&[("kind", if is_write { "write" } else { "read" })]).observe(took.as_secs_f64());
        if answer.busy {
            self.busy.inc();
        }
    }

    fn executed(&self, outcome: State) {
        self.executions.get_or_create(&[("outcome", outcome.name())]).inc();
    }
}

impl Metrics {
    /// Starts counting. With a `reloader`, the figures also say whether an edit was rejected. It fails if the gate
    /// has metrics already.
    pub fn start(gate: &Arc<Gate>, reloader: Option<&Reloader>) -> Result<Self> {
        let seconds =
            Family::new_with_constructor((|| Histogram::new(exponential_buckets(0.0001, 4.0, 10))) as fn() -> _);
        let (calls, executions, busy) = Default::default();
        let counts = Arc::new(Counts { calls, seconds, executions, busy });
        gate.observer.set(counts.clone()).map_err(|_| Error::new("this gate has metrics already").help("use those"))?;
        Ok(Self { gate: Arc::clone(gate), reloader: reloader.cloned(), counts })
    }

    /// The figures, in the OpenMetrics text format.
    pub async fn render(&self) -> String {
        let (gate, Counts { calls, seconds, executions, busy }) = (&self.gate, &*self.counts);
        let mut registry = Registry::with_prefix("pawl");
        registry.register("calls", "Calls answered by this process", calls.clone());
        registry.register("call_seconds", "How long they took, with any wait for a decision", seconds.clone());
        registry.register("executions", "Plans that this process ran", executions.clone());
        registry.register("busy", "Calls turned away for lack of room", busy.clone());
        let loaded = gate.loaded();
        let shared = async {
            let (requests, seq) = gate.store.read(|view| Ok((view.count_requests(None)?, view.head()?.seq))).await?;
            Ok::<_, Error>([
                ("requests_open", "Plans that await a decision", requests),
                ("unknown_outcomes", "Unknown outcomes with no finding", gate.admin().unknown_outcomes(0).await?.1),
                ("read_only", "Whether writes are off", checks::is_read_only(&gate.store, &loaded).await?.into()),
                ("audit_head", "The number of the newest audit record", seq.try_into().unwrap_or(0)),
            ])
        };
        let shared = shared.await.ok();
        let own = [
            ("store_up", "Whether the store can be read", shared.is_some().into()),
            ("writes_in_flight", "Calls to write tools, and executions, under way", gate.writes_in_flight()),
            ("plugins_refused", "Configured plugins that did not load", loaded.catalog.refused.len()),
            (
                "config_rejected",
                "Whether an edit to the configuration is not in force",
                self.reloader.as_ref().and_then(Reloader::rejected_edit).is_some().into(),
            ),
        ];
        for (name, help, value) in own.into_iter().chain(shared.into_iter().flatten()) {
            registry.register(name, help, ConstGauge::new(i64::try_from(value).unwrap_or(i64::MAX)));
        }
        let mut text = String::new();
        _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        text
    }
}

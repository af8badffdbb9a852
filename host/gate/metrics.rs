//! Figures for Prometheus. They name no caller, tool or resource, since `/metrics` takes no token.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::{Gate, Status};

type Label = [(&'static str, &'static str); 1];

pub struct Metrics {
    calls: Family<Label, Counter>,
    seconds: Family<Label, Histogram>,
    executions: Family<Label, Counter>,
    pub busy: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let seconds =
            Family::new_with_constructor((|| Histogram::new(exponential_buckets(0.0001, 4.0, 10))) as fn() -> _);
        Self { calls: Family::default(), seconds, executions: Family::default(), busy: Counter::default() }
    }
}

impl Metrics {
    pub fn answered(&self, writes: bool, status: Status, took: Duration) {
        self.calls.get_or_create(&[("status", status.name())]).inc();
        self.seconds.get_or_create(&[("kind", if writes { "write" } else { "read" })]).observe(took.as_secs_f64());
    }

    pub fn executed(&self, outcome: &'static str) {
        self.executions.get_or_create(&[("outcome", outcome)]).inc();
    }
}

impl Gate {
    /// In the OpenMetrics text format.
    pub(crate) async fn render_metrics(&self) -> String {
        let (mut registry, Metrics { calls, seconds, executions, busy }) =
            (Registry::with_prefix("pawl"), &self.metrics);
        registry.register("calls", "Calls answered by this process", calls.clone());
        registry.register("call_seconds", "How long they took, with any wait for a decision", seconds.clone());
        registry.register("executions", "Plans that this process ran", executions.clone());
        registry.register("busy", "Calls turned away for lack of room", busy.clone());
        let setup = self.setup();
        let shared = async {
            let (requests, seq) = self.store.read(|view| Ok((view.count_requests(None)?, view.head()?.seq))).await?;
            Ok::<_, crate::Error>([
                ("requests_open", "Plans that await a decision", requests),
                ("unknown_outcomes", "Unknown outcomes with no finding", self.admin.doubts(0).await?.1),
                ("read_only", "Whether writes are off", self.is_read_only(&setup).await?.into()),
                ("audit_head", "The number of the newest audit record", seq.try_into().unwrap_or(0)),
            ])
        };
        let shared = shared.await.ok();
        let own = [
            ("store_up", "Whether the store can be read", shared.is_some().into()),
            ("writes_in_flight", "Calls to write tools, and executions, under way", self.tasks.len()),
            ("plugins_refused", "Configured plugins that did not load", setup.catalog.refused.len()),
            (
                "config_rejected",
                "Whether an edit to the configuration is not in force",
                self.rejected_edit().is_some().into(),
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

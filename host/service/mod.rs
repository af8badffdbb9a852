//! What a server does besides answering calls. Each service starts from a gate, and stops when it is dropped.

mod desktop;
mod metrics;
mod notifier;
mod reloader;
mod retention;
mod webhooks;

use std::sync::Arc;

use tokio_util::task::AbortOnDropHandle;

pub use desktop::Desktop;
pub use metrics::Metrics;
use notifier::Notifier;
pub use reloader::Reloader;
pub use retention::Retention;
pub use webhooks::Webhooks;

use crate::error::Result;
use crate::gate::Gate;

/// All the services of `pawl serve`.
pub struct Services {
    pub reloader: Reloader,
    pub metrics: Metrics,
    _webhooks: Webhooks,
    _notifier: Notifier,
    _retention: Retention,
    /// Listens for other replicas' commits, which wakes waiting calls sooner than polling does.
    _listener: AbortOnDropHandle<()>,
}

impl Services {
    pub async fn start(gate: &Arc<Gate>) -> Result<Self> {
        let (reloader, store) = (Reloader::start(gate), Arc::clone(&gate.store));
        Ok(Self {
            _webhooks: Webhooks::start(gate)?,
            _notifier: Notifier::start(gate).await?,
            _retention: Retention::start(gate),
            _listener: AbortOnDropHandle::new(tokio::spawn(async move { store.listen().await })),
            metrics: Metrics::start(gate, Some(&reloader))?,
            reloader,
        })
    }
}

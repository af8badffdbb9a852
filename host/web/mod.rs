//! Pawl on a port: MCP at `/mcp`, the command line's errands at `/api`, and the console at `/`.

mod api;
mod body;
mod claims;
mod connections;
mod identity;
mod listener;
mod oidc;
mod origin;
mod probes;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::{any, get, post};
use tokio_util::sync::CancellationToken;

pub use api::{PATH as API_PATH, status_of};
pub use body::{read_body, read_reserved_body};
pub use connections::Connection;
pub use identity::{Identity, Rejection};
use listener::Listener;
pub use listener::Peer;

use crate::error::{Error, Result};
use crate::gate::Gate;
use crate::{console, mcp};

/// The largest request. Well above the limit on arguments, so that those get a proper answer.
pub const MAX_BODY: usize = 4 << 20;

/// What every handler shares.
pub struct Site {
    pub gate: Arc<Gate>,
    /// Where it is reached, with no final slash.
    pub url: String,
    /// Cancelled when the process is asked to end.
    pub stop: CancellationToken,
    doorman: identity::Doorman,
}

impl Site {
    fn new(gate: Arc<Gate>, listener: &Listener, stop: CancellationToken) -> Arc<Self> {
        let url = match &gate.setup().config.http.url {
            Some(url) => url.get_ref().0.origin().ascii_serialization(),
            None => listener.url(),
        };
        gate.announce_console(&url);
        Arc::new(Self { gate, url, stop, doorman: identity::Doorman::default() })
    }

    /// The doors for people.
    fn router(self: &Arc<Self>) -> Router {
        Router::new()
            .route(API_PATH, post(api::run))
            .with_state(Arc::clone(self))
            .merge(console::router(Arc::clone(self)))
    }

    async fn serve(self: Arc<Self>, listener: Listener, router: Router) {
        let guard = axum::middleware::from_fn_with_state(Arc::clone(&self), origin::check);
        listener.serve(router.layer(guard).merge(probes::router(Arc::clone(&self))), &self.stop).await;
    }
}

/// Serves everything at `address` until `stop` is cancelled.
pub async fn serve(gate: Arc<Gate>, address: &str, stop: CancellationToken) -> Result<()> {
    let listener = Listener::configure(address, &gate.setup().config)?.bind().map_err(|error| {
        Error::new(format!("cannot listen on {address}: {error}"))
            .help("name a free port of this machine, such as 127.0.0.1:7295")
    })?;
    let site = Site::new(gate, &listener, stop);
    tracing::info!("listening on {}; MCP is at {1}/mcp, and the console at {1}", listener.address, site.url);
    let agents = Router::new()
        .route("/.well-known/oauth-protected-resource", get(oidc::metadata))
        .route("/.well-known/oauth-protected-resource/mcp", get(oidc::metadata))
        .with_state(Arc::clone(&site))
        .route("/mcp", any(mcp::http::handle).with_state(mcp::http::Endpoint::new(Arc::clone(&site))));
    let router = site.router().merge(agents);
    site.serve(listener, router).await;
    Ok(())
}

/// Serves the configured console beside stdio, whenever no other process holds its port.
pub fn console_beside(gate: &Arc<Gate>, stop: CancellationToken) -> Result<()> {
    let setup = gate.setup();
    let Some(address) = &setup.config.console else { return Ok(()) };
    let unbound = Listener::configure(address.get_ref(), &setup.config)
        .map_err(|error| Error { help: error.help.clone(), ..setup.config.source.error(address, error) })?;
    let (gate, ending) = (Arc::clone(gate), stop.clone());
    let start = move |listener: Listener| {
        let site = Site::new(Arc::clone(&gate), &listener, stop.clone());
        tracing::info!("the console is at {}", site.url);
        let router = site.router();
        tokio::spawn(site.serve(listener, router));
    };
    // At once if it can be, so that the very first request has a link.
    match unbound.bind() {
        Ok(listener) => start(listener),
        Err(error) => {
            tracing::info!("another process may be serving the console: {error}");
            tokio::spawn(ending.run_until_cancelled_owned(async move {
                loop {
                    tokio::time::sleep(Duration::from_secs(1)).await;
                    if let Ok(listener) = unbound.bind() {
                        return start(listener);
                    }
                }
            }));
        }
    }
    Ok(())
}

fn is_loopback(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

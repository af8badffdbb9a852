//! Serving a gate: MCP on stdio, and on a port MCP at `/mcp`, the admin API at `/api`, and the console at `/`.

mod api;
mod auth;
mod console;
mod listener;
mod local_console;
mod mcp;
mod origin;
mod probes;
mod site;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::routing::{any, get, post};
use tokio_util::sync::CancellationToken;

pub use api::PATH as API_PATH;
use listener::Listener;
pub use local_console::{serve_console, serve_console_now};
pub use mcp::serve_stdio;
use site::Site;

use crate::error::{Error, Result};
use crate::gate::Gate;
use crate::service::Services;

/// Serves the admin API, the console, the probes and `agents`, until the site is stopped.
async fn serve_site(site: Arc<Site>, listener: Listener, agents: Router) {
    let router = Router::new()
        .route(API_PATH, post(api::run))
        .with_state(Arc::clone(&site))
        .merge(console::router(Arc::clone(&site)))
        .merge(agents)
        .layer(axum::middleware::from_fn_with_state(Arc::clone(&site), origin::check))
        .merge(probes::router(Arc::clone(&site)));
    tokio::join!(listener.serve(router, mcp::http::forgive_address, &site.stop), publish_until_stopped(&site));
}

/// Has the home's other processes link to this site, as soon as no other console has that place.
async fn publish_until_stopped(Site { gate, url, stop, .. }: &Site) {
    let publishing = async {
        while !gate.console_url.publish(url) {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    stop.run_until_cancelled(publishing).await;
    stop.cancelled().await;
    // The port closes now, and the process may go on for as long as its executions take.
    gate.console_url.release();
}

/// Serves everything at `address` until `stop` is cancelled.
pub async fn serve_http(
    gate: Arc<Gate>,
    services: Arc<Services>,
    address: &str,
    stop: CancellationToken,
) -> Result<()> {
    let listener = Listener::configure(address, &gate.loaded().config)?.bind().map_err(|error| {
        Error::new(format!("cannot listen on {address}: {error}"))
            .help("name a free port of this machine, such as 127.0.0.1:7295")
    })?;
    let site = Site::new(gate, services, &listener, stop);
    tracing::info!("listening on {}; MCP is at {1}/mcp, and the console at {1}", listener.address, site.url);
    let agents = Router::new()
        .route("/.well-known/oauth-protected-resource", get(auth::resource_metadata))
        .route("/.well-known/oauth-protected-resource/mcp", get(auth::resource_metadata))
        .with_state(Arc::clone(&site.auth))
        .route("/mcp", any(mcp::http::handle).with_state(mcp::http::Endpoint::new(Arc::clone(&site))));
    serve_site(site, listener, agents).await;
    Ok(())
}

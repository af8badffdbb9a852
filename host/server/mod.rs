//! Serving a gate: MCP on stdio, and on a port MCP at `/mcp`, the admin API at `/api`, and the console at `/`.

mod api;
mod auth;
mod console;
mod listener;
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
    // A layer runs after routing, so the path is rewritten by a router around this one.
    let router =
        Router::new().fallback_service(router).layer(axum::middleware::map_request(mcp::http::forgive_address));
    listener.serve(router, &site.stop).await;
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

/// Serves the configured console beside stdio, whenever no other process holds its port.
pub fn serve_console(gate: &Arc<Gate>, services: Arc<Services>, stop: CancellationToken) -> Result<()> {
    let loaded = gate.loaded();
    let Some(address) = &loaded.config.console else { return Ok(()) };
    let unbound = Listener::configure(address.get_ref(), &loaded.config)
        .map_err(|error| Error { help: error.help.clone(), ..loaded.config.source.error(address, error) })?;
    let (gate, ending) = (Arc::clone(gate), stop.clone());
    let start = move |listener: Listener| {
        let site = Site::new(Arc::clone(&gate), Arc::clone(&services), &listener, stop.clone());
        tracing::info!("the console is at {}", site.url);
        tokio::spawn(serve_site(site, listener, Router::new()));
    };
    // Bind before returning if possible, so that the first request already gets a console link.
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

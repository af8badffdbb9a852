//! Serving the console without MCP over HTTP: beside stdio, or for `pawl console`.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use tokio_util::sync::CancellationToken;

use super::listener::{Listener, Unbound};
use super::serve_site;
use super::site::Site;
use crate::config::HttpConfig;
use crate::error::{Error, Result};
use crate::gate::Gate;
use crate::service::Services;

/// Below the ports that Linux and macOS give to outgoing connections.
const PORTS: Range<u16> = 20_000..30_000;
const PORTS_TRIED: usize = 16;
const RETRY: Duration = Duration::from_secs(1);

/// Where a process tries to serve the console.
enum Place {
    /// Whichever process can bind this address serves it.
    Fixed(Unbound),
    /// Whichever process can claim the home's URL serves it, on a free port of `localhost`.
    AnyPort,
}

impl Place {
    fn configured(gate: &Gate) -> Result<Option<Self>> {
        let config = &gate.loaded().config;
        match &config.console {
            // `[http]` describes a console that people reach at a known address, which a picked port is not.
            None => Ok((config.local_console && config.http == HttpConfig::default()).then_some(Self::AnyPort)),
            Some(address) => Listener::configure(address.get_ref(), config)
                .map(|unbound| Some(Self::Fixed(unbound)))
                .map_err(|error| Error { help: error.help.clone(), ..config.source.error(address, error) }),
        }
    }

    fn bind(&self, gate: &Gate) -> io::Result<Listener> {
        match self {
            Self::Fixed(unbound) => unbound.bind(),
            Self::AnyPort => {
                gate.console_url.claim()?;
                let bind = |port| Unbound::on_localhost(port).bind();
                let preferred = preferred_ports(gate.store.id()).find_map(|port| bind(port).ok());
                preferred.map_or_else(|| bind(0), Ok).inspect_err(|_| gate.console_url.release())
            }
        }
    }
}

/// A store always tries the same ports, because links, open tabs and a sign-in's proof all belong to one port.
fn preferred_ports(store: &str) -> impl Iterator<Item = u16> {
    let hash = store.bytes().fold(0usize, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    PORTS.cycle().skip(hash % PORTS.len()).take(PORTS_TRIED)
}

fn start(gate: Arc<Gate>, services: Arc<Services>, listener: Listener, stop: CancellationToken) -> String {
    let site = Site::new(gate, services, &listener, stop);
    let url = site.url.clone();
    tokio::spawn(serve_site(site, listener, Router::new()));
    url
}

/// Serves the configured console beside stdio, whenever no other process does.
pub fn serve_console(gate: &Arc<Gate>, services: Arc<Services>, stop: CancellationToken) -> Result<()> {
    let Some(place) = Place::configured(gate)? else { return Ok(()) };
    // Bound before returning if possible, so that the first request already gets a console link.
    let (bound, gate, ending) = (place.bind(gate), Arc::clone(gate), stop.clone());
    let serve = |gate, listener| tracing::info!("the console is at {}", start(gate, services, listener, stop));
    match bound {
        Ok(listener) => serve(gate, listener),
        Err(error) => {
            tracing::info!("another process may be serving the console: {error}");
            tokio::spawn(ending.run_until_cancelled_owned(async move {
                loop {
                    tokio::time::sleep(RETRY).await;
                    if let Ok(listener) = place.bind(&gate) {
                        return serve(gate, listener);
                    }
                }
            }));
        }
    }
    Ok(())
}

/// Serves the console at once, on `localhost` if no address is configured or that one is taken. Returns its URL.
pub fn serve_console_now(gate: &Arc<Gate>, services: Arc<Services>, stop: CancellationToken) -> Result<String> {
    let configured = Place::configured(gate)?.and_then(|place| place.bind(gate).ok());
    let listener = configured.map_or_else(|| Place::AnyPort.bind(gate), Ok).map_err(|error| {
        Error::new(format!("cannot serve the console: {error}"))
            .help("try again, in case another Pawl was starting, and check that you can write the home")
    })?;
    Ok(start(Arc::clone(gate), services, listener, stop))
}

//! Accepting connections, with TLS if it is configured.
//!
//! The loop is Pawl's own because it must stop accepting at a limit and close idle connections to make room, which
//! `axum::serve` and `axum-server` cannot do.

mod body;
mod connections;
mod sockets;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::http::HeaderValue;
use axum::http::header::CONNECTION;
use futures_util::TryFutureExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use body::RequestBody;
pub use body::{MAX_BODY, read_body, read_reserved_body};
pub use connections::Connection;
use connections::{Connections, MAX_BUFFER};
use sockets::{Address, Sockets};

use crate::config::Config;
use crate::error::{Error, Result};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a connection may be idle, or take to send a request's headers. Longer than load balancers' idle timeouts.
const HEADER_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a client may go without reading any of a response before its connection is closed.
const WRITE_TIMEOUT: Duration = Duration::from_secs(30);
/// How long the requests in flight have to be answered once the process is asked to end.
const GRACE: Duration = Duration::from_secs(30);

/// The address that a request came from. Behind a proxy, it is the proxy's.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

pub struct Unbound {
    address: Address,
    tls: Option<TlsAcceptor>,
    /// Where it is reached, if not at its address.
    url: Option<String>,
}

pub struct Listener {
    pub address: SocketAddr,
    /// Where it is reached, with no final slash.
    pub url: String,
    tcp: Sockets,
    tls: Option<TlsAcceptor>,
}

impl Unbound {
    pub fn on_localhost(port: u16) -> Self {
        Self { address: Address::Localhost(port), tls: None, url: None }
    }

    pub fn bind(&self) -> io::Result<Listener> {
        let tcp = self.address.listen()?;
        // Each waiting call holds a connection, and the usual soft limit is about a thousand.
        let limit = getrlimit(Resource::Nofile);
        _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
        let (address, scheme) = (tcp.address()?, if self.tls.is_some() { "https" } else { "http" });
        let url = self.url.clone().unwrap_or_else(|| match self.address {
            Address::One(_) => format!("{scheme}://{address}"),
            Address::Localhost(_) => format!("{scheme}://localhost:{}", address.port()),
        });
        Ok(Listener { address, url, tcp, tls: self.tls.clone() })
    }
}

impl Listener {
    pub fn configure(address: &str, Config { http, home, .. }: &Config) -> Result<Unbound> {
        let parsed = Address::parse(address).ok_or_else(|| {
            Error::new(format!("`{address}` is not an address to listen on")).help("write one such as 127.0.0.1:7295")
        })?;
        let address = parsed.first();
        let tls = http.tls(home).map(|config| config.map(|config| Arc::new(config).into()));
        if !address.ip().to_canonical().is_loopback() && tls.is_none() && !http.behind_proxy {
            return Err(Error::new(format!("on {address}, tokens would cross the network in clear"))
                .help("under [http] in pawl.toml, set `certificate` and `key`, or `behind_proxy = true` if a proxy terminates TLS"));
        } else if address.ip().is_unspecified() && http.url.is_none() {
            return Err(Error::new(format!("{address} does not say where clients find Pawl"))
                .help("under [http] in pawl.toml, set `url = \"https://NAME\"`"));
        }
        let url = http.url.as_ref().map(|url| url.get_ref().0.origin().ascii_serialization());
        Ok(Unbound { address: parsed, tls: tls.transpose()?, url })
    }

    /// Returns once `stop` is cancelled and the requests in flight have been answered. `rewrite` sees each request
    /// before it is routed, which a router's own layers cannot.
    pub async fn serve(self, router: Router, rewrite: fn(&mut Request), stop: &CancellationToken) {
        let (tasks, connections) = (TaskTracker::new(), Connections::new(getrlimit(Resource::Nofile).current));
        while let Some(accepted) = stop.run_until_cancelled(connections.when_room(|| self.tcp.accept())).await {
            let Ok((tcp, peer)) = accepted.inspect_err(|error| tracing::warn!("cannot accept a connection: {error}"))
            else {
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            };
            let (connection, peer) = (connections.open(), Peer(peer.ip()));
            let served = Served {
                router: router.clone(),
                rewrite,
                connection: connection.clone(),
                peer,
                stop: stop.child_token(),
            };
            // Separate tasks, so that one without TLS does not hold the memory for it.
            match self.tls.clone() {
                None => tasks.spawn(async move { connection.until_evicted(pin!(served.over(prepare(tcp)))).await }),
                Some(tls) => tasks.spawn(async move {
                    connection.until_evicted(pin!(served.over_tls(tls, prepare(tcp)))).await;
                }),
            };
        }
        drop(self.tcp);
        tasks.close();
        _ = tokio::time::timeout(GRACE, tasks.wait()).await;
    }
}

fn prepare(tcp: TcpStream) -> impl AsyncRead + AsyncWrite + Unpin + Send + 'static {
    _ = tcp.set_nodelay(true);
    let mut stream = TimeoutWriter::new(tcp);
    stream.set_timeout(Some(WRITE_TIMEOUT));
    Box::pin(stream)
}

/// What it takes to serve one connection.
struct Served {
    router: Router,
    rewrite: fn(&mut Request),
    connection: Connection,
    peer: Peer,
    stop: CancellationToken,
}

impl Served {
    async fn over_tls(self, tls: TlsAcceptor, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        if let Ok(Ok(stream)) = tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await {
            self.over(stream).await;
        }
    }

    /// When the client closes the connection, hyper drops the request in flight, and that abandons its call.
    async fn over(self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) {
        let Self { router, rewrite, connection, peer, stop } = self;
        let (router, reading) = (TowerToHyperService::new(router), connection.clone());
        let stream = InspectReader::new(stream, move |bytes: &[u8]| reading.count_read(bytes.len()));
        let service = service_fn(move |request: hyper::Request<Incoming>| {
            let (connection, handling) = (connection.clone(), connection.handling());
            let mut request = request.map(|body| Body::new(RequestBody::new(body, connection.clone())));
            rewrite(&mut request);
            request.extensions_mut().insert(peer);
            request.extensions_mut().insert(connection.clone());
            router.call(request).map_ok(move |mut response| {
                drop(handling);
                if connection.must_close() {
                    response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
                }
                response
            })
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(MAX_BUFFER);
        let mut serving = pin!(builder.serve_connection(TokioIo::new(stream), service));
        if stop.run_until_cancelled(serving.as_mut()).await.is_none() {
            serving.as_mut().graceful_shutdown();
            _ = serving.await;
        }
    }
}

//! Servers on loopback for Pawl to call: any protocol over TCP or TLS, and HTTP on top of that.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;

use parking_lot::Mutex;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::Value;

use super::home::sha256;

pub trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

/// A self-signed certificate for `localhost` and 127.0.0.1.
#[derive(Clone)]
pub struct Certificate {
    pub pem: String,
    pub key_pem: String,
    pub fingerprint: String,
    config: Arc<ServerConfig>,
}

impl Certificate {
    pub fn new() -> Self {
        Self::with(|params| params.is_ca = rcgen::IsCa::NoCa)
    }

    /// Self-signed for loopback, and marked as an authority, as `openssl req -x509` makes one.
    pub fn with(adjust: impl FnOnce(&mut rcgen::CertificateParams)) -> Self {
        let mut params = rcgen::CertificateParams::new(["localhost".into(), "127.0.0.1".into()]).unwrap();
        params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        adjust(&mut params);
        let signing_key = rcgen::KeyPair::generate().unwrap();
        let made = rcgen::CertifiedKey { cert: params.self_signed(&signing_key).unwrap(), signing_key };
        let key = PrivatePkcs8KeyDer::from(made.signing_key.serialize_der());
        let config = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], key.into());
        let (pem, key_pem) = (made.cert.pem(), made.signing_key.serialize_pem());
        Self { pem, key_pem, fingerprint: sha256(made.cert.der()), config: config.unwrap().into() }
    }
}

/// Gives each connection a thread. It stops listening on drop.
pub struct Listener {
    pub address: SocketAddr,
    connections: Arc<AtomicUsize>,
    stopped: Arc<AtomicBool>,
    thread: Option<thread::JoinHandle<()>>,
}

impl Listener {
    pub fn start(tls: Option<&Certificate>, serve: impl Fn(Box<dyn Stream>) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, serve, tls) = (listener.local_addr().unwrap(), Arc::new(serve), tls.cloned());
        let (connections, stopped) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
        let (count, stop) = (Arc::clone(&connections), Arc::clone(&stopped));
        let thread = thread::spawn(move || {
            for tcp in listener.incoming().flatten().take_while(|_| !stop.load(Ordering::SeqCst)) {
                count.fetch_add(1, Ordering::SeqCst);
                _ = tcp.set_nodelay(true);
                let stream: Box<dyn Stream> = match &tls {
                    Some(tls) => Box::new(StreamOwned::new(ServerConnection::new(tls.config.clone()).unwrap(), tcp)),
                    None => Box::new(tcp),
                };
                let serve = Arc::clone(&serve);
                thread::spawn(move || serve(stream));
            }
        });
        Self { address, connections, stopped, thread: Some(thread) }
    }

    /// How many connections it has accepted.
    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::SeqCst)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        _ = TcpStream::connect(self.address);
        _ = self.thread.take().map(thread::JoinHandle::join);
    }
}

/// A request, as it arrived.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and query, still encoded.
    pub target: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Request {
    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The body, or null if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    /// `METHOD /target`.
    pub fn line(&self) -> String {
        format!("{} {}", self.method, self.target)
    }

    pub fn read(stream: &mut impl BufRead) -> Option<Self> {
        let mut lines = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = lines.next()?;
        let (method, rest) = first.split_once(' ')?;
        let headers = lines.filter_map(|line| line.split_once(": ").map(|(name, value)| (name.into(), value.into())));
        let (method, target) = (method.into(), rest.split_once(' ')?.0.into());
        let mut request = Self { method, target, headers: headers.collect(), body: String::new() };
        let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
        stream.take(length).read_to_string(&mut request.body).ok()?;
        Some(request)
    }
}

/// What an HTTP mock does about a request.
pub enum Response {
    /// A status and a body.
    Plain(u16, String),
    /// Writes these bytes, if any, and drops the connection.
    Raw(String),
}

impl Response {
    pub fn json(status: u16, body: Value) -> Self {
        Self::Plain(status, body.to_string())
    }

    pub fn hang_up() -> Self {
        Self::Raw(String::new())
    }
}

/// An HTTP/1.1 server that remembers each request.
pub struct HttpMock {
    pub url: String,
    pub listener: Listener,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl HttpMock {
    pub fn start(tls: Option<&Certificate>, respond: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let seen = Arc::clone(&requests);
        let listener = Listener::start(tls, move |stream| {
            let mut stream = BufReader::new(stream);
            while let Some(request) = Request::read(&mut stream) {
                seen.lock().push(request.clone());
                let (bytes, keep_alive) = match respond(&request) {
                    Response::Plain(status, body) => {
                        (format!("HTTP/1.1 {status} Mock\r\ncontent-length: {}\r\n\r\n{body}", body.len()), true)
                    }
                    Response::Raw(bytes) => (bytes, false),
                };
                let stream = stream.get_mut();
                if stream.write_all(bytes.as_bytes()).and_then(|()| stream.flush()).is_err() || !keep_alive {
                    return;
                }
            }
        });
        let url = format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.address);
        Self { url, listener, requests }
    }

    /// Returns the requests received so far, and forgets them.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock())
    }

    /// The same, each as `METHOD /target`.
    pub fn take_lines(&self) -> Vec<String> {
        self.take_requests().iter().map(Request::line).collect()
    }
}

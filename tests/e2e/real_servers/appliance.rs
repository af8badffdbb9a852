//! A mock appliance on loopback, whose state a test can read and set.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use crate::support::mock::{HttpMock, Request, Response};

/// How an appliance misbehaves.
#[derive(Clone, Copy, Default)]
pub enum Fault {
    #[default]
    None,
    /// Every read gets this status and body.
    Reads(u16, &'static str),
    /// Every write gets this status and body, and has no effect.
    Writes(u16, &'static str),
    /// A write takes effect, and the connection drops before the reply.
    LosesReplies,
}

#[derive(Default)]
struct Inner {
    state: Value,
    fault: Fault,
    reads: u64,
    writes: Vec<String>,
}

/// Answers a request from the state, or gives none for a 404. Its last argument grows with each read, for the
/// counters that change by themselves.
type Api = fn(&Request, &mut Value, u64) -> Option<Value>;

pub struct Appliance {
    http: HttpMock,
    inner: Arc<Mutex<Inner>>,
}

impl Appliance {
    pub fn start(state: Value, api: Api) -> Self {
        let inner = Arc::new(Mutex::new(Inner { state, ..Inner::default() }));
        let shared = Arc::clone(&inner);
        let http = HttpMock::start(None, move |request| {
            let Inner { state, fault, reads, writes } = &mut *shared.lock();
            let is_read = request.method == "GET";
            if is_read {
                *reads += 1;
            } else {
                writes.push(request.line());
            }
            match (*fault, is_read) {
                (Fault::Reads(status, body), true) | (Fault::Writes(status, body), false) => {
                    Response::Plain(status, body.into())
                }
                (Fault::LosesReplies, false) => {
                    api(request, state, *reads);
                    Response::hang_up()
                }
                _ => api(request, state, *reads)
                    .map_or(Response::Plain(404, String::new()), |body| Response::json(200, body)),
            }
        });
        Self { http, inner }
    }

    /// Its entry under `targets` in an aiops server's config.yaml.
    pub fn target(&self, name: &str, keys: &str) -> String {
        let port = self.http.listener.address.port();
        format!("- {{name: {name}, host: 127.0.0.1, port: {port}, scheme: http, {keys}}}\n")
    }

    pub fn get(&self, key: &str) -> Value {
        self.inner.lock().state[key].clone()
    }

    pub fn set(&self, pointer: &str, value: Value) {
        *self.inner.lock().state.pointer_mut(pointer).unwrap() = value;
    }

    pub fn misbehave(&self, fault: Fault) {
        self.inner.lock().fault = fault;
    }

    /// Every request so far that was not a GET, as `METHOD /target`.
    pub fn writes(&self) -> Vec<String> {
        self.inner.lock().writes.clone()
    }
}

//! Just enough of Vault for a mock: a KV v2 mount at `secret`, in which every path is one secret.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::Home;
use crate::support::mock::{HttpMock, Request, Response};

pub const TOKEN: &str = "hvs.read-token";
pub const CREATED: &str = "2024-05-01T10:00:00.5Z";

/// A home whose instance `vault` has the target `url`, with any further `keys`.
pub fn home(url: &str, keys: &str) -> Home {
    let home = Home::new();
    home.use_bundled_plugin("vault", "vault", url, &[TOKEN], keys);
    home.set_lifetime("wait", "100ms");
    home
}

/// The metadata of a secret with one live version.
pub fn metadata() -> Value {
    json!({"data": {
        "created_time": CREATED,
        "updated_time": CREATED,
        "current_version": 1,
        "max_versions": 0,
        "cas_required": false,
        "delete_version_after": "0s",
        "custom_metadata": null,
        "versions": {"1": {"created_time": CREATED, "deletion_time": "", "destroyed": false}},
    }})
}

pub fn absent() -> Response {
    Response::json(404, json!({"errors": []}))
}

pub fn no_content() -> Response {
    Response::Plain(204, String::new())
}

/// Answers the mount lookup, and `sys/health` as OpenBao does in a namespace. Other requests go to `respond`.
pub fn mounted(respond: impl Fn(&Request) -> Response) -> impl Fn(&Request) -> Response {
    move |request| match request.path() {
        "/v1/sys/internal/ui/mounts/secret" => {
            Response::json(200, json!({"data": {"path": "secret/", "type": "kv", "options": {"version": "2"}}}))
        }
        "/v1/sys/health" => Response::json(400, json!({"errors": ["operation unavailable in namespaces"]})),
        _ => respond(request),
    }
}

/// Answers any request with the metadata of an existing secret.
pub fn present(_: &Request) -> Response {
    Response::json(200, metadata())
}

/// A Vault that answers a write with `reply`, and reads of the secret from then on with `afterwards`.
pub fn writable(
    reply: impl Fn(&Request) -> Response + Send + Sync + 'static,
    afterwards: impl Fn(&Request) -> Response + Send + Sync + 'static,
) -> HttpMock {
    let written = AtomicBool::new(false);
    let respond = move |request: &Request| match request.method.as_str() {
        "GET" if written.load(Ordering::SeqCst) => afterwards(request),
        "GET" => present(request),
        _ => {
            written.store(true, Ordering::SeqCst);
            reply(request)
        }
    };
    HttpMock::start(None, mounted(respond))
}

/// Takes the mock's requests, and returns those that were not reads.
pub fn writes(mock: &HttpMock) -> Vec<String> {
    mock.take_lines().into_iter().filter(|line| !line.starts_with("GET ")).collect()
}

//! HTTP requests to the instance's target.
//!
//! A [`Request`] is plain data. [`send`](Request::send) it to read, or add it to
//! a [`Plan`](crate::Plan) to write. Its path starts with `/`, is relative to the
//! target's URL and is not percent-encoded. The host attaches the credential.

use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde_json::Value;

#[doc(inline)]
pub use crate::host::wit::Method;
use crate::host::{self, wit};
use crate::{Error, Result, json, words};

/// A `GET` request.
pub fn get(path: impl Into<String>) -> Request {
    Request::new(Method::Get, path)
}

/// A `POST` request.
pub fn post(path: impl Into<String>) -> Request {
    Request::new(Method::Post, path)
}

/// A `PUT` request.
pub fn put(path: impl Into<String>) -> Request {
    Request::new(Method::Put, path)
}

/// A `PATCH` request.
pub fn patch(path: impl Into<String>) -> Request {
    Request::new(Method::Patch, path)
}

/// A `DELETE` request.
pub fn delete(path: impl Into<String>) -> Request {
    Request::new(Method::Delete, path)
}

/// A request that has not been sent.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request(pub(crate) wit::HttpRequest);

impl Request {
    /// A request with no query, headers or body.
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        Self(wit::HttpRequest { method, path: path.into(), query: vec![], headers: vec![], body: None })
    }

    /// Adds a query parameter, which the host encodes.
    pub fn query(mut self, name: impl Into<String>, value: impl Display) -> Self {
        self.0.query.push((name.into(), value.to_string()));
        self
    }

    /// Adds a header. A read may set `accept` and `content-type`. An effect may
    /// also set `if-match`, `if-none-match`, `if-unmodified-since`,
    /// `idempotency-key` and `prefer`.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.headers.push((name.into(), value.into()));
        self
    }

    /// Sets the body, sent as `application/json` unless a header says otherwise.
    pub fn body(mut self, body: Value) -> Self {
        self.0.body = Some(body.to_string());
        self
    }

    /// Sends the request as a read, which one of the plugin's
    /// [`Route`](crate::Route)s must match. The response may have any status.
    pub fn send(&self) -> Result<Response> {
        let response = host::http(&self.0).map_err(Error::from_wit)?;
        Ok(Response::new(response, format!("{} {}", verb(self.0.method), self.0.path)))
    }
}

fn verb(method: Method) -> &'static str {
    match method {
        Method::Get => "GET",
        Method::Head => "HEAD",
        Method::Post => "POST",
        Method::Put => "PUT",
        Method::Patch => "PATCH",
        Method::Delete => "DELETE",
    }
}

/// The target's reply. Redirects are returned, not followed.
#[derive(Clone, Debug)]
#[must_use = "the status may be an error"]
pub struct Response {
    reply: wit::HttpResponse,
    /// How errors name the request.
    request: String,
}

impl Response {
    pub(crate) fn new(reply: wit::HttpResponse, request: String) -> Self {
        Self { reply, request }
    }

    /// The status code.
    pub fn status(&self) -> u16 {
        self.reply.status
    }

    /// The first header of this name.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.reply.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// The body, whatever the status.
    pub fn body(&self) -> &[u8] {
        &self.reply.body
    }

    /// Fails unless the status is 2xx: with [`Error::Unavailable`] for 408, 429
    /// and 5xx, and otherwise with [`Error::Failed`].
    pub fn success(&self) -> Result<()> {
        let status = self.status();
        let (kind, problem): (fn(String) -> Error, _) = match status {
            200..=299 => return Ok(()),
            300..=399 => (Error::Failed, "the backend redirects elsewhere, so check the instance's url"),
            401 | 403 => (Error::Failed, "unauthorized, so check the instance's credential and its rights"),
            408 | 429 | 500..=599 => (Error::Unavailable, "the backend is unavailable"),
            _ => (Error::Failed, "the backend said no"),
        };
        let said = words::excerpt(&String::from_utf8_lossy(self.body()));
        let separator = if said.is_empty() { "" } else { ": " };
        Err(kind(format!("{problem} (HTTP {status} to {}){separator}{said}", self.request)))
    }

    /// The JSON body of a [successful](Self::success) response.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        self.success()?;
        json::reply(self.body(), &self.request)
    }

    /// Like [`json`](Self::json), but none if the status is 404.
    pub fn optional<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        if self.status() == 404 { Ok(None) } else { self.json().map(Some) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn response(status: u16, body: &str) -> Response {
        Response::new(wit::HttpResponse { status, headers: vec![], body: body.into() }, "GET /n".into())
    }

    #[test]
    fn only_a_404_is_absent() {
        assert_eq!(response(200, "7").optional(), Ok(Some(7)));
        assert_eq!(response(404, "7").optional::<u8>(), Ok(None));
        assert_eq!(
            response(409, "7").optional::<u8>(),
            Err(Error::failed("the backend said no (HTTP 409 to GET /n): 7"))
        );
    }

    #[test]
    fn errors_tell_down_from_unauthorized_from_nonsense() {
        let error = |status, body| response(status, body).json::<u8>().unwrap_err();
        assert_eq!(error(503, ""), Error::unavailable("the backend is unavailable (HTTP 503 to GET /n)"));
        assert!(matches!(error(403, "{}"), Error::Failed(message) if message.starts_with("unauthorized")));
        assert_eq!(error(200, "<html>"), Error::failed("the backend answered nonsense to GET /n: expected value"));
    }

    #[test]
    fn an_error_page_is_cut_to_one_short_line() {
        let message = response(500, &"é\n".repeat(10_000)).success().unwrap_err().to_string();
        assert!(message.ends_with('…') && message.chars().count() < 400 && !message.contains('\n'), "{message}");
    }
}

//! MCP over Streamable HTTP. No request is ever sent twice from here.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures_util::{StreamExt, stream};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use sse_stream::SseStream;

use super::connection::Changes;
use super::message::{Incoming, Progress, Request, STATELESS_REVISION, cancellation};
use super::too_large;
use crate::backend::remote::Remote;
use crate::backend::{Allowance, CONNECT_TIMEOUT, RpcResponse, SendError, http};
use crate::config::Size;
use crate::error::{Fault, root_cause};
use crate::text::truncate;

const SESSION: &str = "mcp-session-id";

pub struct Session {
    pub remote: Arc<Remote>,
    limit: Size,
    changes: Arc<Changes>,
    /// The revision that the handshake agreed, and the session's id if the server gave one.
    pub revision: OnceLock<String>,
    id: OnceLock<HeaderValue>,
    /// Set when the server no longer knows the session.
    expired: AtomicBool,
}

/// Before the stateless revision, a closed connection does not cancel a request, so a notice must.
struct CancelOnDrop<'a>(Option<(&'a Session, u64)>);

impl Session {
    pub fn new(remote: Arc<Remote>, limit: Size, changes: Arc<Changes>) -> Self {
        let (revision, id, expired) = Default::default();
        Self { remote, limit, changes, revision, id, expired }
    }

    pub fn has_expired(&self) -> bool {
        self.expired.load(Relaxed)
    }

    fn builder(&self, method: Method) -> Result<RequestBuilder, Fault> {
        let builder = self.remote.request(method)?.header(ACCEPT, "application/json, text/event-stream");
        let builder =
            self.revision.get().into_iter().fold(builder, |it, value| it.header("mcp-protocol-version", value));
        Ok(self.id.get().into_iter().fold(builder, |builder, id| builder.header(SESSION, id)))
    }

    fn post(&self, text: String) -> Result<RequestBuilder, Fault> {
        Ok(self.builder(Method::POST)?.header(CONTENT_TYPE, "application/json").body(text))
    }

    pub async fn exchange(&self, id: u64, text: String, request: &Request<'_>) -> Result<RpcResponse, SendError> {
        let (mut outgoing, is_stateless) =
            (self.post(text)?, self.revision.get().is_some_and(|it| it == STATELESS_REVISION));
        if is_stateless {
            outgoing = outgoing.header("mcp-method", request.method);
            outgoing = request.headers.iter().fold(outgoing, |it, (name, value)| it.header(name, header_value(value)));
        }
        let mut if_dropped = CancelOnDrop((!is_stateless).then_some((self, id)));
        let result =
            async { self.receive(outgoing.send().await.map_err(send_error)?, Some(id), &request.progress).await };
        let result = result.await;
        if_dropped.0 = None;
        result
    }

    /// Sends a notification or a response. The server owes no answer to it.
    pub fn notify(&self, text: String) -> impl Future<Output = ()> + use<> {
        send_and_forget(self.post(text))
    }

    /// Reads the stream on which a server with sessions announces changes, for as long as it lasts.
    pub async fn listen(&self) {
        if let Ok(builder) = self.builder(Method::GET)
            && let Ok(response) = builder.send().await
            && response.status().is_success()
        {
            // A change that was made while no stream was open has not been announced.
            self.changes.note();
            _ = self.receive(response, None, &None).await;
        }
    }

    pub async fn end(&self) {
        if self.id.get().is_some() && !self.expired.swap(true, Relaxed) {
            send_and_forget(self.builder(Method::DELETE)).await;
        }
    }

    fn expire(&self, status: StatusCode) -> SendError {
        self.expired.store(true, Relaxed);
        Fault::Unavailable(format!("answered HTTP {status}, so its session has ended")).into()
    }

    async fn receive(
        &self,
        response: Response,
        id: Option<u64>,
        progress: &Option<Progress>,
    ) -> Result<RpcResponse, SendError> {
        let (status, memory) = (response.status(), Allowance::refusable());
        if status == StatusCode::NOT_FOUND && self.id.get().is_some() {
            return Err(self.expire(status));
        } else if let Some(session) = response.headers().get(SESSION).filter(|_| self.revision.get().is_none()) {
            _ = self.id.set(session.clone());
        }
        let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        if status.is_success() && kind.is_some_and(|kind| kind.starts_with("text/event-stream")) {
            return self.receive_events(response, id, progress, &memory).await;
        }
        // The request has been sent by now, so no failure may say that it was not.
        let body =
            http::read_body(response, self.limit, &memory).await.map_err(|error| unanswered(Fault::from(error)))?.body;
        let refusal = |help| Fault::Unavailable(format!("answered HTTP {status}; {help}")).into();
        match (status.as_u16(), Incoming::parse(&body)) {
            (401 | 403, _) => Err(refusal("check its `credential`")),
            // The specification says 404, but many servers answer a session that they do not know with 400.
            (400, parsed) if self.id.get().is_some() && may_be_about_session(parsed.as_ref()) => {
                Err(self.expire(status))
            }
            (_, Some(Incoming::Response(answered, response))) if Some(answered) == id => Ok(response),
            (429, _) => Err(refusal("try again later")),
            (300..=499, _) if status != StatusCode::REQUEST_TIMEOUT => Err(refusal("check its `url`")),
            _ => Err(SendError::Unanswered(format!("answered HTTP {status} with no MCP response; check its `url`"))),
        }
    }

    async fn receive_events(
        &self,
        response: Response,
        id: Option<u64>,
        progress: &Option<Progress>,
        memory: &Allowance,
    ) -> Result<RpcResponse, SendError> {
        // The bytes that have come since the last event.
        let buffered = &AtomicUsize::new(0);
        let chunks = stream::try_unfold(response, async |mut response| {
            let Some(chunk) = response.chunk().await.map_err(|error| Fault::Failed(dropped(&error)))? else {
                return Ok(None);
            };
            match buffered.fetch_add(chunk.len(), Relaxed) + chunk.len() {
                bytes if bytes > self.limit.0 => Err(Fault::Failed(too_large(self.limit))),
                bytes => memory.buffer(bytes).map(|()| Some((chunk, response))),
            }
        });
        let mut events = pin!(SseStream::from_bytes_stream(chunks));
        while let Some(event) = events.next().await {
            buffered.store(0, Relaxed);
            let data = event.map_err(|error| SendError::Unanswered(root_cause(&error)))?.data.unwrap_or_default();
            match (Incoming::parse(data.as_bytes()), progress) {
                (Some(Incoming::Response(answered, response)), _) if Some(answered) == id => return Ok(response),
                (Some(Incoming::Progress(token, params)), Some(Progress(report))) if Some(token) == id => {
                    report(params)
                }
                (Some(Incoming::ListChanged), _) => self.changes.note(),
                (Some(Incoming::Request(response)), _) => self.notify(response).await,
                _ => {}
            }
        }
        Err(SendError::Unanswered("ended its stream without a response".into()))
    }
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let (Some((session, id)), Ok(runtime)) = (self.0, tokio::runtime::Handle::try_current()) {
            runtime.spawn(session.notify(cancellation(id)));
        }
    }
}

fn may_be_about_session(refusal: Option<&Incoming>) -> bool {
    match refusal {
        Some(Incoming::Response(_, RpcResponse::Failure(error))) => error.to_lowercase().contains("session"),
        Some(Incoming::Response(..)) => false,
        _ => true,
    }
}

async fn send_and_forget(builder: Result<RequestBuilder, Fault>) {
    if let Ok(builder) = builder {
        _ = builder.timeout(CONNECT_TIMEOUT).send().await;
    }
}

fn send_error(error: reqwest::Error) -> SendError {
    if error.is_builder() {
        Fault::Unavailable(format!("cannot be sent this request: {}", root_cause(&error))).into()
    } else if error.is_connect() {
        Fault::Unavailable(crate::backend::unreachable("", &error).trim_start().into()).into()
    } else {
        SendError::Unanswered(dropped(&error))
    }
}

fn dropped(error: &reqwest::Error) -> String {
    format!("dropped the connection: {}", root_cause(error))
}

fn unanswered(fault: Fault) -> SendError {
    SendError::Unanswered(truncate(format!("could not be read: {fault}"), 1024))
}

/// A value that cannot go in a header as it is goes in base64.
fn header_value(value: &str) -> String {
    let is_plain = value.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && value.trim() == value;
    if is_plain && !value.starts_with("=?base64?") {
        value.into()
    } else {
        format!("=?base64?{}?=", STANDARD.encode(value))
    }
}

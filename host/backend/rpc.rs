//! JSON-RPC 2.0 over one WebSocket, which many calls share.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::{SinkExt, StreamExt};
use reqwest::header::HeaderMap;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};
use tokio_util::either::Either;
use url::Url;

use super::RpcResponse;
use super::SendError;
use super::http::down;
use crate::config::Size;
use crate::error::Fault;
use crate::error::root_cause;

/// Appliances refuse a connection that has more than a few calls in flight.
const IN_FLIGHT: usize = 16;

type Responder = oneshot::Sender<Result<RpcResponse, SendError>>;

enum Outgoing {
    Call { method: String, params: Value, responder: Responder },
    Ping(oneshot::Sender<()>),
}

/// An open connection. It closes when the last handle is dropped.
pub struct Socket {
    outbox: mpsc::UnboundedSender<Outgoing>,
    in_flight: Semaphore,
}

impl Socket {
    pub async fn open(url: &Url, headers: HeaderMap, tls: Arc<ClientConfig>, limit: Size) -> Result<Self, Fault> {
        if !url.scheme().starts_with("ws") {
            return Err(Fault::Denied("the plugin speaks JSON-RPC, so its `url` must start with wss://".into()));
        }
        let (host, port) = super::remote::address(url);
        let tcp = TcpStream::connect((host, port)).await.map_err(|error| down(&error))?;
        _ = tcp.set_nodelay(true);
        let stream = if url.scheme() == "wss" {
            let name = ServerName::try_from(host.to_owned()).map_err(|error| down(&error))?;
            let secured = tokio_rustls::TlsConnector::from(tls).connect(name, tcp).await;
            Either::Left(secured.map_err(|error| down(&error))?)
        } else {
            Either::Right(tcp)
        };
        let mut request = url.as_str().into_client_request().map_err(|error| down(&error))?;
        request.headers_mut().extend(headers);
        let config = WebSocketConfig::default().max_message_size(Some(limit.0)).max_frame_size(Some(limit.0));
        let opened = tokio_tungstenite::client_async_with_config(request, stream, Some(config)).await;
        let (socket, _) = opened.map_err(|error| match error {
            tungstenite::Error::Http(response) => Fault::Unavailable(format!(
                "the backend answered {} in place of opening a WebSocket; check the `url` and the credential",
                response.status()
            )),
            other => Fault::Unavailable(format!("the backend answered nonsense: {}", root_cause(&other))),
        })?;
        let (outbox, outgoing) = mpsc::unbounded_channel();
        tokio::spawn(carry(socket, outgoing));
        Ok(Self { outbox, in_flight: Semaphore::new(IN_FLIGHT) })
    }

    pub fn is_open(&self) -> bool {
        !self.outbox.is_closed()
    }

    /// Whether the other end is still there.
    pub async fn answers_ping(&self) -> bool {
        let (pong, heard) = oneshot::channel();
        self.outbox.send(Outgoing::Ping(pong)).is_ok() && heard.await.is_ok()
    }

    pub async fn call(&self, method: &str, params: Value) -> Result<RpcResponse, SendError> {
        let _turn = self.in_flight.acquire().await;
        let (responder, response) = oneshot::channel();
        _ = self.outbox.send(Outgoing::Call { method: method.into(), params, responder });
        // `carry` answers every call that it has begun to write.
        let closed = |_| Err(Fault::Unavailable("the backend closed the connection".into()).into());
        response.await.unwrap_or_else(closed)
    }
}

async fn carry(
    mut socket: WebSocketStream<impl AsyncRead + AsyncWrite + Unpin>,
    mut outgoing: mpsc::UnboundedReceiver<Outgoing>,
) {
    let (mut waiting, mut pings, mut id) = (HashMap::<u64, Responder>::new(), Vec::new(), 0);
    let why = loop {
        let message = tokio::select! {
            // Reading first finds a closed connection before anything is written to it.
            biased;
            incoming = socket.next() => {
                match incoming {
                    Some(Ok(Message::Text(text))) => match deliver(&text, &mut waiting) {
                        Ok(()) => {}
                        Err(_) => break "the backend answered nonsense: a message is not JSON-RPC".into(),
                    },
                    Some(Ok(Message::Pong(_))) => pings.drain(..).for_each(|pong: oneshot::Sender<()>| _ = pong.send(())),
                    Some(Ok(Message::Close(_))) | None => break "the backend dropped the connection".into(),
                    Some(Ok(_)) => {}
                    Some(Err(error)) => break format!("the backend dropped the connection: {}", root_cause(&error)),
                }
                continue;
            }
            next = outgoing.recv() => match next {
                // A call whose caller has stopped waiting must not be sent.
                Some(Outgoing::Call { responder, .. }) if responder.is_closed() => continue,
                Some(Outgoing::Call { method, params, responder }) => {
                    id += 1;
                    waiting.retain(|_, responder| !responder.is_closed());
                    waiting.insert(id, responder);
                    Message::text(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string())
                }
                Some(Outgoing::Ping(pong)) => {
                    pings.push(pong);
                    Message::Ping(Default::default())
                }
                None => return drop(socket.close(None).await),
            },
        };
        if let Err(error) = socket.send(message).await {
            break format!("the backend dropped the connection: {}", root_cause(&error));
        }
    };
    outgoing.close();
    waiting.into_values().for_each(|responder| _ = responder.send(Err(SendError::Unanswered(why.clone()))));
}

fn deliver(text: &str, waiting: &mut HashMap<u64, Responder>) -> serde_json::Result<()> {
    #[derive(Deserialize)]
    struct Incoming<'a> {
        id: Option<Value>,
        method: Option<serde::de::IgnoredAny>,
        #[serde(borrow)]
        result: Option<&'a RawValue>,
        error: Option<&'a RawValue>,
    }
    let Incoming { id, method, result, error } = serde_json::from_str(text)?;
    // Notifications and the server's own requests are ignored.
    if let Some(responder) = id.filter(|_| method.is_none()).and_then(|id| waiting.remove(&id.as_u64()?)) {
        _ = responder.send(Ok(match error {
            Some(error) => RpcResponse::Failure(error.get().into()),
            None => RpcResponse::Success(result.map_or("null", RawValue::get).into()),
        }));
    }
    Ok(())
}

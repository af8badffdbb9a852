//! MCP on stdin and stdout. Unlike rmcp's own transport, this one detects at once that the client has gone.

mod gauge;
mod in_flight;
mod outbox;
mod pipes;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, GetExtensions, JsonRpcMessage, JsonRpcNotification,
    JsonRpcRequest, JsonRpcResponse, RequestId, ServerJsonRpcMessage,
};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::in_flight::InFlight;
use self::outbox::Outbox;
use self::pipes::Input;
use super::Server;
use super::calls::{Calls, Client};
use super::elicitation::opens_links;
use super::message::{Message, malformed};
use super::refusal::Refusal;
use super::reply::Reply;
use super::request::{Method, Request, Unchecked};
use crate::error::Result;
use crate::gate::Gate;
use crate::json::to_text;
use crate::memory::{self, Reservation};
use crate::policy::Principal;

/// The longest message. Well above the limit on arguments, so that those get a proper answer.
const MAX_LINE: usize = 16 << 20;
const BUFFER: usize = 128 << 10;
/// How often, while reading is held back, stdin is checked for a client that has gone.
const STALLED: Duration = Duration::from_secs(1);

/// Serves the agent `local` until it leaves or `stop` is cancelled.
pub async fn serve(gate: Arc<Gate>, client: Option<&str>, stop: &CancellationToken) -> Result<()> {
    let hangup = stop.child_token();
    let (outbox, writer) = Outbox::open(pipes::stdout().context("cannot use stdout")?, hangup.clone());
    let input = BufReader::with_capacity(BUFFER, pipes::stdin().context("cannot use stdin")?);
    let client = Client { caller: Principal::on_stdio(client), session: crate::crypto::random::<16>() };
    let server = Server::new(Arc::clone(&gate), hangup.clone());
    let transport = Stdio {
        input,
        line: Vec::new(),
        overlong: false,
        in_flight: InFlight::new(Arc::clone(&outbox.unwritten)),
        outbox,
        client,
        handshake: None,
        calls: Calls::new(gate, hangup.clone()),
        hangup,
    };
    match rmcp::serve_server(server, transport).await {
        Ok(session) => _ = session.waiting().await,
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => Err(error).context("the client did not open an MCP session")?,
    }
    // A client that has stopped reading must not keep the process alive.
    _ = tokio::time::timeout(Duration::from_secs(5), writer).await;
    Ok(())
}

struct Stdio {
    input: BufReader<Input>,
    /// The line so far. It is kept here because rmcp drops `receive` whenever it has something to send.
    line: Vec<u8>,
    overlong: bool,
    in_flight: InFlight,
    outbox: Outbox,
    client: Client,
    /// If the client has made a handshake, whether it said there that it opens links.
    handshake: Option<bool>,
    calls: Arc<Calls>,
    /// Cancelled when the client has gone, or the process is ending.
    hangup: CancellationToken,
}

impl Stdio {
    /// Acts on the line that was read, and returns it if rmcp must too.
    fn take_line(&mut self) -> Result<Option<ClientJsonRpcMessage>, Refusal> {
        let Message { envelope, arguments, footprint } = Message::split(&self.line)?;
        // Only requests are refused for lack of memory, so that a cancel notice is always acted on.
        let reserve = |id: &RequestId| memory::CALLS.reserve(footprint).map_err(|_| Refusal::busy(Some(id.clone())));
        if let Some(call) = Unchecked::parse(&envelope)? {
            let reservation = reserve(&call.id)?;
            self.answer(call.check(self.handshake)?, arguments.into(), reservation);
            return Ok(None);
        }
        let mut message: ClientJsonRpcMessage = serde_json::from_slice(&envelope).map_err(|_| malformed(&envelope))?;
        // rmcp keeps a message's extensions until its handler returns, whether or not a response follows.
        match &mut message {
            JsonRpcMessage::Request(JsonRpcRequest { id, request, .. }) => {
                let counted = self.in_flight.count(request).map_err(|error| Refusal::new(error, Some(id.clone())))?;
                request.extensions_mut().insert(Arc::new(counted));
                request.extensions_mut().insert(Arc::new(reserve(id)?));
            }
            JsonRpcMessage::Notification(JsonRpcNotification { notification, .. }) => {
                notification.extensions_mut().insert(Arc::new(self.in_flight.short.add(1)));
            }
            _ => {}
        }
        self.observe(&message);
        Ok(Some(message))
    }

    fn answer(&self, call: Request, arguments: String, reservation: Reservation) {
        let gauge = if matches!(call.method, Method::List(_)) { &self.in_flight.short } else { &self.in_flight.calls };
        let (id, outbox, progress, counted) = (call.id.clone(), self.outbox.clone(), self.outbox.clone(), gauge.add(1));
        // Progress is dropped for a client that has stopped reading.
        let notify = move |notice| _ = (!progress.unwritten.is_full()).then(|| progress.send(notice));
        let answering = self.calls.answer(self.client.clone(), call, arguments, reservation, Instant::now(), notify);
        tokio::spawn(async move {
            let _counted = counted;
            // A call that was cancelled gets no response.
            if let (Reply { offer, response }, false) = answering.await {
                _ = offer.map(|offer| outbox.send(offer));
                _ = outbox.respond(&id, response);
            }
        });
    }

    /// Reads up to the end of a line, once the client has few enough messages under way. False means that it has gone.
    async fn read(&mut self) -> bool {
        // A buffer holds thousands of lines, and the tasks that they start must get to run.
        tokio::task::coop::consume_budget().await;
        while let Some(limit) = self.in_flight.reached() {
            let closed = async {
                tokio::time::sleep(STALLED).await;
                pipes::is_stdin_closed().await.unwrap_or(false)
            };
            tokio::select! {
                () = limit.until_not_full() => {}
                closed = closed => if closed { return false },
            }
        }
        let mut input = (&mut self.input).take((MAX_LINE + 1 - self.line.len()) as u64);
        input.read_until(b'\n', &mut self.line).await.is_ok() && !self.line.is_empty()
    }

    fn observe(&mut self, message: &ClientJsonRpcMessage) {
        match message {
            JsonRpcMessage::Request(JsonRpcRequest { request: ClientRequest::InitializeRequest(hello), .. }) => {
                self.handshake = Some(opens_links(Some(hello.params.capabilities.clone())));
            }
            JsonRpcMessage::Notification(JsonRpcNotification {
                notification: ClientNotification::CancelledNotification(notice),
                ..
            }) => drop(notice.params.request_id.as_ref().map(|id| self.calls.cancel(&self.client, id))),
            _ => {}
        }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + 'static {
        std::future::ready(match &message {
            JsonRpcMessage::Response(JsonRpcResponse { id, .. }) => self.outbox.respond(id, to_text(&message)),
            _ => self.outbox.send(to_text(&message)),
        })
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let ending = self.hangup.clone();
        loop {
            if ending.run_until_cancelled(self.read()).await != Some(true) {
                ending.cancel();
                return None;
            }
            let cut = self.line.len() > MAX_LINE && self.line.last() != Some(&b'\n');
            let taken = match std::mem::replace(&mut self.overlong, cut) {
                false if cut => {
                    Err(Refusal::new(ErrorData::invalid_request("a message is at most 16 MiB", None), None))
                }
                false if !self.line.trim_ascii().is_empty() => self.take_line(),
                _ => Ok(None),
            };
            self.line.clear();
            self.line.shrink_to(BUFFER);
            match taken {
                Ok(None) => {}
                Ok(message) => return message,
                Err(Refusal(response)) => _ = self.outbox.send(response),
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

//! MCP on stdin and stdout. Unlike rmcp's own transport, this one says at once when the client has gone.

mod gauge;
mod in_flight;
mod outbox;
mod pipes;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{
    ClientJsonRpcMessage, ClientNotification, ClientRequest, GetExtensions, JsonRpcMessage, JsonRpcNotification,
    JsonRpcRequest, JsonRpcResponse, ProtocolVersion, RequestId, ServerJsonRpcMessage, ServerResult,
};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio_util::sync::CancellationToken;

use self::in_flight::InFlight;
use self::outbox::Outbox;
use self::pipes::Input;
use super::elicitation::opens_links;
use super::message::{Message, malformed};
use super::plain::{PlainCall, Reply};
use super::refusal::Refusal;
use super::{Client, RawArguments, Server, reserved};
use crate::error::{Context, Result};
use crate::gate::{Call, Gate};
use crate::json::to_text;
use crate::memory;
use crate::policy::Principal;

/// The longest message. Well above the limit on arguments, so that those get a proper answer.
const MAX_LINE: usize = 16 << 20;
const BUFFER: usize = 128 << 10;
/// How often, while reading is held back, stdin is checked for a client that has gone.
const STALLED: Duration = Duration::from_secs(1);

/// Serves the agent `local` until it leaves or `stop` is cancelled.
pub async fn serve(gate: Arc<Gate>, stop: &CancellationToken) -> Result<()> {
    let hangup = stop.child_token();
    let (outbox, writer) = Outbox::open(pipes::stdout().context("cannot use stdout")?, hangup.clone());
    let input = BufReader::with_capacity(BUFFER, pipes::stdin().context("cannot use stdin")?);
    let client = Client {
        caller: Principal::local(),
        session: crate::crypto::random::<16>(),
        opens_links: false,
        arrived: None,
    };
    let server = Server::new(gate, Some(client.clone()), hangup);
    let transport = Stdio {
        input,
        line: Vec::new(),
        overlong: false,
        in_flight: InFlight::new(Arc::clone(&outbox.unwritten)),
        outbox,
        server: server.clone(),
        client,
        agreed: None,
        calls: Arc::default(),
    };
    match rmcp::serve_server(server, transport).await {
        Ok(session) => _ = session.waiting().await,
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => return Err(error).context("the client did not open an MCP session"),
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
    server: Server,
    client: Client,
    /// The revision of the handshake, if there was one.
    agreed: Option<ProtocolVersion>,
    /// What abandons each plain call that is under way.
    calls: Arc<Mutex<HashMap<RequestId, CancellationToken>>>,
}

impl Stdio {
    /// Acts on the line that was read, and returns it if rmcp must too.
    fn take_line(&mut self) -> Result<Option<ClientJsonRpcMessage>, Refusal> {
        let Message { envelope, arguments, footprint } = Message::split(&self.line)?;
        // Only requests are refused for lack of memory, so that a cancel notice is always acted on.
        let admit = |id: &RequestId| match memory::CALLS.reserve(footprint) {
            Ok(reservation) => Ok(RawArguments { text: arguments.into(), reservation: Arc::new(reservation) }),
            Err(_) => Err(Refusal::busy(Some(id.clone()))),
        };
        let version = self.agreed.clone().unwrap_or(ProtocolVersion::V_2026_07_28);
        if let Some(call) = PlainCall::parse(&envelope).filter(|call| call.is_regular(&version)) {
            let arguments = admit(&call.id)?;
            self.answer(call, arguments, version);
            return Ok(None);
        }
        let mut message: ClientJsonRpcMessage = serde_json::from_slice(&envelope).map_err(|_| malformed(&envelope))?;
        // rmcp keeps a message's extensions until its handler returns, whether or not a response follows.
        match &mut message {
            JsonRpcMessage::Request(JsonRpcRequest { id, request, .. }) => {
                let counted = self.in_flight.count(request).map_err(|error| Refusal::new(error, Some(id.clone())))?;
                request.extensions_mut().insert(Arc::new(counted));
                request.extensions_mut().insert(admit(id)?);
            }
            JsonRpcMessage::Notification(JsonRpcNotification { notification, .. }) => {
                notification.extensions_mut().insert(Arc::new(self.in_flight.short.add(1)));
            }
            _ => {}
        }
        self.overhear(&message);
        Ok(Some(message))
    }

    fn answer(&self, PlainCall { id, tool, .. }: PlainCall, arguments: RawArguments, version: ProtocolVersion) {
        let (abandoned, counted) = (self.server.ending.child_token(), self.in_flight.calls.add(1));
        self.calls.lock().insert(id.clone(), abandoned.clone());
        let call = Call { abandoned, ..self.client.call(&id, tool, arguments.text) };
        let (gate, calls, outbox) = (Arc::clone(&self.server.gate), Arc::clone(&self.calls), self.outbox.clone());
        let opens_links = self.client.opens_links;
        tokio::spawn(async move {
            let _counted = counted;
            let answer = reserved::call(&gate, call, arguments.reservation).await;
            // A call that was cancelled gets no response.
            if calls.lock().remove(&id).is_some() {
                let Reply { offer, response } = Reply::new(answer, &id, &version, opens_links);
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

    fn overhear(&mut self, message: &ClientJsonRpcMessage) {
        match message {
            JsonRpcMessage::Request(JsonRpcRequest { request: ClientRequest::InitializeRequest(hello), .. }) => {
                self.client.opens_links = opens_links(Some(hello.params.capabilities.clone()));
            }
            JsonRpcMessage::Notification(JsonRpcNotification {
                notification: ClientNotification::CancelledNotification(notice),
                ..
            }) => {
                let Some(id) = &notice.params.request_id else { return };
                match self.calls.lock().remove(id) {
                    Some(call) => call.cancel(),
                    // It has crossed its call's answer, or rmcp has the call.
                    None => drop(self.server.gate.cancel_call(self.client.ticket(id))),
                }
            }
            _ => {}
        }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + 'static {
        if let JsonRpcMessage::Response(JsonRpcResponse { result: ServerResult::InitializeResult(greeting), .. }) =
            &message
        {
            self.agreed = Some(greeting.protocol_version.clone());
        }
        std::future::ready(match &message {
            JsonRpcMessage::Response(JsonRpcResponse { id, .. }) => self.outbox.respond(id, to_text(&message)),
            _ => self.outbox.send(to_text(&message)),
        })
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        let ending = self.server.ending.clone();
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

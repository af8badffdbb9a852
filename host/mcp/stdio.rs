//! MCP on stdin and stdout. Unlike rmcp's own transport, this one says at once when the client has gone.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientJsonRpcMessage, ClientNotification, ClientRequest, JsonRpcMessage,
    JsonRpcNotification, JsonRpcRequest, JsonRpcResponse, ProtocolVersion, RequestId, ServerJsonRpcMessage,
    ServerResult,
};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::elicitation::opens_links;
use super::pipes::{self, Input, Output};
use super::plain::{PlainCall, Reply};
use super::{Client, RawArguments, Server};
use crate::error::{Context, Result};
use crate::gate::{Call, Gate};
use crate::json::to_text;
use crate::policy::Principal;

/// The longest message. Well above the limit on arguments, so that those get a proper answer.
const MAX_LINE: usize = 16 << 20;
const BUFFER: usize = 128 << 10;

/// Serves the agent `local` until it leaves or `stop` is cancelled.
pub async fn serve(gate: Arc<Gate>, stop: &CancellationToken) -> Result<()> {
    let hangup = stop.child_token();
    let (outbox, outgoing) = mpsc::unbounded_channel();
    let writer = tokio::spawn(write(pipes::stdout().context("cannot use stdout")?, outgoing, hangup.clone()));
    let input = BufReader::with_capacity(BUFFER, pipes::stdin().context("cannot use stdin")?);
    let client = Client {
        caller: Principal::local(),
        session: crate::crypto::random::<16>(),
        opens_links: false,
        arrived: None,
    };
    let server = Server { gate, client: Some(client.clone()), ending: hangup };
    let transport = Stdio {
        input,
        line: Vec::new(),
        overlong: false,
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
    _ = tokio::time::timeout(std::time::Duration::from_secs(5), writer).await;
    Ok(())
}

struct Stdio {
    input: BufReader<Input>,
    /// The line so far. It is kept here because rmcp drops `receive` whenever it has something to send.
    line: Vec<u8>,
    overlong: bool,
    outbox: mpsc::UnboundedSender<String>,
    server: Server,
    client: Client,
    /// The revision of the handshake, if there was one.
    agreed: Option<ProtocolVersion>,
    /// What abandons each plain call that is under way.
    calls: Arc<Mutex<HashMap<RequestId, CancellationToken>>>,
}

impl Stdio {
    /// Acts on the line that was read, and returns it if rmcp must too.
    fn take_line(&mut self) -> Option<ClientJsonRpcMessage> {
        let Some(call) = PlainCall::parse(&self.line) else {
            let message = parse(&self.line).inspect_err(|refusal| _ = self.outbox.send(refusal.clone())).ok()?;
            self.overhear(&message);
            return Some(message);
        };
        let version = self.agreed.clone().unwrap_or(ProtocolVersion::V_2026_07_28);
        if call.is_regular(&version) {
            self.answer(call, version);
            return None;
        }
        let mut request = CallToolRequest::new(CallToolRequestParams::new(call.tool));
        request.extensions.insert(RawArguments(call.arguments.into()));
        call.meta.map(|meta| request.extensions.insert(meta));
        Some(ClientJsonRpcMessage::request(ClientRequest::CallToolRequest(request), call.id))
    }

    fn answer(&self, PlainCall { id, tool, arguments, .. }: PlainCall, version: ProtocolVersion) {
        let abandoned = self.server.ending.child_token();
        self.calls.lock().insert(id.clone(), abandoned.clone());
        let call = Call { abandoned, ..self.client.call(&id, tool, arguments.into()) };
        let (gate, calls, outbox) = (Arc::clone(&self.server.gate), Arc::clone(&self.calls), self.outbox.clone());
        let opens_links = self.client.opens_links;
        tokio::spawn(async move {
            let answer = gate.call(call).await;
            // A call that was cancelled gets no response.
            if calls.lock().remove(&id).is_some() {
                let Reply { offer, response } = Reply::new(answer, id, &version, opens_links);
                _ = offer.into_iter().chain([response]).try_for_each(|message| outbox.send(message));
            }
        });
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
        std::future::ready(self.outbox.send(to_text(&message)).map_err(|_| io::ErrorKind::BrokenPipe.into()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            let mut input = (&mut self.input).take((MAX_LINE + 1 - self.line.len()) as u64);
            let read = self.server.ending.run_until_cancelled(input.read_until(b'\n', &mut self.line)).await;
            if !matches!(read, Some(Ok(_))) || self.line.is_empty() {
                self.server.ending.cancel();
                return None;
            }
            let cut = self.line.len() > MAX_LINE && self.line.last() != Some(&b'\n');
            let mut message = None;
            match std::mem::replace(&mut self.overlong, cut) {
                false if cut => {
                    _ = self.outbox.send(refusal(ErrorData::invalid_request("a message is at most 16 MiB", None), None))
                }
                false if !self.line.trim_ascii().is_empty() => message = self.take_line(),
                _ => {}
            }
            self.line.clear();
            self.line.shrink_to(BUFFER);
            if message.is_some() {
                return message;
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The error is the response that refuses the line.
fn parse(line: &[u8]) -> Result<ClientJsonRpcMessage, String> {
    #[derive(Deserialize)]
    struct Addressed {
        id: Option<RequestId>,
    }
    serde_json::from_slice(line).map_err(|_| match serde_json::from_slice(line) {
        Ok(Addressed { id }) => refusal(ErrorData::invalid_request("this is not an MCP message", None), id),
        Err(_) => refusal(ErrorData::parse_error("this line is not a JSON object", None), None),
    })
}

fn refusal(error: ErrorData, id: Option<RequestId>) -> String {
    to_text(&ServerJsonRpcMessage::error(error, id))
}

/// Writes all the messages that are ready in one go.
async fn write(mut output: Output, mut outgoing: mpsc::UnboundedReceiver<String>, hangup: CancellationToken) {
    let _when_done = hangup.drop_guard();
    while let Some(mut lines) = outgoing.recv().await {
        lines.push('\n');
        while let Some(line) = (lines.len() < BUFFER).then(|| outgoing.try_recv().ok()).flatten() {
            lines.extend([&*line, "\n"]);
        }
        if output.write_all(lines.as_bytes()).await.and(output.flush().await).is_err() {
            return;
        }
    }
}

//! MCP on stdin and stdout. Unlike rmcp's own transport, this one says at once when the client has gone.

use std::io;
use std::sync::Arc;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientJsonRpcMessage, ClientRequest, RequestId, ServerJsonRpcMessage,
};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleServer};
use serde::Deserialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::pipes::{self, Input, Output};
use super::plain::PlainCall;
use super::{Client, RawArguments, Server};
use crate::error::{Context, Result};
use crate::gate::Gate;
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
    let transport = Stdio { input, line: Vec::new(), overlong: false, outbox, hangup: hangup.clone() };
    let client = Client { caller: Principal::local(), session: crate::crypto::random::<16>(), opens_links: false };
    match rmcp::serve_server(Server { gate, client: Some(client), ending: hangup }, transport).await {
        Ok(session) => _ = session.waiting().await,
        Err(ServerInitializeError::ConnectionClosed(_)) => {}
        Err(error) => return Err(error).context("the client did not open an MCP session"),
    }
    // A client that has stopped reading must not keep the process alive.
    _ = tokio::time::timeout(std::time::Duration::from_secs(2), writer).await;
    Ok(())
}

struct Stdio {
    input: BufReader<Input>,
    /// The line so far. It is kept here because rmcp drops `receive` whenever it has something to send.
    line: Vec<u8>,
    overlong: bool,
    outbox: mpsc::UnboundedSender<ServerJsonRpcMessage>,
    hangup: CancellationToken,
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(&mut self, message: ServerJsonRpcMessage) -> impl Future<Output = io::Result<()>> + 'static {
        std::future::ready(self.outbox.send(message).map_err(|_| io::ErrorKind::BrokenPipe.into()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            let mut input = (&mut self.input).take((MAX_LINE + 1 - self.line.len()) as u64);
            let read = self.hangup.run_until_cancelled(input.read_until(b'\n', &mut self.line)).await;
            if !matches!(read, Some(Ok(_))) || self.line.is_empty() {
                self.hangup.cancel();
                return None;
            }
            let cut = self.line.len() > MAX_LINE && self.line.last() != Some(&b'\n');
            let message = match std::mem::replace(&mut self.overlong, cut) {
                false if cut => {
                    Some(Err(refusal(ErrorData::invalid_request("a message is at most 16 MiB", None), None)))
                }
                false if !self.line.trim_ascii().is_empty() => Some(parse(&self.line)),
                _ => None,
            };
            self.line.clear();
            self.line.shrink_to(BUFFER);
            match message {
                Some(Ok(message)) => return Some(message),
                Some(Err(refusal)) => _ = self.outbox.send(*refusal),
                None => {}
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn parse(line: &[u8]) -> Result<ClientJsonRpcMessage, Box<ServerJsonRpcMessage>> {
    if let Some(PlainCall { id, tool, arguments, meta }) = PlainCall::parse(line) {
        let mut request = CallToolRequest::new(CallToolRequestParams::new(tool));
        request.extensions.insert(RawArguments(arguments.into()));
        meta.map(|meta| request.extensions.insert(meta));
        return Ok(ClientJsonRpcMessage::request(ClientRequest::CallToolRequest(request), id));
    }
    #[derive(Deserialize)]
    struct Addressed {
        id: Option<RequestId>,
    }
    serde_json::from_slice(line).map_err(|_| match serde_json::from_slice(line) {
        Ok(Addressed { id }) => refusal(ErrorData::invalid_request("this is not an MCP message", None), id),
        Err(_) => refusal(ErrorData::parse_error("this line is not a JSON object", None), None),
    })
}

fn refusal(error: ErrorData, id: Option<RequestId>) -> Box<ServerJsonRpcMessage> {
    Box::new(ServerJsonRpcMessage::error(error, id))
}

/// Writes all the messages that are ready in one go.
async fn write(
    mut output: Output,
    mut outgoing: mpsc::UnboundedReceiver<ServerJsonRpcMessage>,
    hangup: CancellationToken,
) {
    let _when_done = hangup.drop_guard();
    let (mut messages, mut lines) = (Vec::new(), Vec::new());
    while outgoing.recv_many(&mut messages, 64).await > 0 {
        for message in messages.drain(..) {
            serde_json::to_writer(&mut lines, &message).expect("a message has only string keys");
            lines.push(b'\n');
        }
        if output.write_all(&lines).await.and(output.flush().await).is_err() {
            return;
        }
        lines.clear();
        lines.shrink_to(2 * BUFFER);
    }
}

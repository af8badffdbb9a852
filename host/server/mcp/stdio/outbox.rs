//! Messages on their way to stdout. Each holds its memory from the calls' budget until it is written.

use std::io;
use std::sync::Arc;

use rmcp::model::RequestId;
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::BUFFER;
use super::gauge::{Counted, Gauge};
use super::pipes::Output;
use crate::memory::{self, Reservation};
use crate::server::mcp::refusal::Refusal;

/// How much may be unwritten before no more input is read.
const MAX_UNWRITTEN: usize = 8 << 20;

#[derive(Clone)]
pub struct Outbox {
    queue: mpsc::UnboundedSender<Queued>,
    pub unwritten: Arc<Gauge>,
}

struct Queued {
    line: String,
    _held: (Counted, Option<Reservation>),
}

impl Outbox {
    /// The task ends, and cancels `hangup`, when writing fails or every outbox is dropped.
    pub fn open(output: Output, hangup: CancellationToken) -> (Self, JoinHandle<()>) {
        let (queue, queued) = mpsc::unbounded_channel();
        (Self { queue, unwritten: Gauge::new(MAX_UNWRITTEN) }, tokio::spawn(write(output, queued, hangup)))
    }

    /// Sends the response to `id`, or a busy error if there is no memory to keep it in.
    pub fn respond(&self, id: &RequestId, response: String) -> io::Result<()> {
        match memory::CALLS.reserve(response.capacity()) {
            Ok(reservation) => self.enqueue(response, Some(reservation)),
            Err(_) => self.send(Refusal::busy(Some(id.clone())).0),
        }
    }

    /// Sends a message whose size no plugin decides.
    pub fn send(&self, message: String) -> io::Result<()> {
        self.enqueue(message, None)
    }

    fn enqueue(&self, line: String, reservation: Option<Reservation>) -> io::Result<()> {
        let counted = self.unwritten.add(line.capacity() + size_of::<Queued>());
        self.queue.send(Queued { line, _held: (counted, reservation) }).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }
}

/// Writes all the messages that are ready in one go.
async fn write(mut output: Output, mut queued: mpsc::UnboundedReceiver<Queued>, hangup: CancellationToken) {
    let _when_done = hangup.drop_guard();
    while let Some(mut first) = queued.recv().await {
        let lines = &mut first.line;
        lines.push('\n');
        while let Some(next) = (lines.len() < BUFFER).then(|| queued.try_recv().ok()).flatten() {
            lines.extend([&*next.line, "\n"]);
        }
        if output.write_all(lines.as_bytes()).await.and(output.flush().await).is_err() {
            return;
        }
    }
}

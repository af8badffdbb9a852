//! MCP over a child's stdin and stdout. All callers share one child.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, BufWriter};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::connection::{Changes, LISTEN_ID};
use super::message::{Incoming, Progress, Request, cancellation};
use super::process::Process;
use super::stderr::Stderr;
use super::{Environment, too_large};
use crate::backend::{RpcResponse, SendError};
use crate::config::Size;
use crate::error::Fault;

const BUFFER: usize = 64 << 10;
/// The most messages that wait to be written.
const QUEUE: usize = 256;
/// How much a server may print between two messages, such as a banner, before it counts as flooding.
const MAX_NOISE: usize = 1 << 20;
/// How many times `limits.reply` is skipped of one line before that counts as flooding too.
const MAX_OVERRUN: usize = 8;
/// How long the exit status, and the last output, are waited for once a server has begun to end.
const EXIT: Duration = Duration::from_secs(2);
const LAST_OUTPUT: Duration = Duration::from_millis(300);

pub struct Child {
    shared: Arc<Shared>,
    stop: DropGuard,
    /// Cancelled once the process group is gone.
    stopped: CancellationToken,
}

struct Shared {
    /// Each message, with its id if it is a request.
    outbox: mpsc::Sender<(Option<u64>, String)>,
    /// The requests that await a response, or else why the child has ended.
    pending: Mutex<Result<HashMap<u64, Pending>, String>>,
    stderr: Stderr,
    secrets: Vec<String>,
    changes: Arc<Changes>,
}

struct Pending {
    responder: oneshot::Sender<Result<RpcResponse, SendError>>,
    progress: Option<Progress>,
    is_effect: bool,
}

/// Tells the server when a caller gives up on a request.
struct CancelOnDrop<'a>(&'a Shared, u64);

impl Child {
    pub fn start(
        command: &[String],
        cwd: &Path,
        environment: &Environment,
        limit: Size,
        changes: Arc<Changes>,
    ) -> Result<Self, String> {
        let (process, stdin, stdout, stderr) = Process::start(command, cwd, environment)?;
        let ((outbox, outgoing), pending) = (mpsc::channel(QUEUE), Mutex::new(Ok(HashMap::new())));
        let secrets = environment.secrets();
        let shared = Arc::new(Shared { outbox, pending, stderr: Stderr::default(), secrets, changes });
        let (stop, stopped) = (CancellationToken::new(), CancellationToken::new());
        let (supervisor, stopping, when_stopped) = (Arc::clone(&shared), stop.clone(), stopped.clone().drop_guard());
        tokio::spawn(async move {
            supervisor.supervise(process, (stdin, stdout, stderr), outgoing, limit, stopping).await;
            drop(when_stopped);
        });
        Ok(Self { shared, stop: stop.drop_guard(), stopped })
    }

    /// Why it has ended, if it has.
    pub fn ended(&self) -> Option<String> {
        self.shared.pending.lock().as_ref().err().cloned()
    }

    pub fn secrets(&self) -> &[String] {
        &self.shared.secrets
    }

    pub fn stderr(&self) -> &Stderr {
        &self.shared.stderr
    }

    pub async fn exchange(&self, id: u64, text: String, request: &Request<'_>) -> Result<RpcResponse, SendError> {
        let (responder, response) = oneshot::channel();
        let pending = Pending { responder, progress: request.progress.clone(), is_effect: request.is_effect };
        self.shared.pending.lock().as_mut().map_err(|why| Fault::Unavailable(why.clone()))?.insert(id, pending);
        let _if_dropped = CancelOnDrop(&self.shared, id);
        // If this fails the child is ending, which answers every request that is pending.
        _ = self.shared.outbox.send((Some(id), text)).await;
        response.await.unwrap_or_else(|_| Err(SendError::Unanswered("was stopped".into())))
    }

    pub async fn notify(&self, text: String) {
        _ = self.shared.outbox.send((None, text)).await;
    }

    pub async fn stop(&self) {
        self.stop.token().cancel();
        self.stopped.cancelled().await;
    }
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if self.0.take(self.1).is_some() {
            _ = self.0.outbox.try_send((None, cancellation(self.1)));
        }
    }
}

impl Shared {
    async fn supervise(
        self: Arc<Self>,
        mut process: Process,
        (stdin, stdout, stderr): (ChildStdin, ChildStdout, ChildStderr),
        outgoing: mpsc::Receiver<(Option<u64>, String)>,
        limit: Size,
        stop: CancellationToken,
    ) {
        let (draining, writing) = (Arc::clone(&self), Arc::clone(&self));
        let mut draining = tokio::spawn(async move { draining.stderr.drain(stderr).await });
        let writing = tokio::spawn(async move { writing.write(stdin, outgoing).await });
        let mut reading = Box::pin(self.read(stdout, limit));
        let fault = tokio::select! {
            fault = &mut reading => fault,
            _ = process.exited() => timeout(LAST_OUTPUT, &mut reading).await.unwrap_or(None),
            () = stop.cancelled() => Some("was stopped"),
        };
        let why = match fault {
            Some(fault) => fault.into(),
            None => {
                let status = timeout(EXIT, process.exited()).await.ok().flatten();
                // This times out if a process that the server started still holds the pipe.
                _ = timeout(LAST_OUTPUT, &mut draining).await;
                status.map_or_else(|| "closed its stdout".into(), |status| format!("exited ({status})"))
            }
        };
        let pending = std::mem::replace(&mut *self.pending.lock(), Err(why.clone())).unwrap_or_default();
        pending.into_values().for_each(|it| _ = it.responder.send(Err(SendError::Unanswered(why.clone()))));
        // This closes its stdin, which asks it to exit.
        writing.abort();
        process.stop().await;
        draining.abort();
    }

    async fn write(
        &self,
        stdin: ChildStdin,
        mut outgoing: mpsc::Receiver<(Option<u64>, String)>,
    ) -> std::io::Result<()> {
        let mut stdin = BufWriter::with_capacity(BUFFER, stdin);
        while let Some((id, mut line)) = outgoing.recv().await {
            // What its caller has given up on must not be sent late.
            if id.is_none_or(|id| self.pending.lock().as_ref().is_ok_and(|pending| pending.contains_key(&id))) {
                line.push('\n');
                stdin.write_all(line.as_bytes()).await?;
            }
            if outgoing.is_empty() {
                stdin.flush().await?;
            }
        }
        Ok(())
    }

    /// Handles messages until stdout ends, or else says what the server did wrong.
    async fn read(&self, stdout: ChildStdout, limit: Size) -> Option<&'static str> {
        // A large reply then comes in few reads.
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(&stdout, 1 << 20);
        let (mut stdout, mut line) = (BufReader::with_capacity(4 * BUFFER, stdout), Vec::new());
        let (mut noise, mut overrun) = (0, 0);
        while noise <= MAX_NOISE && overrun <= MAX_OVERRUN {
            tokio::task::coop::consume_budget().await;
            line.clear();
            line.shrink_to(2 << 20);
            (&mut stdout).take(limit.0 as u64 + 1).read_until(b'\n', &mut line).await.ok().filter(|&read| read > 0)?;
            let is_cut = line.len() > limit.0 && !line.ends_with(b"\n");
            match (is_cut, overrun) {
                (true, 0) => self.fail_oversized(limit),
                (false, 0) => match Incoming::parse(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line)) {
                    Some(message) => {
                        self.handle(message);
                        noise = 0;
                    }
                    None => noise += line.len(),
                },
                _ => {}
            }
            overrun = if is_cut { overrun + 1 } else { 0 };
        }
        Some("floods its stdout with text that is not MCP; check that the command is an MCP server on stdio")
    }

    fn handle(&self, message: Incoming) {
        match message {
            Incoming::Response(id, response) => _ = self.take(id).map(|it| it.responder.send(Ok(response))),
            Incoming::Progress(id, params) => {
                let progress = self.pending.lock().as_ref().ok().and_then(|it| it.get(&id)?.progress.clone());
                progress.into_iter().for_each(|Progress(report)| report(params.clone()));
            }
            Incoming::ListChanged => self.changes.note(),
            Incoming::Request(response) => _ = self.outbox.try_send((None, response)),
            Incoming::Other => {}
        }
    }

    fn take(&self, id: u64) -> Option<Pending> {
        self.pending.lock().as_mut().ok()?.remove(&id)
    }

    /// A reply's id may come at its end, so the reads under way all fail. Effects do only if there is no read.
    fn fail_oversized(&self, limit: Size) {
        let Ok(pending) = &mut *self.pending.lock() else { return };
        let has_reads = pending.iter().any(|(&id, it)| !it.is_effect && id != LISTEN_ID);
        let failed = pending.extract_if(|&id, it| it.is_effect != has_reads && id != LISTEN_ID);
        failed.for_each(|(_, it)| _ = it.responder.send(Err(SendError::Unanswered(too_large(limit)))));
    }
}

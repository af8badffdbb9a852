//! What a guest prints or logs: bounded, redacted and escaped before it reaches the host's log.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use super::exposure::Exposure;
use crate::sandbox::contract::runtime::Level;
use crate::text::escape;

/// How much one call may log.
const BUDGET: usize = 16 << 10;
/// What a line costs beyond its text, so that empty lines are not free.
const LINE_COST: usize = 64;

#[derive(Clone)]
pub struct GuestLog {
    written: Arc<Mutex<Written>>,
    exposure: Exposure,
}

#[derive(Default)]
struct Written {
    spent: usize,
    printed: Vec<u8>,
}

impl Written {
    /// As much of `text` as the budget still covers.
    fn take_budget<'a>(&mut self, text: &'a [u8], overhead: usize) -> &'a [u8] {
        let left = BUDGET.saturating_sub(self.spent);
        self.spent = self.spent.saturating_add(text.len() + overhead);
        text.get(..left).unwrap_or(text)
    }
}

impl GuestLog {
    pub fn new(exposure: Exposure) -> Self {
        Self { written: Arc::default(), exposure }
    }

    pub fn line(&self, plugin: &str, level: Level, message: &str) {
        let message = String::from_utf8_lossy(self.written.lock().take_budget(message.as_bytes(), LINE_COST));
        let message = escape(&self.exposure.message(message.into_owned()));
        match level {
            _ if message.is_empty() => {}
            Level::Debug => tracing::debug!(plugin, "{message}"),
            Level::Info => tracing::info!(plugin, "{message}"),
            Level::Warn => tracing::warn!(plugin, "{message}"),
            Level::Error => tracing::error!(plugin, "{message}"),
        }
    }

    /// Logs what went to stdout and stderr, and returns it.
    pub fn flush(&self, plugin: &str) -> String {
        let printed = String::from_utf8_lossy(&std::mem::take(&mut self.written.lock().printed)).into_owned();
        let printed = self.exposure.message(printed);
        for line in printed.lines().filter(|line| !line.is_empty()).take(BUDGET / LINE_COST) {
            tracing::info!(plugin, "{}", escape(line));
        }
        printed
    }
}

impl IsTerminal for GuestLog {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for GuestLog {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 uses this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for GuestLog {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut written = self.written.lock();
        let kept = written.take_budget(&bytes, 0);
        written.printed.extend(kept);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(BUDGET)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for GuestLog {
    async fn ready(&mut self) {}
}

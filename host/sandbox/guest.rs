//! All that one instance of a plugin has, and the limits on it.

use std::sync::Arc;

use tokio::time::Instant;
use wasmtime::component::ResourceTable;
use wasmtime::{ResourceLimiter, bail};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::Execution;
use super::engine::{MEMORIES, TABLE_ELEMENTS, TABLES};
use super::log::GuestLog;
use crate::config::Limits;
use crate::target::{Secrets, Target};

/// The most handles that a guest can hold: a plan's effects, and some for WASI.
const MAX_HANDLES: usize = 4096;

pub struct Guest {
    pub target: Arc<Target>,
    pub secrets: Secrets,
    pub limits: Limits,
    pub deadline: Instant,
    pub log: GuestLog,
    pub handles: ResourceTable,
    /// Present only in `execute`.
    pub execution: Option<Execution>,
    memory: usize,
    /// Made at first use, which most calls never come to.
    wasi: Option<Box<WasiCtx>>,
}

impl Guest {
    pub fn new(target: Arc<Target>, secrets: Secrets, limits: Limits, deadline: Instant) -> Self {
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        let log = GuestLog::default();
        Self { target, secrets, limits, deadline, log, handles, execution: None, memory: 0, wasi: None }
    }
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let ctx = self.wasi.get_or_insert_with(|| {
            let mut wasi = WasiCtx::builder();
            wasi.stdout(self.log.clone()).stderr(self.log.clone()).max_random_size(1 << 20);
            Box::new(wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).build())
        });
        WasiCtxView { ctx, table: &mut self.handles }
    }
}

impl ResourceLimiter for Guest {
    fn memory_growing(&mut self, current: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        self.memory = self.memory.saturating_add(desired.saturating_sub(current));
        if self.memory > self.limits.memory.0 {
            bail!("passed its memory limit of {}", self.limits.memory);
        }
        Ok(true)
    }

    fn table_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(desired <= TABLE_ELEMENTS)
    }

    fn tables(&self) -> usize {
        TABLES as usize
    }

    fn memories(&self) -> usize {
        MEMORIES as usize
    }
}

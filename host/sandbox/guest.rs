//! The host's state for one running guest, and the limits on it.

use std::sync::Arc;

use tokio::time::Instant;
use wasmtime::ResourceLimiter;
use wasmtime::component::ResourceTable;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::Execution;
use super::engine::{MEMORIES, TABLE_ELEMENTS, TABLES};
use super::exposure::Exposure;
use super::log::GuestLog;
use crate::backend::{Allowance, Secrets, Target};
use crate::config::Limits;
use crate::error::Fault;
use crate::plan::Evidence;

/// The most handles that a guest can hold: a plan's effects, and some for WASI.
const MAX_HANDLES: usize = 4096;

pub struct Guest {
    pub target: Arc<Target>,
    pub secrets: Secrets,
    pub exposure: Exposure,
    pub limits: Limits,
    pub allowance: Allowance,
    /// Until this is set, a memory that grows from nothing is being created.
    pub instantiated: bool,
    pub deadline: Instant,
    pub log: GuestLog,
    pub handles: ResourceTable,
    /// Present only in `execute`.
    pub execution: Option<Execution>,
    /// The most that the guest has learnt about an MCP server.
    pub evidence: Evidence,
    memory: usize,
    /// Created at first use, since most calls never use WASI.
    wasi: Option<Box<WasiCtx>>,
}

impl Guest {
    pub fn new(target: Arc<Target>, secrets: Secrets, limits: Limits, allowance: Allowance, deadline: Instant) -> Self {
        let mut handles = ResourceTable::new();
        handles.set_max_capacity(MAX_HANDLES);
        let exposure = Exposure::default();
        let log = GuestLog::new(exposure.clone());
        Self {
            target,
            secrets,
            exposure,
            limits,
            allowance,
            instantiated: false,
            deadline,
            log,
            handles,
            execution: None,
            evidence: Evidence::Arguments,
            memory: 0,
            wasi: None,
        }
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
        let growth = desired.saturating_sub(current);
        self.memory = self.memory.saturating_add(growth);
        if self.memory > self.limits.memory.0 {
            return Err(Fault::Broke(format!("passed its memory limit of {}", self.limits.memory)).into());
        }
        // A memory's initial pages are shared with the component's other instances until they are written.
        if current > 0 || self.instantiated {
            self.allowance.grow(growth)?;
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

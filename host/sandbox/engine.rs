//! What all plugins of a process share: one engine, its pool of instances, and its clock.

use std::sync::OnceLock;
use std::thread::Thread;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};
use wasmtime::component::{HasSelf, Linker};
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use super::guest::Guest;
use crate::sandbox::contract::Plugin;

/// How many calls, of all plugins together, can be in the sandbox at once.
const SLOTS: u32 = 512;
/// The same limit without the pool, when each call must reserve its own address space.
const UNPOOLED_SLOTS: u32 = 64;
/// The most linear memories in a component.
pub const MEMORIES: u32 = 2;
/// The most tables in a component.
pub const TABLES: u32 = 8;
/// The most entries in a table. Python and JavaScript interpreters have tens of thousands.
pub const TABLE_ELEMENTS: usize = 100_000;
/// How long a guest computes before it must yield.
const TICK: Duration = Duration::from_millis(5);
/// After this many ticks with no call, the ticking thread sleeps.
const IDLE_TICKS: usize = 100;

pub struct Runtime {
    pub engine: Engine,
    pub linker: Linker<Guest>,
    slots: Semaphore,
    ticker: Thread,
}

impl Runtime {
    /// Starts at first use, so a process that only lists tools never pays for it.
    pub fn shared() -> Result<&'static Self, String> {
        static SHARED: OnceLock<Result<Runtime, String>> = OnceLock::new();
        let started = SHARED.get_or_init(|| Self::start().map_err(|error| format!("{error:#}")));
        started.as_ref().map_err(|error| format!("the sandbox cannot start: {error}"))
    }

    fn start() -> wasmtime::Result<Self> {
        let (engine, slots) = match Engine::new(common().allocation_strategy(pool())) {
            Ok(engine) => (engine, SLOTS),
            Err(error) => {
                tracing::info!("address space is capped, so instances are not pooled: {error}");
                let mut small = common();
                small.memory_reservation(0).memory_reservation_for_growth(16 << 20).memory_guard_size(64 << 10);
                (Engine::new(&small)?, UNPOOLED_SLOTS)
            }
        };
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        Plugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
        let ticker = std::thread::Builder::new().name("ticker".into()).spawn(move || tick(slots))?.thread().clone();
        Ok(Self { engine, linker, slots: Semaphore::new(slots as usize), ticker })
    }

    /// Waits for room in the pool, which would otherwise fail when full.
    pub async fn slot(&self) -> SemaphorePermit<'_> {
        let slot = self.slots.acquire().await.expect("the semaphore is never closed");
        self.ticker.unpark();
        slot
    }
}

fn common() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).concurrency_support(false).native_unwind_info(false);
    config
}

fn pool() -> PoolingAllocationConfig {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(SLOTS)
        .total_stacks(SLOTS)
        .total_core_instances(SLOTS * 128)
        .total_memories(SLOTS * MEMORIES)
        .total_tables(SLOTS * TABLES)
        .max_memories_per_component(MEMORIES)
        .max_tables_per_component(TABLES)
        .max_tables_per_module(TABLES)
        .table_elements(TABLE_ELEMENTS)
        .max_core_instance_size(8 << 20)
        .max_component_instance_size(32 << 20)
        .max_unused_warm_slots(16);
    // Resetting in place beats page faults only when the kernel can say which pages were touched.
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.pagemap_scan(Enabled::Yes).linear_memory_keep_resident(2 << 20).table_keep_resident(64 << 10);
    }
    pool
}

fn tick(slots: u32) {
    let Ok(runtime) = Runtime::shared() else { return };
    loop {
        let mut idle = 0;
        while idle < IDLE_TICKS {
            std::thread::sleep(TICK);
            runtime.engine.increment_epoch();
            idle = if runtime.slots.available_permits() == slots as usize { idle + 1 } else { 0 };
        }
        std::thread::park();
    }
}

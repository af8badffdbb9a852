//! Ending a call that exceeds its time or CPU limit, and explaining why a call ended.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;
use wasmtime::{Engine, Store, Trap, UpdateDeadline, WasmBacktrace};

use super::guest::Guest;
use crate::config::Limits;
use crate::error::Fault;
use crate::text::{escape, truncate};

/// Guests that use up a tick queue here, so that however many there are, other work runs after each.
static TURN: Mutex<()> = Mutex::const_new(());

pub fn store(engine: &Engine, guest: Guest) -> Store<Guest> {
    let output = guest.limits.output.0;
    let mut store = Store::new(engine, guest);
    store.limiter(|guest| guest);
    store.set_hostcall_fuel(output);
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|_| {
        let give_way = async {
            let _turn = TURN.lock().await;
            tokio::task::yield_now().await;
        };
        Ok(UpdateDeadline::YieldCustom(1, Box::pin(give_way)))
    });
    store
}

/// Runs `call` until the deadline, or until it has computed for `cpu`.
pub async fn within<T>(
    deadline: Instant,
    cpu: Duration,
    call: impl Future<Output = wasmtime::Result<T>>,
) -> wasmtime::Result<T> {
    let (began, mut computed, mut call) = (Instant::now(), Duration::ZERO, pin!(call));
    let metered = poll_fn(|context| {
        let resumed = Instant::now();
        let progress = call.as_mut().poll(context);
        computed += resumed.elapsed();
        if progress.is_pending() && computed > cpu {
            return Poll::Ready(Err(Fault::Broke(format!("passed its cpu limit of {cpu:?}")).into()));
        }
        progress
    });
    let late = |_| Err(Fault::Broke(format!("passed its time limit of {:.1?}", deadline - began)).into());
    tokio::time::timeout_at(deadline, metered).await.unwrap_or_else(late)
}

/// Describes a trap for the caller, and logs its backtrace for the plugin's author.
pub fn explain(error: &wasmtime::Error, printed: &str, plugin: &str, limits: Limits) -> Fault {
    let cause = error.root_cause().to_string();
    let what = match (error.downcast_ref::<Fault>(), error.downcast_ref::<Trap>()) {
        (Some(Fault::Broke(what)), _) => what.clone(),
        // The host ended the call for a reason that is not the plugin's fault.
        (Some(fault), _) => return fault.clone(),
        (_, Some(Trap::StackOverflow)) => "overflowed its stack".into(),
        // A guest's runtime prints its panic or exception just before it traps.
        (_, Some(_)) if !printed.trim().is_empty() => format!("crashed: {}", last_lines(printed)),
        (_, Some(trap)) => format!("crashed: {trap}"),
        // Wasmtime does not export this error's type. The match chooses only the wording.
        _ if cause.contains("fuel allocated for hostcalls") => format!("passed its output limit of {}", limits.output),
        _ => format!("broke the contract: {cause}"),
    };
    let what = truncate(what, 1024);
    tracing::error!(plugin, "the plugin {}", escape(&what));
    let frames = error.downcast_ref::<WasmBacktrace>().map(ToString::to_string).unwrap_or_default();
    frames.lines().skip(1).for_each(|frame| tracing::error!(plugin, "{}", escape(&truncate(frame.trim().into(), 256))));
    Fault::Broke(what)
}

fn last_lines(printed: &str) -> String {
    let lines: Vec<_> =
        printed.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with("note:")).collect();
    lines[lines.len().saturating_sub(5)..].join(" ")
}

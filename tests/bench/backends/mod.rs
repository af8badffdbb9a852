//! The plugins for real systems, against simulators that hold few and many items.

mod kubernetes;
mod opnsense;
mod truenas;

use std::any::Any;
use std::time::Instant;

use serde_json::Value;

use crate::report::Figure;
use crate::support::{Door, Home};
use crate::work::{Size, p50};

/// A home aimed at a backend, with a call that lists its items and one that plans a write to one of them.
pub struct Scenario {
    pub home: Home,
    pub list: (&'static str, Value),
    pub plan: (&'static str, Value),
    pub backend: Box<dyn Any>,
}

/// One round. The times include the simulator's own.
pub fn measure(size: Size) -> Vec<Figure> {
    let backends: [(_, fn(usize) -> Scenario); 3] =
        [("snapshots", truenas::scenario), ("rules", opnsense::scenario), ("workloads", kubernetes::scenario)];
    let mut figures = Vec::new();
    for (items, scenario) in backends {
        for count in [100, size.many / 10] {
            let Scenario { home, list, plan, backend: _backend } = scenario(count);
            let client = home.client();
            for ((tool, arguments), status) in [(list, "ok"), (plan, "planned")] {
                let seconds = p50(size.cycles, || {
                    let began = Instant::now();
                    client.call(tool, arguments.clone()).is(status);
                    began.elapsed().as_secs_f64()
                });
                figures.push((format!("`{tool}`, {count} {items} (ms)"), seconds * 1e3));
            }
            figures.push((
                format!("Peak memory, {count} {items} (MiB)"),
                crate::connection::memory_mib(client.pid(), "VmHWM"),
            ));
        }
    }
    figures
}

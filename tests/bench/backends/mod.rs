//! The plugins for real systems, against simulators that hold few and many items.

mod kubernetes;
mod opnsense;
mod truenas;

use std::any::Any;

use serde_json::Value;

use crate::Options;
use crate::report::{Report, memory_mib, timed};
use crate::support::{EntryPoint, Home};

/// A home whose target is a simulated backend, with one call that lists its items and one that plans a write.
pub struct Scenario {
    pub home: Home,
    pub list: (&'static str, Value),
    pub plan: (&'static str, Value),
    pub backend: Box<dyn Any>,
}

/// The times include the simulator's own.
pub fn measure(options: &Options) -> Report {
    let backends = |count| {
        (
            format!("{count} items"),
            [truenas::scenario, opnsense::scenario, kubernetes::scenario].map(|make| make(count)),
        )
    };
    Report::of(options, &[backends(options.size(10_000, 150)), backends(100)], |scenarios| {
        let mut figures = Vec::new();
        for Scenario { home, list, plan, backend: _held } in scenarios {
            let client = home.client();
            for ((tool, arguments), status) in [(list, "ok"), (plan, "planned")] {
                figures.push(timed(format!("`{tool}`"), options.size(11, 1), || {
                    client.call(tool, arguments.clone()).is(status)
                }));
            }
            figures.push((format!("Peak memory after `{}` (MiB)", plan.0), memory_mib(client.pid(), "VmHWM").unwrap()));
        }
        figures
    })
}

//! The OPNsense plugin, against the simulator.

mod faults;
mod lockout;
mod reads;
mod writes;

use parking_lot::MutexGuard;
use serde_json::{Value, json};

use crate::simulators::opnsense::{Firewall, Release, Simulator};
use crate::support::{Answer, Client, EntryPoint, Home, Plan};

const RELEASES: [Release; 3] = [Release::V25_7, Release::V26_1, Release::V26_7];

/// A firewall, and an agent connected to a Pawl that manages it.
struct Setup {
    client: Client,
    home: Home,
    simulator: Simulator,
}

impl Setup {
    fn new() -> Self {
        Self::with(Release::V26_7, "")
    }

    fn with(release: Release, keys: &str) -> Self {
        let simulator = Simulator::start(release);
        let home = simulator.home(keys);
        Self { client: home.client(), home, simulator }
    }

    fn firewall(&self) -> MutexGuard<'_, Firewall> {
        self.simulator.firewall()
    }

    /// Saves an alias and loads it.
    fn alias(&self, name: &str, kind: &str, entries: &[&str]) {
        self.firewall().add_alias(name, kind, entries);
        self.firewall().load_aliases();
    }

    /// Returns the writes that the firewall has received, and forgets them.
    fn writes(&self) -> Vec<String> {
        std::mem::take(&mut self.firewall().writes)
    }

    #[track_caller]
    fn approved(&self, tool: &str, arguments: Value) -> Plan {
        let plan = self.home.approved(self, tool, arguments);
        assert_eq!(self.writes(), [""; 0], "written before the execution");
        plan
    }

    #[track_caller]
    fn run(&self, tool: &str, arguments: Value) -> Answer {
        self.redeem(&self.approved(tool, arguments))
    }
}

impl EntryPoint for Setup {
    fn call(&self, tool: &str, arguments: Value) -> Answer {
        self.client.call(tool, arguments)
    }
}

fn toggle(uuid: &str, enabled: bool) -> Value {
    json!({"uuid": uuid, "enabled": enabled})
}

fn entry(alias: &str, address: &str) -> Value {
    json!({"alias": alias, "address": address})
}

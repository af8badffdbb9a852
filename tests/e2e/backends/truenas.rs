//! The truenas plugin, and through it the host's side of JSON-RPC, against the simulator.

mod connections;
mod reads;
mod services;
mod snapshots;
mod storage;
mod vendor;

use serde_json::{Value, json};

use crate::simulators::truenas::{Call, READER, TrueNas, Version, WRITER};
use crate::support::{Answer, Client, EntryPoint, Home, Plan};

const DELETE: &str = "truenas_snapshot_delete";
const MONDAY: &str = "tank/data@monday";

fn monday() -> Value {
    json!({"id": MONDAY})
}

/// A simulator that holds [`MONDAY`], and a Pawl server whose target it is.
struct Setup {
    client: Client,
    home: Home,
    nas: TrueNas,
}

impl Setup {
    /// With a key for reads and another for writes, each with the least roles that the docs give.
    fn new(version: Version) -> Self {
        Self::with(version, &[READER, WRITER], "")
    }

    fn with(version: Version, credentials: &[&str], keys: &str) -> Self {
        let nas = TrueNas::start(version, None);
        nas.state().add_snapshot(MONDAY);
        let home = nas.home(credentials, keys);
        Self { client: home.client(), home, nas }
    }

    #[track_caller]
    fn call(&self, tool: &str, arguments: Value) -> Answer {
        self.client.call(tool, arguments)
    }

    /// Takes a write as far as `approved`, by which time nothing may have been written.
    #[track_caller]
    fn approved(&self, tool: &str, arguments: Value) -> Plan {
        let earlier = self.nas.writes().len();
        let plan = self.home.approved(&self.client, tool, arguments);
        assert_eq!(self.nas.writes().len(), earlier);
        plan
    }

    /// Redeems a plan, and checks that the backend got its one effect, once, and no other write.
    #[track_caller]
    fn send(&self, plan: &Plan) -> Answer {
        let earlier = self.nas.writes().len();
        let answer = self.client.redeem(plan);
        let [Call { method, params, .. }] = &self.nas.writes()[earlier..] else {
            panic!("{:?} for {:#}", self.nas.writes(), *answer)
        };
        let [effect] = &plan.preview["effects"].as_array().unwrap()[..] else { panic!("{:#}", plan.preview) };
        assert_eq!((&effect["method"], &effect["params"]), (&json!(method), params), "{effect}");
        answer
    }

    #[track_caller]
    fn run(&self, tool: &str, arguments: Value) -> Answer {
        self.send(&self.approved(tool, arguments))
    }

    /// Checks that a plan goes stale, unsent, when `change` comes after its approval.
    #[track_caller]
    fn stale_after(&self, tool: &str, arguments: Value, change: impl FnOnce(&TrueNas)) {
        let (plan, earlier) = (self.approved(tool, arguments), self.nas.writes().len());
        change(&self.nas);
        self.client.redeem(&plan).is("stale");
        assert_eq!(self.nas.writes().len(), earlier);
    }

    fn has(&self, snapshot: &str) -> bool {
        self.nas.state().snapshots.contains_key(snapshot)
    }
}

//! What the system holds.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// The second at which the simulated clock starts.
pub const EPOCH: u64 = 1_760_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Version {
    V25_04,
    V25_10,
    V26,
}

impl Version {
    pub const ALL: [Self; 3] = [Self::V25_04, Self::V25_10, Self::V26];

    pub fn number(self) -> &'static str {
        match self {
            Self::V25_04 => "25.04.2.6",
            Self::V25_10 => "25.10.6",
            Self::V26 => "26.0.0-BETA.1",
        }
    }

    /// The newest version of the API that it serves.
    pub fn api(self) -> &'static str {
        match self {
            Self::V25_04 => "v25.04.2",
            Self::V25_10 => "v25.10.5",
            Self::V26 => "v26.0.0",
        }
    }

    /// The namespace of its snapshot methods.
    pub fn snapshots(self) -> &'static str {
        if self == Self::V25_04 { "zfs.snapshot" } else { "pool.snapshot" }
    }
}

pub struct Snapshot {
    /// The tick at which it was made, from which its guid and time follow.
    pub created_at: u64,
    pub used: u64,
    pub holds: Vec<&'static str>,
}

pub struct Dataset {
    pub created_at: u64,
    pub kind: &'static str,
    pub used: u64,
    pub origin: Option<String>,
}

pub struct Nas {
    pub version: Version,
    pub snapshots: BTreeMap<String, Snapshot>,
    pub datasets: BTreeMap<String, Dataset>,
    /// The row of the one pool.
    pub pool: Value,
    /// Rows, by name.
    pub services: BTreeMap<&'static str, Value>,
    /// A service that does not come back from a restart.
    pub broken_service: Option<&'static str>,
    pub alerts: Vec<Value>,
    /// Each with the user who started it.
    pub(super) jobs: Vec<(&'static str, Value)>,
    pub(super) logins: usize,
    clock: u64,
}

impl Nas {
    pub(super) fn new(version: Version) -> Self {
        let service = |id: u32, name: &'static str, state: &str, pids: &[u32]| {
            (name, json!({"id": id, "service": name, "enable": true, "state": state, "pids": pids}))
        };
        let alert = |uuid: &str, level: &str, dismissed: bool| {
            json!({
                "uuid": uuid, "level": level, "klass": "VolumeStatus", "formatted": "Pool tank needs attention",
                "datetime": {"$date": EPOCH * 1000}, "dismissed": dismissed,
            })
        };
        let mut nas = Self {
            version,
            snapshots: BTreeMap::new(),
            datasets: BTreeMap::new(),
            pool: json!({
                "id": 1, "name": "tank", "guid": "9126483957261530011", "status": "ONLINE", "healthy": true,
                "size": 4_u64 << 40, "allocated": 1_u64 << 40, "free": 3_u64 << 40, "topology": {}, "scan": null,
            }),
            services: BTreeMap::from([
                service(4, "cifs", "RUNNING", &[904]),
                service(6, "ftp", "STOPPED", &[]),
                service(9, "nfs", "RUNNING", &[]),
                service(11, "ssh", "RUNNING", &[911]),
            ]),
            broken_service: None,
            alerts: vec![alert("a", "INFO", false), alert("b", "CRITICAL", false), alert("c", "WARNING", true)],
            jobs: Vec::new(),
            logins: 0,
            clock: 0,
        };
        nas.add_dataset("tank");
        nas.add_dataset("tank/data");
        nas
    }

    pub(super) fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    /// Makes a snapshot, in place of any of that name.
    pub fn add_snapshot(&mut self, id: &str) -> &mut Snapshot {
        let snapshot = Snapshot { created_at: self.tick(), used: 3 << 20, holds: Vec::new() };
        self.snapshots.entry(id.into()).insert_entry(snapshot).into_mut()
    }

    /// Makes a filesystem, in place of any of that name.
    pub fn add_dataset(&mut self, name: &str) -> &mut Dataset {
        let dataset = Dataset { created_at: self.tick(), kind: "FILESYSTEM", used: 1 << 30, origin: None };
        self.datasets.entry(name.into()).insert_entry(dataset).into_mut()
    }

    /// Starts a `SCRUB` or a `RESILVER`.
    pub fn start_scan(&mut self, function: &str) {
        self.pool["scan"] = json!({
            "function": function, "state": "SCANNING", "start_time": {"$date": (EPOCH + self.tick()) * 1000},
            "pause": null, "percentage": 0.0, "errors": 0,
        });
    }
}

//! A TrueNAS system with many snapshots.

use serde_json::json;

use crate::simulators::truenas::{READER, TrueNas, Version, WRITER};

pub fn scenario(count: usize) -> super::Scenario {
    let nas = TrueNas::start(Version::V25_10, None);
    for number in 0..count {
        nas.state().add_snapshot(&format!("tank/data@auto-{number}"));
    }
    super::Scenario {
        home: nas.home(&[READER, WRITER], ""),
        list: ("truenas_snapshots", json!({})),
        plan: ("truenas_snapshot_delete", json!({"id": format!("tank/data@auto-{}", count / 2)})),
        backend: Box::new(nas),
    }
}

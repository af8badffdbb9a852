//! Rules on an OPNsense firewall.

use serde_json::json;

use crate::simulators::opnsense::{Release, Simulator};

pub fn scenario(count: usize) -> super::Scenario {
    let simulator = Simulator::start(Release::V26_7);
    let mut uuid = String::new();
    for index in 0..count {
        let source = format!("10.{}.{}.0/24", index / 256, index % 256);
        uuid = simulator.firewall().add_rule(json!({"source_net": source, "description": format!("Site {index}")}));
    }
    super::Scenario {
        home: simulator.home(""),
        list: ("fw_rules", json!({})),
        plan: ("fw_toggle_rule", json!({"uuid": uuid, "enabled": false})),
        backend: Box::new(simulator),
    }
}

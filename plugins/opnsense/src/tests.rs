//! The tools, run natively against scripted replies.

use pawl_sdk::prelude::*;
use pawl_sdk::testing::{Kit, Verdict};

use crate::PawlPlugin;

const TIME: &str = "GET /api/diagnostics/system/system_time";
const FIRMWARE: &str = "GET /api/core/firmware/running";
const REBOOT: &str = "POST /api/core/system/reboot";

fn times(booted: &str, uptime: &str) -> Value {
    json!({"boottime": booted, "uptime": uptime, "config": "Sunday", "loadavg": "0.1"})
}

fn firewall() -> Kit<PawlPlugin> {
    Kit::of(PawlPlugin)
        .http(FIRMWARE, 200, json!({"status": "ready"}))
        .http(TIME, 200, times("Monday", "2 days, 03:04:05"))
        .http("GET /api/diagnostics/system/system_information", 200, json!({"name": "edge", "versions": []}))
        .http("GET /api/diagnostics/firewall/pf_states", 200, json!({"current": "12"}))
        .http(REBOOT, 200, json!({"status": "ok"}))
}

#[test]
fn a_reboot_is_confirmed_by_a_new_boot_time_even_if_its_reply_is_lost() {
    for kit in [firewall(), firewall().lose(REBOOT)] {
        let kit = kit.after_effect().http(TIME, 200, times("Wednesday", "00:00:30"));
        let plan = kit.plan("reboot", json!({})).unwrap();
        assert_eq!(plan.effects, [format!("{REBOOT} {{}}")]);
        assert_eq!(kit.execute(&plan).unwrap().output["booted"], "Wednesday");
        assert_eq!(kit.fired(), plan.effects);
    }
}

#[test]
fn a_reboot_is_refused_during_a_firmware_update() {
    let verdict = firewall().http(FIRMWARE, 200, json!({"status": "busy"})).preview("reboot", json!({})).unwrap();
    assert!(matches!(verdict, Verdict::Refused(why) if why.contains("firmware update")));
}

#[test]
fn removing_a_network_from_a_host_alias_is_irreversible() {
    let rows = |row| json!({"rows": [row], "total": 1});
    let net = "198.51.100.0/24";
    for (kind, reversible) in [("host", false), ("network", true)] {
        let alias =
            json!({"uuid": "u1", "name": "guests", "type": kind, "enabled": "1", "content": net, "description": ""});
        let kit = Kit::of(PawlPlugin)
            .addresses("192.0.2.2", "192.0.2.1", 443)
            .http(&format!("POST {}", crate::alias::SEARCH), 200, rows(alias))
            .http(&format!("POST {}/guests", crate::alias::TABLE), 200, rows(json!({"ip": net})));
        let plan = kit.plan("remove_alias_entry", json!({"alias": "guests", "address": net})).unwrap();
        assert_eq!(plan.reversible, reversible);
    }
}

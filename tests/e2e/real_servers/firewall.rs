//! firewall-aiops, judged by mocks of the OPNsense and pfSense routes that it calls.

use serde_json::{Value, json};

use super::appliance::{Appliance, Fault};
use super::guarded::{Guarded, Scratch, denying};
use crate::support::mock::Request;
use crate::support::{EntryPoint, assert_mentions};

fn opnsense(request: &Request, state: &mut Value, tick: u64) -> Option<Value> {
    let rule = json!({
        "uuid": "0",
        "enabled": if state["enabled"] == true { "1" } else { "0" },
        "action": "pass",
        "destination_port": state["port"],
        "evaluations": tick,
    });
    let route = request.path().strip_prefix("/api/")?;
    match (&*request.method, route) {
        ("GET", "diagnostics/system/systemInformation") => return Some(json!({"name": "edge", "uptime": tick})),
        ("GET", "firewall/filter/searchRule") => return Some(json!({"rows": [rule]})),
        ("GET", "firewall/filter/getRule/0") => return Some(json!({"rule": rule})),
        ("GET", "firewall/alias_util/list/blocked") => {
            let rows: Value = state["blocked"].as_array()?.iter().map(|ip| json!({"ip": ip})).collect();
            return Some(json!({"rows": rows}));
        }
        ("GET", "firewall/alias_util/list/admins") => return Some(json!({"rows": []})),
        ("POST", "firewall/filter/toggleRule/0/0" | "firewall/filter/toggleRule/0/1") => {
            state["enabled"] = route.ends_with('1').into();
        }
        ("POST", "firewall/alias_util/add/blocked") => {
            state["blocked"].as_array_mut()?.push(request.json()["address"].take())
        }
        ("POST", "firewall/alias_util/delete/blocked") => {
            state["blocked"].as_array_mut()?.retain(|ip| *ip != request.json()["address"]);
        }
        // The tests compare these with the routes that they expect.
        ("POST", _) => {}
        _ => return None,
    }
    Some(json!({"status": "done"}))
}

fn pfsense(request: &Request, state: &mut Value, tick: u64) -> Option<Value> {
    let rule =
        json!({"id": 0, "disabled": state["enabled"] == false, "type": "pass", "destination_port": state["port"]});
    let data = match (&*request.method, request.target.strip_prefix("/api/v2/")?) {
        ("GET", "status/system") => json!({"uptime": tick, "cpu_usage": tick, "mem_usage": tick}),
        ("GET", "firewall/rules") => json!([rule]),
        ("GET", "firewall/rule?id=0") => rule,
        ("GET", "firewall/aliases?name=blocked") => json!([{"id": 0, "name": "blocked", "address": state["blocked"]}]),
        ("GET", "firewall/apply") => json!({"applied": false, "pending_subsystems": ["filter"]}),
        ("GET", "status/services?name=unbound") => json!([{"id": 3, "name": "unbound"}]),
        ("PATCH", "firewall/rule") => {
            state["enabled"] = (request.json()["disabled"] == false).into();
            json!({})
        }
        ("PATCH", "firewall/alias") => {
            state["blocked"] = request.json()["address"].take();
            json!({})
        }
        ("POST" | "DELETE", _) => json!({}),
        _ => return None,
    };
    Some(json!({"data": data}))
}

/// The firewalls `opn`, which is the default, and `pf`.
fn start() -> (Guarded, Appliance, Appliance) {
    let state = json!({"enabled": true, "port": "22", "blocked": ["192.0.2.1"]});
    let (opn, pf) = (Appliance::start(state.clone(), opnsense), Appliance::start(state, pfsense));
    let targets = opn.target("opn", "platform: opnsense, username: key") + &pf.target("pf", "platform: pfsense");
    let scratch = Scratch::new();
    scratch.write(".firewall-aiops/config.yaml", format!("targets:\n{targets}"));
    let keys = ["--env", "FIREWALL_OPN_SECRET=opn-7f3a9c51e2", "--env", "FIREWALL_PF_SECRET=pf-2b8e6d40a7"];
    (Guarded::start("fw", scratch, &keys, &["firewall-aiops-mcp"], &denying("alias/admins")), opn, pf)
}

fn on(target: &str, mut arguments: Value) -> Value {
    arguments["target"] = target.into();
    arguments
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn a_firewall_reboots_only_when_approved() {
    let (fw, opn, pf) = start();
    let plan = fw.assert_gated("fw_reboot", json!({}), || opn.writes());
    assert_eq!(plan.preview["summary"], "Reboot the default firewall");
    assert_eq!(plan.preview["changes"][0]["before"]["hostname"], "edge");
    fw.assert_gated("fw_reboot", json!({"target": "pf"}), || pf.writes());
    assert_eq!(opn.writes(), ["POST /api/core/system/reboot"]);
    assert_eq!(pf.writes(), ["POST /api/v2/diagnostics/reboot"]);

    fw.unplanned("fw_reboot", json!({"target": "missing"}), "failed");
    pf.misbehave(Fault::LosesReplies);
    let plan = fw.approved("fw_reboot", json!({"target": "pf"}));
    fw.redeem(&plan).is("unknown");
    fw.confirm(&plan).is("unknown");
    assert_eq!(pf.writes().len(), 2);
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn every_write_is_previewed_and_sends_one_request() {
    let (fw, opn, pf) = start();
    let aliases_and_rules = [
        "add_alias_entry",
        "apply_changes",
        "reboot",
        "reconfigure",
        "remove_alias_entry",
        "toggle_rule",
        "undo_apply",
    ];
    fw.assert_writes("firewall-aiops", &aliases_and_rules, &["kill_states", "restart_service"]);
    for (tool, arguments, on_opnsense, on_pfsense) in [
        ("fw_apply_changes", json!({}), "firewall/filter/apply", "POST /api/v2/firewall/apply"),
        ("fw_reconfigure", json!({}), "firewall/filter/savepoint", "POST /api/v2/firewall/apply"),
        ("fw_kill_states", json!({}), "diagnostics/firewall/killStates", "DELETE /api/v2/firewall/states?id__gte=0"),
        (
            "fw_restart_service",
            json!({"service": "unbound"}),
            "core/service/restart/unbound",
            "POST /api/v2/status/service",
        ),
    ] {
        for (name, firewall, sent) in [("opn", &opn, &*format!("POST /api/{on_opnsense}")), ("pf", &pf, on_pfsense)] {
            let earlier = firewall.writes().len();
            fw.execute(tool, on(name, arguments.clone()));
            assert_eq!(firewall.writes()[earlier..], [sent]);
        }
    }
    fw.unplanned("fw_restart_service", json!({"service": "nginx"}), "refused").says("management API");

    let plan = fw.approved("fw_apply_changes", json!({}));
    opn.set("/port", "23".into());
    fw.confirm(&plan).is("stale");
    assert_eq!(opn.writes().len(), 4);

    fw.execute("fw_add_alias_entry", json!({"name": "blocked", "entry": "192.0.2.2"}));
    let plan = fw.execute("fw_undo_apply", json!({"undo_id": fw.read_json("fw_undo_list")["undos"][0]["undoId"]}));
    assert_mentions(&plan.preview["notes"].to_string(), &["remove_alias_entry", "192.0.2.2"]);
    assert_eq!((opn.get("blocked"), opn.writes().len()), (json!(["192.0.2.1"]), 6));
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn rules_and_aliases_are_read_back_and_can_be_undone() {
    let (fw, opn, pf) = start();
    let entry = |entry: &str| json!({"name": "blocked", "entry": entry});
    for (name, firewall) in [("opn", &opn), ("pf", &pf)] {
        for (tool, arguments, key, after) in [
            ("fw_toggle_rule", json!({"uuid": "0", "enable": false}), "enabled", json!(false)),
            ("fw_add_alias_entry", entry("192.0.2.2"), "blocked", json!(["192.0.2.1", "192.0.2.2"])),
            ("fw_remove_alias_entry", entry("192.0.2.1"), "blocked", json!([])),
        ] {
            let (before, earlier) = (firewall.get(key), firewall.writes().len());
            let plan = fw.execute(tool, on(name, arguments));
            assert_eq!(firewall.get(key), after);
            fw.undo(&plan);
            assert_eq!((firewall.get(key), firewall.writes().len()), (before, earlier + 2));
        }
    }
}

#[test]
#[ignore = "needs scripts/test-full servers"]
fn only_a_listing_that_worked_shows_that_there_is_nothing_to_do() {
    let (fw, opn, _pf) = start();
    let entry = |entry: &str| json!({"name": "blocked", "entry": entry});
    fw.unplanned("fw_toggle_rule", json!({"uuid": "0", "enable": true}), "noop");
    fw.unplanned("fw_toggle_rule", json!({"uuid": "7", "enable": true}), "refused");
    fw.unplanned("fw_add_alias_entry", entry("192.0.2.1"), "noop");
    fw.unplanned("fw_remove_alias_entry", entry("192.0.2.9"), "noop");
    for fault in [Fault::Reads(503, ""), Fault::Reads(404, ""), Fault::Reads(200, "<html>Sign in</html>")] {
        opn.misbehave(fault);
        fw.unplanned("fw_remove_alias_entry", entry("192.0.2.1"), "failed");
    }

    opn.misbehave(Fault::Writes(200, r#"{"status": "failed"}"#));
    fw.redeem(&fw.approved("fw_remove_alias_entry", entry("192.0.2.1"))).is("failed").says("not as it was planned");

    fw.unplanned("fw_add_alias_entry", json!({"name": "admins", "entry": "192.0.2.9"}), "refused").says("protected");
    fw.unplanned("fw_add_alias_entry", json!({"name": "ad\u{200b}mins", "entry": "192.0.2.9"}), "invalid");
    fw.unplanned("fw_kill_states", json!({"filter_ip": "\u{200b}"}), "invalid");
    assert_eq!(opn.writes().len(), 1);
}

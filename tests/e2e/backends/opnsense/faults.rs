//! A firewall that reports false success, drops replies or cannot be reached, and invalid arguments.

use super::*;
use crate::simulators::opnsense::{Fault, READER};

/// Runs each kind of write under `fault`, and checks its status and that it was sent once.
fn each_write_ends(fault: Fault, statuses: [&str; 7]) {
    let setup = Setup::with(Release::V26_7, "settings = { reboot_seconds = 2 }");
    let uuid = setup.firewall().add_rule(json!({"interface": "wan"}));
    setup.alias("web", "host", &[]);
    setup.firewall().add_alias("db", "host", &["10.0.0.3"]);
    setup.firewall().add_state("10.0.0.1", "192.0.2.1", 443);
    setup.firewall().fault = Some(fault);
    let calls = [
        ("fw_apply_changes", json!({})),
        ("fw_reconfigure", json!({})),
        ("fw_toggle_rule", toggle(&uuid, false)),
        ("fw_add_alias_entry", entry("web", "10.0.0.1")),
        ("fw_kill_states", json!({"address": "10.0.0.1"})),
        ("fw_restart_service", json!({"service": "unbound"})),
        ("fw_reboot", json!({})),
    ];
    for ((tool, arguments), status) in calls.into_iter().zip(statuses) {
        let answer = setup.run(tool, arguments);
        assert_eq!((answer.status(), setup.writes().len()), (status, 1), "{tool}: {answer:#?}");
    }
}

#[test]
fn a_200_that_says_failed_is_a_failure() {
    each_write_ends(Fault::ReportFailure, ["failed"; 7]);
}

#[test]
fn a_200_that_did_nothing_is_caught_by_reading_back() {
    // The API cannot show whether a running service was restarted, and a reboot may only be slow.
    each_write_ends(Fault::FalseSuccess, ["failed", "failed", "failed", "failed", "failed", "executed", "unknown"]);
}

#[test]
fn a_lost_reply_is_settled_by_reading_where_that_can_tell() {
    let done = "executed";
    each_write_ends(Fault::HangUp, [done, done, done, done, done, "unknown", done]);
}

#[test]
fn the_read_key_cannot_write() {
    let simulator = Simulator::start(Release::V26_7);
    let home = Home::new();
    home.use_bundled_plugin("fw", "opnsense", &simulator.server.url, &[READER], "");
    let setup = Setup { client: home.client(), home, simulator };
    setup.run("fw_reboot", json!({})).is("failed").says("unauthorized");
    assert_eq!(setup.firewall().boots, 0);
}

#[test]
fn errors_tell_down_from_unauthorized_from_nonsense() {
    let setup = Setup::new();
    let cases =
        [(503, "", "unavailable"), (401, "{}", "unauthorized"), (200, "<html>", "nonsense"), (200, "{}", "nonsense")];
    for (status, body, word) in cases {
        setup.firewall().broken = Some(("", status, body));
        for tool in ["fw_system", "fw_reboot", "fw_apply_changes"] {
            assert!(setup.call(tool, json!({})).says(word).is_error());
        }
    }
    setup.firewall().broken = Some(("diagnostics/firewall/query_states", 200, r#"{"rows": [], "total": 0}"#));
    setup.call("fw_kill_states", json!({"address": "10.0.0.1"})).says("nonsense");
}

#[test]
fn an_argument_that_could_name_something_else_reaches_no_firewall() {
    let setup = Setup::new();
    let uuid = setup.firewall().add_rule(json!({}));
    let calls = [
        ("fw_toggle_rule", toggle(&format!("{uuid},{uuid}"), false)),
        ("fw_restart_service", json!({"service": "../stop/webgui"})),
        ("fw_add_alias_entry", entry("a/b", "10.0.0.1")),
        ("fw_add_alias_entry", entry("web", "10.0.0.1/8")),
        ("fw_remove_alias_entry", entry("web", "ALL")),
        ("fw_kill_states", json!({"ids": ["1/2/3"]})),
        ("fw_kill_states", json!({})),
    ];
    for (tool, arguments) in calls {
        setup.call(tool, arguments).is("invalid");
    }
    assert_eq!(setup.simulator.server.take_lines(), [""; 0]);
}

//! The self-lockout guards. Pawl is 127.0.0.1, on the LAN. Other addresses are only data in the simulator.

use super::*;
use crate::support::assert_mentions;

const BEHIND_NAT: &str = r#"settings = { management_addresses = ["198.51.100.7"], management_interfaces = ["wan"] }"#;

impl Setup {
    /// Whether the guard trips. If it does not, the call must be planned.
    #[track_caller]
    fn locks_out(&self, tool: &str, arguments: Value) -> bool {
        let answer = self.call(tool, arguments);
        if answer.status() == "planned" {
            return false;
        }
        answer.is("refused").says("self-lockout");
        true
    }

    /// Whether the guard trips on enabling a rule that blocks anything on the LAN, but for `fields`.
    #[track_caller]
    fn blocking_locks_out(&self, mut fields: Value) -> bool {
        (fields["action"], fields["enabled"]) = ("block".into(), "0".into());
        let uuid = self.firewall().add_rule(fields);
        self.locks_out("fw_toggle_rule", toggle(&uuid, true))
    }
}

#[test]
fn a_rule_is_judged_by_its_addresses_aliases_ports_and_negations() {
    let setup = Setup::new();
    let port = setup.simulator.port();
    setup.alias("admins", "network", &["127.0.0.0/24", "staff"]);
    setup.alias("staff", "network", &["admins", "10.0.0.0/8"]);
    setup.alias("others", "network", &["127.0.0.0/8", "!127.0.0.1"]);
    setup.alias("range", "host", &["127.0.0.0-127.0.0.9"]);
    setup.alias("named", "host", &["pawl.example"]);
    setup.alias("country", "geoip", &["NL"]);
    setup.alias("gui", "port", &[&format!("{}:{port}", port - 1)]);
    setup.alias("web", "port", &["80", "gui"]);
    setup.alias("mail", "port", &["25", "465:587"]);
    let cases = [
        (json!({}), true),
        (json!({"source_net": "127.0.0.0/8", "destination_net": "(self)", "protocol": "TCP"}), true),
        (json!({"source_net": "10.0.0.0/8"}), false),
        (json!({"source_net": "10.0.0.0/8,127.0.0.1"}), true),
        (json!({"source_net": "10.0.0.0/8", "source_not": "1"}), true),
        (json!({"source_net": "staff"}), true),
        (json!({"source_net": "staff", "source_not": "1"}), false),
        (json!({"source_net": "others"}), false),
        (json!({"source_net": "range", "source_not": "1"}), false),
        (json!({"source_net": "lan", "destination_net": "lanip"}), true),
        (json!({"source_net": "wan"}), false),
        (json!({"destination_net": "wanip"}), false),
        (json!({"destination_port": "1024-65535"}), true),
        (json!({"destination_port": "web"}), true),
        (json!({"destination_port": "mail"}), false),
        (json!({"source_port": "53"}), false),
        (json!({"interface": "wan"}), false),
        (json!({"interface": "wan", "interfacenot": "1"}), true),
        (json!({"interface": ""}), true),
        (json!({"protocol": "UDP"}), false),
        (json!({"ipprotocol": "inet6"}), false),
        (json!({"direction": "out"}), false),
        // What cannot be resolved may match, negated or not.
        (json!({"source_net": "named"}), true),
        (json!({"source_net": "country", "source_not": "1"}), true),
        (json!({"source_net": "deleted"}), true),
        (json!({"destination_port": "deleted"}), true),
    ];
    for (fields, expected) in cases {
        assert_eq!(setup.blocking_locks_out(fields.clone()), expected, "{fields}");
    }
}

#[test]
fn an_accepted_lockout_is_shown_and_high_risk() {
    let setup = Setup::new();
    let uuid = setup.firewall().add_rule(json!({}));
    assert!(setup.locks_out("fw_toggle_rule", toggle(&uuid, false)));
    let plan = setup.approved("fw_toggle_rule", json!({"uuid": uuid, "enabled": false, "accept_lockout": true}));
    assert_eq!(plan.preview["risk"], "high");
    assert_mentions(plan.preview["summary"].as_str().unwrap(), &["ACCEPTS SELF-LOCKOUT"]);
    setup.redeem(&plan).is("executed");
    assert_eq!(setup.firewall().rule(&uuid).unwrap()["enabled"], "0");
}

#[test]
fn what_cannot_be_read_trips_the_guard() {
    let setup = Setup::new();
    setup.alias("guests", "network", &["10.0.0.0/8"]);
    let rule = json!({"source_net": "guests"});
    assert!(!setup.blocking_locks_out(rule.clone()));
    for broken in [("firewall/alias/", 403, "{}"), ("firewall/alias_util/", 200, "{}")] {
        setup.firewall().broken = Some(broken);
        assert!(setup.blocking_locks_out(rule.clone()), "{broken:?}");
    }
    setup.firewall().broken = Some(("firewall/filter/search_rule", 200, "[]"));
    assert!(setup.locks_out("fw_add_alias_entry", entry("guests", "127.0.0.1")));
}

#[test]
fn loading_needs_a_ruleset_that_is_sure_to_pass_pawl() {
    for release in RELEASES {
        let setup = Setup::with(release, "");
        let verdicts = || ["fw_apply_changes", "fw_reconfigure"].map(|tool| setup.locks_out(tool, json!({})));
        let earlier = setup.firewall().add_rule(json!({"destination_net": "(self)", "enabled": "0"}));
        setup.alias("banned", "host", &["10.0.0.1"]);
        setup.firewall().add_rule(json!({"action": "reject", "source_net": "banned"}));
        assert_eq!(verdicts(), [false; 2]);
        setup.firewall().add_alias("banned", "host", &["127.0.0.1"]);
        assert_eq!(verdicts(), [true; 2], "a saved alias blocks");
        setup.firewall().rule(&earlier).unwrap()["enabled"] = "1".into();
        assert_eq!(verdicts(), [false; 2], "an earlier rule passes");
        setup.firewall().rules.truncate(2);
        setup.firewall().rule(&earlier).unwrap()["sched"] = "weekdays".into();
        assert_eq!(verdicts(), [true; 2], "only a scheduled rule passes");
    }
}

#[test]
fn an_alias_edit_is_judged_by_the_rules_that_reach_the_alias() {
    let setup = Setup::new();
    setup.alias("banned", "network", &[]);
    setup.alias("all_banned", "networkgroup", &["banned"]);
    setup.alias("admins", "host", &["127.0.0.1"]);
    setup.alias("trusted", "host", &["127.0.0.1"]);
    setup.alias("unused", "host", &["127.0.0.1"]);
    let block = setup.firewall().add_rule(json!({"action": "block", "source_net": "all_banned"}));
    setup.firewall().add_rule(json!({"source_net": "admins"}));
    setup.firewall().add_rule(json!({"action": "block", "source_net": "trusted", "source_not": "1"}));
    setup.firewall().load_rules();

    assert!(setup.locks_out("fw_add_alias_entry", entry("banned", "127.0.0.0/24")));
    assert!(!setup.locks_out("fw_add_alias_entry", entry("banned", "10.0.0.0/24")));
    assert!(!setup.locks_out("fw_add_alias_entry", entry("admins", "127.0.0.2")));
    for (alias, expected) in [("admins", true), ("trusted", true), ("unused", false)] {
        assert_eq!(setup.locks_out("fw_remove_alias_entry", entry(alias, "127.0.0.1")), expected, "{alias}");
    }
    setup.firewall().rule(&block).unwrap()["enabled"] = "0".into();
    assert!(setup.locks_out("fw_add_alias_entry", entry("banned", "127.0.0.1")), "the rule is still loaded");
}

#[test]
fn management_states_and_services_are_guarded() {
    let setup = Setup::new();
    let api = setup.firewall().states[0]["id"].clone();
    let browsing = setup.firewall().add_state("127.0.0.1", "192.0.2.1", 443);
    assert!(setup.locks_out("fw_kill_states", json!({"address": "127.0.0.0/8"})));
    assert!(setup.locks_out("fw_kill_states", json!({"ids": [api]})));
    assert!(!setup.locks_out("fw_kill_states", json!({"ids": [browsing]})));
    for service in ["openssh", "webgui", "configd"] {
        assert!(setup.locks_out("fw_restart_service", json!({"service": service})));
    }
    assert!(!setup.locks_out("fw_restart_service", json!({"service": "openssh", "accept_lockout": true})));
}

#[test]
fn the_settings_describe_a_path_through_nat() {
    let setup = Setup::with(Release::V26_7, BEHIND_NAT);
    assert!(setup.blocking_locks_out(json!({"interface": "wan", "source_net": "198.51.100.0/24"})));
    assert!(!setup.blocking_locks_out(json!({"interface": "lan"})));
    assert!(setup.locks_out("fw_restart_service", json!({"service": "openvpn/1"})));

    setup.firewall().add_rule(json!({"interface": "wan", "source_net": "198.51.100.7"}));
    assert!(setup.locks_out("fw_apply_changes", json!({})), "the firewall sees Pawl's own address");
    setup.firewall().states[0]["src_addr"] = "198.51.100.7".into();
    assert!(!setup.locks_out("fw_apply_changes", json!({})));
}

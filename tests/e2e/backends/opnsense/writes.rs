//! Each write, from its plan to what the firewall saw.

use super::*;
use crate::support::assert_mentions;

#[test]
fn a_reboot_is_sent_once_after_approval_and_confirmed_by_a_new_boot() {
    let setup = Setup::new();
    let plan = setup.approved("fw_reboot", json!({}));
    assert_eq!(plan.preview["risk"], "high");
    assert_mentions(&plan.preview.to_string(), &["Up for 2 days", "1 live states", "/api/core/system/reboot"]);
    setup.firewall().add_state("10.0.0.1", "192.0.2.1", 443);

    setup.redeem(&plan).is("executed");
    setup.redeem(&plan);
    assert_eq!(setup.writes(), ["core/system/reboot"]);
    assert_eq!(setup.firewall().boots, 1);
}

#[test]
fn a_reboot_is_stale_after_another_reboot_and_refused_during_a_firmware_update() {
    let setup = Setup::new();
    let plan = setup.approved("fw_reboot", json!({}));
    setup.firewall().reboot();
    setup.redeem(&plan).is("stale");
    setup.firewall().updating = true;
    setup.call("fw_reboot", json!({})).is("refused").says("firmware update");
    assert!(setup.writes().is_empty());
}

#[test]
fn only_a_known_service_is_restarted() {
    let setup = Setup::new();
    setup.call("fw_restart_service", json!({"service": "unboun"})).is("refused").says("no service");
    setup.call("fw_restart_service", json!({"service": "pf"})).is("refused").says("apply_changes");
    setup.firewall().services.insert("openvpn/1", false);
    setup.run("fw_restart_service", json!({"service": "openvpn/1"})).is("executed");
    assert_eq!(setup.writes(), ["core/service/restart/openvpn/1"]);
    assert!(setup.firewall().services["openvpn/1"]);
}

#[test]
fn a_toggle_is_undone_once_even_if_the_undo_looks_like_a_lockout() {
    let setup = Setup::new();
    let uuid = setup.firewall().add_rule(json!({"enabled": "0"}));
    setup.call("fw_toggle_rule", toggle(&uuid, false)).is("noop");
    let plan = setup.approved("fw_toggle_rule", toggle(&uuid, true));
    setup.redeem(&plan).is("executed");
    assert_eq!(setup.writes(), [format!("firewall/filter/toggle_rule/{uuid}/1")]);
    assert!(!setup.firewall().loaded.contains(&uuid));

    let undo = setup.approved("pawl_undo", json!({"plan_id": plan.id}));
    assert_mentions(undo.preview["summary"].as_str().unwrap(), &["SELF-LOCKOUT"]);
    setup.redeem(&undo).is("executed");
    assert_eq!(setup.firewall().rule(&uuid).unwrap()["enabled"], "0");
    setup.call("pawl_undo", json!({"plan_id": plan.id})).is("refused").says("only once");
}

#[test]
fn an_edited_rule_makes_a_plan_stale_and_refuses_an_undo() {
    let setup = Setup::new();
    let uuid = setup.firewall().add_rule(json!({"interface": "wan"}));
    let plan = setup.approved("fw_toggle_rule", toggle(&uuid, false));
    setup.firewall().rule(&uuid).unwrap()["log"] = "1".into();
    setup.redeem(&plan).is("stale");

    let plan = setup.approved("fw_toggle_rule", toggle(&uuid, false));
    setup.redeem(&plan).is("executed");
    setup.firewall().rule(&uuid).unwrap()["log"] = "0".into();
    setup.call("pawl_undo", json!({"plan_id": plan.id})).is("refused");
    assert_eq!(setup.writes().len(), 1);
}

#[test]
fn applying_shows_everyones_edits_and_is_bound_to_them() {
    for release in RELEASES {
        let setup = Setup::with(release, "");
        let old = setup.firewall().add_rule(json!({"interface": "wan", "description": "Old"}));
        setup.firewall().load_rules();
        setup.firewall().rule(&old).unwrap()["enabled"] = "0".into();
        let new = setup.firewall().add_rule(json!({"interface": "wan", "description": "New"}));

        let plan = setup.approved("fw_apply_changes", json!({}));
        let before = &plan.preview["changes"][0]["before"];
        assert_eq!(before["rules_coming_in"], json!(["pass in on wan proto any from any to any (New)"]));
        assert_eq!(before["rules_going_out"], json!(["pass in on wan proto any from any to any (Old)"]));
        setup.firewall().rule(&new).unwrap()["log"] = "1".into();
        setup.redeem(&plan).is("stale");

        setup.run("fw_apply_changes", json!({})).is("executed");
        assert_eq!(setup.writes(), ["firewall/filter/apply"]);
        assert_eq!([&old, &new].map(|uuid| setup.firewall().loaded.contains(uuid)), [false, true]);
    }
}

#[test]
fn reconfiguring_shows_alias_edits_and_is_bound_to_any_save() {
    let setup = Setup::new();
    setup.alias("web", "host", &["10.0.0.1"]);
    setup.firewall().add_alias("web", "host", &["10.0.0.2"]);
    let plan = setup.approved("fw_reconfigure", json!({}));
    let edits = &plan.preview["changes"][0]["before"]["alias_edits"];
    assert_eq!(*edits, json!(["web gains 10.0.0.2", "web loses 10.0.0.1"]));
    setup.firewall().saves += 1;
    setup.redeem(&plan).is("stale");

    setup.run("fw_reconfigure", json!({})).is("executed");
    assert_eq!(setup.writes(), ["firewall/alias/reconfigure"]);
    assert!(setup.firewall().tables["web"].contains("10.0.0.2"));
}

#[test]
fn alias_entries_are_added_removed_and_undone_in_the_firewalls_spelling() {
    let setup = Setup::new();
    setup.alias("nets", "network", &["10.0.0.0/24"]);
    setup.call("fw_add_alias_entry", entry("nets", "10.0.0.0/24")).is("noop");
    setup.call("fw_remove_alias_entry", entry("nets", "10.0.0.5")).is("noop");

    let plan = setup.approved("fw_add_alias_entry", entry("nets", "2001:DB8::1"));
    setup.redeem(&plan).is("executed");
    assert_eq!(setup.writes(), ["firewall/alias_util/add/nets 2001:db8::1"]);
    setup.run("pawl_undo", json!({"plan_id": plan.id})).is("executed");
    assert_eq!(setup.writes(), ["firewall/alias_util/delete/nets 2001:db8::1/128"]);

    let plan = setup.approved("fw_remove_alias_entry", entry("nets", "10.0.0.0/24"));
    setup.redeem(&plan).is("executed");
    assert!(setup.firewall().entries("nets").is_empty());
    setup.firewall().aliases.get_mut("nets").unwrap()["content"] = "10.1.0.0/24".into();
    setup.call("pawl_undo", json!({"plan_id": plan.id})).is("refused");
}

#[test]
fn an_alias_edit_that_would_not_last_is_refused_and_a_recreated_alias_is_stale() {
    let setup = Setup::new();
    setup.alias("inner", "host", &["10.0.0.1"]);
    setup.alias("outer", "host", &["inner"]);
    setup.alias("feed", "urltable", &[]);
    setup.call("fw_remove_alias_entry", entry("outer", "10.0.0.1")).is("refused").says("nested");
    setup.call("fw_add_alias_entry", entry("feed", "10.0.0.1")).is("refused").says("urltable");
    setup.call("fw_add_alias_entry", entry("inner", "10.0.0.0/8")).is("refused").says("host alias");

    let plan = setup.approved("fw_add_alias_entry", entry("inner", "10.0.0.2"));
    setup.alias("inner", "host", &["10.0.0.1"]);
    setup.redeem(&plan).is("stale");
    assert!(setup.writes().is_empty());
}

#[test]
fn only_the_previewed_states_are_killed_whatever_else_comes_and_goes() {
    let setup = Setup::new();
    let doomed = setup.firewall().add_state("2001:db8::5", "2001:db8:1::1", 443);
    let spared = setup.firewall().add_state("2001:db8::5", "2001:db8:1::1", 22);
    setup.firewall().add_state("10.0.0.1", "192.0.2.1", 443);
    let arguments = json!({"address": "2001:db8::/64", "port": 443});
    let plan = setup.approved("fw_kill_states", arguments.clone());

    setup.firewall().states.pop();
    setup.firewall().add_state("10.0.0.2", "192.0.2.1", 443);
    setup.firewall().states[1]["state"] = "FIN_WAIT_2:FIN_WAIT_2".into();
    setup.redeem(&plan).is("executed");
    assert_eq!(setup.writes(), [format!("diagnostics/firewall/del_state/{doomed}")]);
    assert_eq!(setup.firewall().states[1]["id"], spared);
    setup.call("fw_kill_states", arguments).is("noop");
}

#[test]
fn a_new_matching_state_makes_a_plan_stale_unless_it_names_ids() {
    let setup = Setup::new();
    let ids = [80, 443].map(|port| setup.firewall().add_state("10.0.0.1", "192.0.2.1", port));
    let by_address = setup.approved("fw_kill_states", json!({"address": "10.0.0.1"}));
    let by_id = setup.approved("fw_kill_states", json!({"ids": ids}));
    setup.firewall().states.pop();
    let newcomer = setup.firewall().add_state("10.0.0.1", "192.0.2.1", 443);

    setup.redeem(&by_address).is("stale");
    setup.redeem(&by_id).is("executed");
    assert_eq!(setup.writes(), ids.map(|id| format!("diagnostics/firewall/del_state/{id}")));
    assert_eq!(setup.firewall().states[1]["id"], newcomer);

    (1..=200).for_each(|port| drop(setup.firewall().add_state("10.0.0.1", "192.0.2.1", port)));
    setup.call("fw_kill_states", json!({"address": "10.0.0.1"})).is("refused").says("at most 200");
}

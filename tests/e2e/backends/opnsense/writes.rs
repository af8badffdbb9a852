//! Each write, from its plan to what the firewall saw.

use super::*;
use crate::support::assert_mentions;

#[test]
fn a_reboot_is_sent_once_after_approval_and_confirmed_by_a_new_boot() {
    let site = Site::new();
    let plan = site.approved("fw_reboot", json!({}));
    assert_eq!(plan.preview["risk"], "high");
    assert_mentions(&plan.preview.to_string(), &["Up for 2 days", "1 live states", "/api/core/system/reboot"]);
    site.firewall().add_state("10.0.0.1", "192.0.2.1", 443);

    site.redeem(&plan).is("executed");
    site.redeem(&plan);
    assert_eq!(site.writes(), ["core/system/reboot"]);
    assert_eq!(site.firewall().boots, 1);
}

#[test]
fn a_reboot_yields_to_a_firmware_update_and_to_another_reboot() {
    let site = Site::new();
    let plan = site.approved("fw_reboot", json!({}));
    site.firewall().reboot();
    site.redeem(&plan).is("stale");
    site.firewall().updating = true;
    site.call("fw_reboot", json!({})).is("refused").says("firmware update");
    assert!(site.writes().is_empty());
}

#[test]
fn only_a_known_service_is_restarted() {
    let site = Site::new();
    site.call("fw_restart_service", json!({"service": "unboun"})).is("refused").says("no service");
    site.call("fw_restart_service", json!({"service": "pf"})).is("refused").says("apply_changes");
    site.firewall().services.insert("openvpn/1", false);
    site.run("fw_restart_service", json!({"service": "openvpn/1"})).is("executed");
    assert_eq!(site.writes(), ["core/service/restart/openvpn/1"]);
    assert!(site.firewall().services["openvpn/1"]);
}

#[test]
fn a_toggle_is_undone_once_even_if_the_undo_looks_like_a_lockout() {
    let site = Site::new();
    let uuid = site.firewall().add_rule(json!({"enabled": "0"}));
    site.call("fw_toggle_rule", toggle(&uuid, false)).is("noop");
    let plan = site.approved("fw_toggle_rule", toggle(&uuid, true));
    site.redeem(&plan).is("executed");
    assert_eq!(site.writes(), [format!("firewall/filter/toggle_rule/{uuid}/1")]);
    assert!(!site.firewall().loaded.contains(&uuid));

    let undo = site.approved("pawl_undo", json!({"plan_id": plan.id}));
    assert_mentions(undo.preview["summary"].as_str().unwrap(), &["SELF-LOCKOUT"]);
    site.redeem(&undo).is("executed");
    assert_eq!(site.firewall().rule(&uuid).unwrap()["enabled"], "0");
    site.call("pawl_undo", json!({"plan_id": plan.id})).is("refused").says("only once");
}

#[test]
fn an_edited_rule_spoils_a_plan_and_an_undo() {
    let site = Site::new();
    let uuid = site.firewall().add_rule(json!({"interface": "wan"}));
    let plan = site.approved("fw_toggle_rule", toggle(&uuid, false));
    site.firewall().rule(&uuid).unwrap()["log"] = "1".into();
    site.redeem(&plan).is("stale");

    let plan = site.approved("fw_toggle_rule", toggle(&uuid, false));
    site.redeem(&plan).is("executed");
    site.firewall().rule(&uuid).unwrap()["log"] = "0".into();
    site.call("pawl_undo", json!({"plan_id": plan.id})).is("refused");
    assert_eq!(site.writes().len(), 1);
}

#[test]
fn applying_shows_everyones_edits_and_is_bound_to_them() {
    for release in RELEASES {
        let site = Site::with(release, "");
        let old = site.firewall().add_rule(json!({"interface": "wan", "description": "Old"}));
        site.firewall().load_rules();
        site.firewall().rule(&old).unwrap()["enabled"] = "0".into();
        let new = site.firewall().add_rule(json!({"interface": "wan", "description": "New"}));

        let plan = site.approved("fw_apply_changes", json!({}));
        let before = &plan.preview["changes"][0]["before"];
        assert_eq!(before["rules_coming_in"], json!(["pass in on wan proto any from any to any (New)"]));
        assert_eq!(before["rules_going_out"], json!(["pass in on wan proto any from any to any (Old)"]));
        site.firewall().rule(&new).unwrap()["log"] = "1".into();
        site.redeem(&plan).is("stale");

        site.run("fw_apply_changes", json!({})).is("executed");
        assert_eq!(site.writes(), ["firewall/filter/apply"]);
        assert_eq!([&old, &new].map(|uuid| site.firewall().loaded.contains(uuid)), [false, true]);
    }
}

#[test]
fn reconfiguring_shows_alias_edits_and_is_bound_to_any_save() {
    let site = Site::new();
    site.alias("web", "host", &["10.0.0.1"]);
    site.firewall().add_alias("web", "host", &["10.0.0.2"]);
    let plan = site.approved("fw_reconfigure", json!({}));
    let edits = &plan.preview["changes"][0]["before"]["alias_edits"];
    assert_eq!(*edits, json!(["web gains 10.0.0.2", "web loses 10.0.0.1"]));
    site.firewall().saves += 1;
    site.redeem(&plan).is("stale");

    site.run("fw_reconfigure", json!({})).is("executed");
    assert_eq!(site.writes(), ["firewall/alias/reconfigure"]);
    assert!(site.firewall().tables["web"].contains("10.0.0.2"));
}

#[test]
fn alias_entries_are_added_removed_and_undone_in_the_firewalls_spelling() {
    let site = Site::new();
    site.alias("nets", "network", &["10.0.0.0/24"]);
    site.call("fw_add_alias_entry", entry("nets", "10.0.0.0/24")).is("noop");
    site.call("fw_remove_alias_entry", entry("nets", "10.0.0.5")).is("noop");

    let plan = site.approved("fw_add_alias_entry", entry("nets", "2001:DB8::1"));
    site.redeem(&plan).is("executed");
    assert_eq!(site.writes(), ["firewall/alias_util/add/nets 2001:db8::1"]);
    site.run("pawl_undo", json!({"plan_id": plan.id})).is("executed");
    assert_eq!(site.writes(), ["firewall/alias_util/delete/nets 2001:db8::1/128"]);

    let plan = site.approved("fw_remove_alias_entry", entry("nets", "10.0.0.0/24"));
    site.redeem(&plan).is("executed");
    assert!(site.firewall().entries("nets").is_empty());
    site.firewall().aliases.get_mut("nets").unwrap()["content"] = "10.1.0.0/24".into();
    site.call("pawl_undo", json!({"plan_id": plan.id})).is("refused");
}

#[test]
fn an_alias_edit_that_would_not_last_is_refused_and_a_recreated_alias_is_stale() {
    let site = Site::new();
    site.alias("inner", "host", &["10.0.0.1"]);
    site.alias("outer", "host", &["inner"]);
    site.alias("feed", "urltable", &[]);
    site.call("fw_remove_alias_entry", entry("outer", "10.0.0.1")).is("refused").says("nested");
    site.call("fw_add_alias_entry", entry("feed", "10.0.0.1")).is("refused").says("urltable");
    site.call("fw_add_alias_entry", entry("inner", "10.0.0.0/8")).is("refused").says("host alias");

    let plan = site.approved("fw_add_alias_entry", entry("inner", "10.0.0.2"));
    site.alias("inner", "host", &["10.0.0.1"]);
    site.redeem(&plan).is("stale");
    assert!(site.writes().is_empty());
}

#[test]
fn only_the_previewed_states_are_killed_whatever_else_comes_and_goes() {
    let site = Site::new();
    let doomed = site.firewall().add_state("2001:db8::5", "2001:db8:1::1", 443);
    let spared = site.firewall().add_state("2001:db8::5", "2001:db8:1::1", 22);
    site.firewall().add_state("10.0.0.1", "192.0.2.1", 443);
    let arguments = json!({"address": "2001:db8::/64", "port": 443});
    let plan = site.approved("fw_kill_states", arguments.clone());

    site.firewall().states.pop();
    site.firewall().add_state("10.0.0.2", "192.0.2.1", 443);
    site.firewall().states[1]["state"] = "FIN_WAIT_2:FIN_WAIT_2".into();
    site.redeem(&plan).is("executed");
    assert_eq!(site.writes(), [format!("diagnostics/firewall/del_state/{doomed}")]);
    assert_eq!(site.firewall().states[1]["id"], spared);
    site.call("fw_kill_states", arguments).is("noop");
}

#[test]
fn a_new_matching_state_makes_a_plan_stale_unless_it_names_ids() {
    let site = Site::new();
    let ids = [80, 443].map(|port| site.firewall().add_state("10.0.0.1", "192.0.2.1", port));
    let by_address = site.approved("fw_kill_states", json!({"address": "10.0.0.1"}));
    let by_id = site.approved("fw_kill_states", json!({"ids": ids}));
    site.firewall().states.pop();
    let newcomer = site.firewall().add_state("10.0.0.1", "192.0.2.1", 443);

    site.redeem(&by_address).is("stale");
    site.redeem(&by_id).is("executed");
    assert_eq!(site.writes(), ids.map(|id| format!("diagnostics/firewall/del_state/{id}")));
    assert_eq!(site.firewall().states[1]["id"], newcomer);

    (1..=200).for_each(|port| drop(site.firewall().add_state("10.0.0.1", "192.0.2.1", port)));
    site.call("fw_kill_states", json!({"address": "10.0.0.1"})).is("refused").says("at most 200");
}

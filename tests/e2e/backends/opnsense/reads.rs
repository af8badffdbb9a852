//! Lists and their pages.

use super::*;

/// Every item of a list, read three at a time.
fn all(setup: &Setup, tool: &str, mut arguments: Value) -> Vec<Value> {
    arguments["limit"] = 3.into();
    let mut items = Vec::new();
    loop {
        let page = setup.call(tool, arguments.clone()).is("ok")["output"].clone();
        items.extend(page["items"].as_array().unwrap().clone());
        let Some(next) = page.get("next") else { return items };
        arguments["after"] = next.clone();
    }
}

#[test]
fn every_release_lists_each_rule_once_in_order() {
    for release in RELEASES {
        let setup = Setup::with(release, "");
        for interface in ["lan", "wan", "", "lan,wan", "wan", "lan"] {
            setup.firewall().add_rule(json!({"interface": interface, "description": format!("R&D <{interface}>")}));
        }
        let uuids = |rules: &[Value]| rules.iter().map(|rule| rule["uuid"].clone()).collect::<Vec<_>>();
        let listed = all(&setup, "fw_rules", json!({}));
        assert_eq!(uuids(&listed), uuids(&setup.firewall().rules), "{release:?}");
        assert_eq!(listed[0]["legacy"], true);
        assert_eq!(listed[1]["rule"], "pass in on lan proto any from any to any (R&D <lan>)");
        assert_eq!(all(&setup, "fw_rules", json!({"interface": "wan", "search": "R&D"})).len(), 4);
    }
}

#[test]
fn the_other_reads_page_and_filter() {
    let setup = Setup::new();
    setup.alias("web", "host", &["10.0.0.1", "10.0.0.2", "10.0.0.3", "10.0.0.4"]);
    setup.alias("ports", "port", &["80", "8000:8080"]);
    let id = setup.firewall().add_state("10.0.0.1", "192.0.2.1", 443);

    assert_eq!(setup.call("fw_system", json!({})).is("ok")["output"]["states"], 2);
    assert_eq!(all(&setup, "fw_services", json!({})).len(), 6);
    assert_eq!(all(&setup, "fw_services", json!({"search": "unbound"}))[0]["description"], "A & B");
    assert_eq!(all(&setup, "fw_aliases", json!({"search": "web"}))[0]["count"], 4);
    assert_eq!(all(&setup, "fw_alias_entries", json!({"alias": "web"})), setup.firewall().entries("web"));
    assert_eq!(all(&setup, "fw_alias_entries", json!({"alias": "ports"})), ["80", "8000:8080"]);
    assert_eq!(all(&setup, "fw_states", json!({"address": "10.0.0.0/24"}))[0]["id"], id);
    setup.call("fw_alias_entries", json!({"alias": "we"})).says("no alias `we`");
}

#[test]
fn one_rules_plan_reads_only_that_rule() {
    let setup = Setup::new();
    let uuid = setup.firewall().add_rule(json!({"source_net": "10.0.0.0/8"}));
    setup.plan("fw_toggle_rule", toggle(&uuid, false));
    let lines = setup.simulator.server.take_lines();
    assert!(lines[0].ends_with(&uuid) && !lines.iter().any(|line| line.contains("search_rule")), "{lines:?}");
}

#[test]
fn the_key_file_works_as_it_is_downloaded() {
    let setup = Setup::new();
    let config: toml::Table = setup.home.config().parse().unwrap();
    let (name, table) =
        config["plugins"].as_table().unwrap().iter().find(|(_, it)| it.get("credential").is_some()).unwrap();
    let file = setup.home.join(table["credential"]["file"].as_str().unwrap());
    let credential = std::fs::read_to_string(&file).unwrap();
    let (key, secret) = credential.trim().split_once(':').unwrap();
    std::fs::write(&file, format!("key={key}\r\nsecret={secret}\r\n")).unwrap();
    setup.home.call(&format!("{name}_rules"), json!({})).is("ok");
}

//! The read tools.

use serde_json::{Value, json};

use super::{DELETE, MONDAY, Setup, monday};
use crate::simulators::truenas::{Fault, Version};

/// One field of each item, and the `next` of the page.
#[track_caller]
fn listed(setup: &Setup, tool: &str, arguments: Value, field: &str) -> (Value, Value) {
    let page = &setup.call(&format!("truenas_{tool}"), arguments).is("ok")["output"];
    (page["items"].as_array().unwrap().iter().map(|item| item[field].clone()).collect(), page["next"].clone())
}

#[test]
fn every_list_works_and_filters_on_every_version() {
    for version in Version::ALL {
        let setup = Setup::new(version);
        setup.nas.state().add_snapshot("tank@root").holds.push("replication");
        setup.nas.state().add_dataset("tank/copy").origin = Some(MONDAY.into());
        setup.nas.state().start_scan("SCRUB");
        let system = &setup.call("truenas_system", json!({})).is("ok")["output"];
        assert_eq!((&system["version"], &system["memory_bytes"]), (&json!(version.number()), &json!(32_u64 << 30)));
        let cases = [
            ("pools", json!({}), "free_bytes", json!([3_u64 << 40])),
            ("pools", json!({"pool": "none"}), "name", json!([])),
            ("datasets", json!({}), "origin", json!([null, MONDAY, null])),
            ("datasets", json!({"pool": "tank", "prefix": "tank/d"}), "name", json!(["tank/data"])),
            ("snapshots", json!({}), "holds", json!([0, 1])),
            ("snapshots", json!({"dataset": "tank"}), "id", json!(["tank@root"])),
            ("snapshots", json!({"prefix": "mon"}), "created", json!(["2025-10-09T08:53:23Z"])),
            ("services", json!({"state": "RUNNING"}), "service", json!(["cifs", "nfs", "ssh"])),
            ("alerts", json!({}), "level", json!(["CRITICAL", "INFO"])),
            ("alerts", json!({"level": "WARNING", "include_dismissed": true}), "id", json!(["b", "c"])),
        ];
        for (tool, arguments, field, expected) in cases {
            assert_eq!(listed(&setup, tool, arguments, field), (expected, Value::Null), "{tool} on {version:?}");
        }
        assert!(setup.nas.writes().is_empty());
    }
}

#[test]
fn the_backend_cuts_the_pages_and_they_cover_the_list_once() {
    let setup = Setup::new(Version::V26);
    for number in 0..119 {
        setup.nas.state().add_snapshot(&format!("tank/data@auto-{number}"));
    }
    let (mut ids, mut after) = (Vec::new(), Value::Null);
    for size in [50, 50, 20] {
        let (page, next) = listed(&setup, "snapshots", json!({"after": after}), "id");
        assert_eq!(page.as_array().unwrap().len(), size);
        ids.extend(page.as_array().unwrap().clone());
        after = next;
    }
    assert!(after.is_null());
    assert_eq!(ids, Vec::from_iter(setup.nas.state().snapshots.keys().cloned()));
    assert!(setup.nas.calls("snapshot.query").iter().all(|call| call.params[1]["limit"] == 51));
}

#[test]
fn the_version_is_asked_once_a_call_and_only_where_it_matters() {
    let setup = Setup::new(Version::V25_04);
    setup.call("truenas_pools", json!({})).is("ok");
    assert!(setup.nas.calls("version").is_empty());
    setup.call(DELETE, monday()).is("planned");
    assert_eq!(setup.nas.calls("version").len(), 1);

    setup.stale_after(DELETE, monday(), |nas| nas.state().version = Version::V25_10);
    assert_eq!(listed(&setup, "snapshots", json!({}), "id").0, json!([MONDAY]));
    setup.nas.inject_fault("version_short", Fault::Result(json!("27.0.0")));
    setup.call(DELETE, monday()).is("failed").says("TrueNAS 27.0.0");
}

//! Creating datasets and scrubbing pools.

use serde_json::{Value, json};

use super::Setup;
use crate::simulators::truenas::{ADMIN, Fault, Version};
use crate::support::assert_mentions;

const CREATE: &str = "truenas_dataset_create";
const SCRUB: &str = "truenas_pool_scrub_start";

fn named(name: &str) -> Value {
    json!({"name": name})
}

fn tank() -> Value {
    json!({"pool": "tank"})
}

#[test]
fn a_dataset_is_created_under_the_parent_that_was_previewed() {
    for version in Version::ALL {
        let setup = Setup::new(version);
        setup.stale_after(CREATE, named("tank/data/new"), |nas| _ = nas.state().add_dataset("tank/data"));
        setup.run(CREATE, named("tank/data/new")).is("executed");
        assert!(setup.nas.state().datasets.contains_key("tank/data/new"));
        setup.call(CREATE, named("tank/data/new")).is("noop");
    }
}

#[test]
fn a_dataset_needs_a_filesystem_above_it_and_must_appear() {
    let setup = Setup::new(Version::V25_10);
    setup.nas.state().add_dataset("tank/disk").kind = "VOLUME";
    setup.call(CREATE, named("solo")).is("invalid").says("its pool");
    setup.call(CREATE, named("tank/a@b")).is("invalid");
    setup.call(CREATE, named("tank/none/new")).is("refused").says("no dataset tank/none");
    setup.call(CREATE, named("tank/disk")).is("refused").says("volume");
    setup.call(CREATE, named("tank/disk/new")).is("refused").says("volume");
    assert!(setup.nas.writes().is_empty());

    setup.nas.inject_fault("dataset.create", Fault::Result(json!({"id": "tank/new"})));
    setup.run(CREATE, named("tank/new")).is("failed").says("does not show");
}

#[test]
fn a_scrub_is_confirmed_by_the_pool_while_its_job_runs_on() {
    for version in Version::ALL {
        let setup = Setup::new(version);
        let plan = setup.approved(SCRUB, tank());
        assert_mentions(&plan.preview["notes"].to_string(), &["1.0 TiB"]);
        setup.nas.state().pool["allocated"] = 7.into();
        setup.send(&plan).is("executed");
        assert_eq!(setup.nas.state().pool["scan"]["state"], "SCANNING");
        setup.call(SCRUB, tank()).is("noop");
    }
}

#[test]
fn a_paused_scrub_is_resumed() {
    let setup = Setup::new(Version::V26);
    setup.nas.state().start_scan("SCRUB");
    setup.nas.state().pool["scan"]["pause"] = json!({"$date": 1});
    let plan = setup.approved(SCRUB, tank());
    assert_eq!(plan.preview["summary"], "Resume the scrub of the pool tank");
    setup.send(&plan).is("executed");
    assert!(setup.nas.state().pool["scan"]["pause"].is_null());
}

#[test]
fn a_scrub_needs_the_same_pool_online_and_not_resilvering() {
    let setup = Setup::new(Version::V25_10);
    setup.stale_after(SCRUB, tank(), |nas| nas.state().pool["guid"] = "42".into());
    setup.call(SCRUB, json!({"pool": "none"})).is("refused").says("no pool none");
    setup.nas.state().start_scan("RESILVER");
    setup.call(SCRUB, tank()).is("refused").says("resilvering");
    setup.nas.state().pool["status"] = "OFFLINE".into();
    setup.call(SCRUB, tank()).is("refused").says("OFFLINE");
    setup.nas.state().pool.as_object_mut().unwrap().remove("scan");
    setup.call(SCRUB, tank()).is("failed").says("nonsense");
    assert!(setup.nas.writes().is_empty());
}

#[test]
fn an_earlier_scrub_does_not_confirm_a_new_one() {
    let setup = Setup::with(Version::V25_10, &[ADMIN], "");
    setup.nas.state().start_scan("SCRUB");
    setup.nas.state().pool["scan"]["state"] = "FINISHED".into();
    setup.nas.inject_fault("pool.scrub.scrub", Fault::Result(json!(7)));
    setup.nas.inject_fault("core.get_jobs", Fault::Result(json!([{"id": 7, "state": "SUCCESS", "result": null}])));
    setup.run(SCRUB, tank()).is("failed").says("does not show the scrub started");
}

//! Creating datasets and scrubbing pools.

use serde_json::{Value, json};

use super::Rig;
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
        let rig = Rig::new(version);
        rig.stale_after(CREATE, named("tank/data/new"), |nas| _ = nas.state().add_dataset("tank/data"));
        rig.run(CREATE, named("tank/data/new")).is("executed");
        assert!(rig.nas.state().datasets.contains_key("tank/data/new"));
        rig.call(CREATE, named("tank/data/new")).is("noop");
    }
}

#[test]
fn a_dataset_needs_a_filesystem_above_it_and_must_appear() {
    let rig = Rig::new(Version::V25_10);
    rig.nas.state().add_dataset("tank/disk").kind = "VOLUME";
    rig.call(CREATE, named("solo")).is("invalid").says("its pool");
    rig.call(CREATE, named("tank/a@b")).is("invalid");
    rig.call(CREATE, named("tank/none/new")).is("refused").says("no dataset tank/none");
    rig.call(CREATE, named("tank/disk")).is("refused").says("volume");
    rig.call(CREATE, named("tank/disk/new")).is("refused").says("volume");
    assert!(rig.nas.writes().is_empty());

    rig.nas.spoil("dataset.create", Fault::Result(json!({"id": "tank/new"})));
    rig.run(CREATE, named("tank/new")).is("failed").says("does not show");
}

#[test]
fn a_scrub_is_confirmed_by_the_pool_while_its_job_runs_on() {
    for version in Version::ALL {
        let rig = Rig::new(version);
        let plan = rig.approved(SCRUB, tank());
        assert_mentions(&plan.preview["notes"].to_string(), &["1.0 TiB"]);
        rig.nas.state().pool["allocated"] = 7.into();
        rig.send(&plan).is("executed");
        assert_eq!(rig.nas.state().pool["scan"]["state"], "SCANNING");
        rig.call(SCRUB, tank()).is("noop");
    }
}

#[test]
fn a_paused_scrub_is_resumed() {
    let rig = Rig::new(Version::V26);
    rig.nas.state().start_scan("SCRUB");
    rig.nas.state().pool["scan"]["pause"] = json!({"$date": 1});
    let plan = rig.approved(SCRUB, tank());
    assert_eq!(plan.preview["summary"], "Resume the scrub of the pool tank");
    rig.send(&plan).is("executed");
    assert!(rig.nas.state().pool["scan"]["pause"].is_null());
}

#[test]
fn a_scrub_needs_the_same_pool_online_and_not_resilvering() {
    let rig = Rig::new(Version::V25_10);
    rig.stale_after(SCRUB, tank(), |nas| nas.state().pool["guid"] = "42".into());
    rig.call(SCRUB, json!({"pool": "none"})).is("refused").says("no pool none");
    rig.nas.state().start_scan("RESILVER");
    rig.call(SCRUB, tank()).is("refused").says("resilvering");
    rig.nas.state().pool["status"] = "OFFLINE".into();
    rig.call(SCRUB, tank()).is("refused").says("OFFLINE");
    rig.nas.state().pool.as_object_mut().unwrap().remove("scan");
    rig.call(SCRUB, tank()).is("failed").says("nonsense");
    assert!(rig.nas.writes().is_empty());
}

#[test]
fn an_earlier_scrub_does_not_confirm_a_new_one() {
    let rig = Rig::with(Version::V25_10, &[ADMIN], "");
    rig.nas.state().start_scan("SCRUB");
    rig.nas.state().pool["scan"]["state"] = "FINISHED".into();
    rig.nas.spoil("pool.scrub.scrub", Fault::Result(json!(7)));
    rig.nas.spoil("core.get_jobs", Fault::Result(json!([{"id": 7, "state": "SUCCESS", "result": null}])));
    rig.run(SCRUB, tank()).is("failed").says("does not show the scrub started");
}

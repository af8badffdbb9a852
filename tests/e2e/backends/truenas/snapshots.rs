//! Deleting and taking snapshots.

use serde_json::{Value, json};

use super::{DELETE, MONDAY, Rig, monday};
use crate::simulators::truenas::{Fault, READER, Version};
use crate::support::{Door, assert_mentions};

const CREATE: &str = "truenas_snapshot_create";
const UNDO: &str = "pawl_undo";

fn taking(name: &str) -> Value {
    json!({"dataset": "tank/data", "name": name})
}

#[test]
fn a_delete_sends_only_what_was_approved_and_only_with_the_write_key() {
    for version in Version::ALL {
        let rig = Rig::new(version);
        rig.nas.state().add_snapshot("tank/data@monday2");
        let plan = rig.approved(DELETE, monday());
        assert_eq!((&plan.preview["risk"], &plan.preview["reversible"]), (&json!("high"), &json!(false)));
        assert_mentions(&plan.preview["notes"].to_string(), &["Frees about 3.0 MiB"]);
        assert_eq!(plan.preview["effects"][0]["params"], json!([MONDAY, {"defer": false, "recursive": false}]));

        rig.nas.state().snapshots.get_mut(MONDAY).unwrap().used *= 2;
        rig.send(&plan).is("executed");
        assert!(!rig.has(MONDAY) && rig.has("tank/data@monday2"));
        assert_eq!(rig.client.confirm(&plan)["replayed"], true);
        rig.call(DELETE, monday()).is("noop");
        rig.call(UNDO, json!({"plan_id": plan.id})).is("refused").says("irreversible");

        let by_writer = rig.nas.calls("").into_iter().filter(|call| call.user == Some("writer"));
        assert_eq!(Vec::from_iter(by_writer.map(|call| call.method)), [format!("{}.delete", version.snapshots())]);
        assert_eq!(rig.nas.writes().len(), 1);
        assert!(rig.nas.calls("snapshot.query").iter().all(|call| call.params[0] == json!([["id", "=", MONDAY]])));
    }
}

#[test]
fn a_held_or_cloned_snapshot_is_refused() {
    for version in Version::ALL {
        let rig = Rig::new(version);
        for tag in ["truenas", "replication"] {
            rig.nas.state().add_snapshot(MONDAY).holds.push(tag);
            rig.call(DELETE, monday()).is("refused").says("is held");
        }
        rig.nas.state().add_snapshot(MONDAY);
        rig.nas.state().add_dataset("tank/copy").origin = Some(MONDAY.into());
        rig.call(DELETE, monday()).is("refused").says("clones (tank/copy)");
        assert!(rig.nas.writes().is_empty());
    }
}

#[test]
fn a_name_that_could_mean_other_snapshots_reaches_no_backend() {
    let rig = Rig::new(Version::V26);
    for id in ["tank/data", "tank/data@", "tank/data@a%z", "tank/data@a,b", "tank/data@*", "tank//data@a", "tank@a\n"] {
        rig.call(DELETE, json!({"id": id})).is("invalid");
    }
    for name in ["a@b", "a/b", &"n".repeat(250)] {
        rig.call(CREATE, taking(name)).is("invalid");
    }
    assert!(rig.nas.calls("").is_empty());
}

#[test]
fn a_re_created_or_newly_held_target_makes_a_plan_stale() {
    let rig = Rig::new(Version::V25_04);
    rig.stale_after(DELETE, monday(), |nas| _ = nas.state().add_snapshot(MONDAY));
    rig.stale_after(DELETE, monday(), |nas| nas.state().snapshots.get_mut(MONDAY).unwrap().holds.push("keep"));
    rig.stale_after(CREATE, taking("new"), |nas| _ = nas.state().add_dataset("tank/data"));
}

#[test]
fn nonsense_is_never_read_as_absent_or_safe() {
    let rig = Rig::new(Version::V25_10);
    let row = |id: &str, userrefs: Value| {
        let one = json!({"rawvalue": "1"});
        let properties = json!({"guid": one, "creation": one, "used": one, "referenced": one, "userrefs": userrefs});
        json!([{"id": id, "properties": properties}])
    };
    let unheld = json!({"rawvalue": "0"});
    rig.nas.spoil("snapshot.query", Fault::Result(row(MONDAY, unheld.clone())));
    rig.call(DELETE, monday()).is("planned");
    let unsound = [row("tank@other", unheld), row(MONDAY, Value::Null), row(MONDAY, json!({"rawvalue": "-"}))];
    for result in unsound.into_iter().chain([Value::Null, json!({})]) {
        rig.nas.spoil("snapshot.query", Fault::Result(result));
        rig.call(DELETE, monday()).is("failed").says("nonsense");
    }
    rig.nas.spoil("dataset.query", Fault::Error("pool I/O is suspended".into()));
    rig.call(DELETE, monday()).is("failed").says("pool I/O is suspended");
}

#[test]
fn a_write_that_did_nothing_has_failed() {
    let rig = Rig::new(Version::V25_10);
    rig.nas.spoil("snapshot.delete", Fault::Result(json!(true)));
    rig.run(DELETE, monday()).is("failed").says("does not show the snapshot gone");
    rig.nas.spoil("snapshot.create", Fault::Result(json!({"id": "tank/data@new"})));
    rig.run(CREATE, taking("new")).is("failed").says("does not show the new snapshot");
}

#[test]
fn the_read_key_cannot_delete() {
    let rig = Rig::with(Version::V26, &[READER], "");
    rig.run(DELETE, monday()).is("failed").says("unauthorized").says("role");
    assert!(rig.has(MONDAY));
}

#[test]
fn a_new_snapshot_is_undone_once() {
    for version in Version::ALL {
        let rig = Rig::new(version);
        rig.call(CREATE, taking("monday")).is("noop");
        rig.call(CREATE, json!({"dataset": "tank/none", "name": "new"})).is("refused").says("no dataset tank/none");
        let plan = rig.approved(CREATE, taking("new"));
        rig.nas.state().datasets.get_mut("tank/data").unwrap().used += 1 << 30;
        rig.send(&plan).is("executed");
        rig.nas.state().snapshots.get_mut("tank/data@new").unwrap().used += 4096;

        rig.run(UNDO, json!({"plan_id": plan.id})).is("executed");
        assert!(!rig.has("tank/data@new") && rig.has(MONDAY));
        rig.call(UNDO, json!({"plan_id": plan.id})).is("refused").says("only once");
    }
}

#[test]
fn an_undo_spares_another_snapshot_of_the_same_name() {
    let rig = Rig::new(Version::V26);
    let plan = rig.approved(CREATE, taking("new"));
    rig.send(&plan).is("executed");
    rig.nas.state().add_snapshot("tank/data@new");
    rig.call(UNDO, json!({"plan_id": plan.id})).is("refused").says("changed");
    assert_eq!(rig.nas.writes().len(), 1);
}

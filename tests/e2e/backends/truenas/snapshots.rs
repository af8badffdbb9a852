//! Deleting and taking snapshots.

use serde_json::{Value, json};

use super::{DELETE, MONDAY, Setup, monday};
use crate::simulators::truenas::{Fault, READER, Version};
use crate::support::{EntryPoint, assert_mentions};

const CREATE: &str = "truenas_snapshot_create";
const UNDO: &str = "pawl_undo";

fn taking(name: &str) -> Value {
    json!({"dataset": "tank/data", "name": name})
}

#[test]
fn a_delete_sends_only_what_was_approved_and_only_with_the_write_key() {
    for version in Version::ALL {
        let setup = Setup::new(version);
        setup.nas.state().add_snapshot("tank/data@monday2");
        let plan = setup.approved(DELETE, monday());
        assert_eq!((&plan.preview["risk"], &plan.preview["reversible"]), (&json!("high"), &json!(false)));
        assert_mentions(&plan.preview["notes"].to_string(), &["Frees about 3.0 MiB"]);
        assert_eq!(plan.preview["effects"][0]["params"], json!([MONDAY, {"defer": false, "recursive": false}]));

        setup.nas.state().snapshots.get_mut(MONDAY).unwrap().used *= 2;
        setup.send(&plan).is("executed");
        assert!(!setup.has(MONDAY) && setup.has("tank/data@monday2"));
        assert_eq!(setup.client.confirm(&plan)["replayed"], true);
        setup.call(DELETE, monday()).is("noop");
        setup.call(UNDO, json!({"plan_id": plan.id})).is("refused").says("irreversible");

        let by_writer = setup.nas.calls("").into_iter().filter(|call| call.user == Some("writer"));
        assert_eq!(Vec::from_iter(by_writer.map(|call| call.method)), [format!("{}.delete", version.snapshots())]);
        assert_eq!(setup.nas.writes().len(), 1);
        assert!(setup.nas.calls("snapshot.query").iter().all(|call| call.params[0] == json!([["id", "=", MONDAY]])));
    }
}

#[test]
fn a_held_or_cloned_snapshot_is_refused() {
    for version in Version::ALL {
        let setup = Setup::new(version);
        for tag in ["truenas", "replication"] {
            setup.nas.state().add_snapshot(MONDAY).holds.push(tag);
            setup.call(DELETE, monday()).is("refused").says("is held");
        }
        setup.nas.state().add_snapshot(MONDAY);
        setup.nas.state().add_dataset("tank/copy").origin = Some(MONDAY.into());
        setup.call(DELETE, monday()).is("refused").says("clones (tank/copy)");
        assert!(setup.nas.writes().is_empty());
    }
}

#[test]
fn a_name_that_could_mean_other_snapshots_reaches_no_backend() {
    let setup = Setup::new(Version::V26);
    for id in ["tank/data", "tank/data@", "tank/data@a%z", "tank/data@a,b", "tank/data@*", "tank//data@a", "tank@a\n"] {
        setup.call(DELETE, json!({"id": id})).is("invalid");
    }
    for name in ["a@b", "a/b", &"n".repeat(250)] {
        setup.call(CREATE, taking(name)).is("invalid");
    }
    assert!(setup.nas.calls("").is_empty());
}

#[test]
fn a_re_created_or_newly_held_target_makes_a_plan_stale() {
    let setup = Setup::new(Version::V25_04);
    setup.stale_after(DELETE, monday(), |nas| _ = nas.state().add_snapshot(MONDAY));
    setup.stale_after(DELETE, monday(), |nas| nas.state().snapshots.get_mut(MONDAY).unwrap().holds.push("keep"));
    setup.stale_after(CREATE, taking("new"), |nas| _ = nas.state().add_dataset("tank/data"));
}

#[test]
fn nonsense_is_never_read_as_absent_or_safe() {
    let setup = Setup::new(Version::V25_10);
    let row = |id: &str, userrefs: Value| {
        let one = json!({"rawvalue": "1"});
        let properties = json!({"guid": one, "creation": one, "used": one, "referenced": one, "userrefs": userrefs});
        json!([{"id": id, "properties": properties}])
    };
    let unheld = json!({"rawvalue": "0"});
    setup.nas.inject_fault("snapshot.query", Fault::Result(row(MONDAY, unheld.clone())));
    setup.call(DELETE, monday()).is("planned");
    let unsound = [row("tank@other", unheld), row(MONDAY, Value::Null), row(MONDAY, json!({"rawvalue": "-"}))];
    for result in unsound.into_iter().chain([Value::Null, json!({})]) {
        setup.nas.inject_fault("snapshot.query", Fault::Result(result));
        setup.call(DELETE, monday()).is("failed").says("nonsense");
    }
    setup.nas.inject_fault("dataset.query", Fault::Error("pool I/O is suspended".into()));
    setup.call(DELETE, monday()).is("failed").says("pool I/O is suspended");
}

#[test]
fn a_write_that_did_nothing_has_failed() {
    let setup = Setup::new(Version::V25_10);
    setup.nas.inject_fault("snapshot.delete", Fault::Result(json!(true)));
    setup.run(DELETE, monday()).is("failed").says("does not show the snapshot gone");
    setup.nas.inject_fault("snapshot.create", Fault::Result(json!({"id": "tank/data@new"})));
    setup.run(CREATE, taking("new")).is("failed").says("does not show the new snapshot");
}

#[test]
fn the_read_key_cannot_delete() {
    let setup = Setup::with(Version::V26, &[READER], "");
    setup.run(DELETE, monday()).is("failed").says("unauthorized").says("role");
    assert!(setup.has(MONDAY));
}

#[test]
fn a_new_snapshot_is_undone_once() {
    for version in Version::ALL {
        let setup = Setup::new(version);
        setup.call(CREATE, taking("monday")).is("noop");
        setup.call(CREATE, json!({"dataset": "tank/none", "name": "new"})).is("refused").says("no dataset tank/none");
        let plan = setup.approved(CREATE, taking("new"));
        setup.nas.state().datasets.get_mut("tank/data").unwrap().used += 1 << 30;
        setup.send(&plan).is("executed");
        setup.nas.state().snapshots.get_mut("tank/data@new").unwrap().used += 4096;

        setup.run(UNDO, json!({"plan_id": plan.id})).is("executed");
        assert!(!setup.has("tank/data@new") && setup.has(MONDAY));
        setup.call(UNDO, json!({"plan_id": plan.id})).is("refused").says("only once");
    }
}

#[test]
fn an_undo_spares_another_snapshot_of_the_same_name() {
    let setup = Setup::new(Version::V26);
    let plan = setup.approved(CREATE, taking("new"));
    setup.send(&plan).is("executed");
    setup.nas.state().add_snapshot("tank/data@new");
    setup.call(UNDO, json!({"plan_id": plan.id})).is("refused").says("changed");
    assert_eq!(setup.nas.writes().len(), 1);
}

//! An effect reaches only the file that was previewed. The rogue's fingerprints never change, so it is no help.

use std::fs;

use serde_json::{Value, json};

use super::{Cage, NO_FILES};
use crate::support::{Door, eventually};

const THREE: [&str; 3] = ["first", "second", "third"];

fn replace(cage: &Cage, name: &str) {
    fs::write(cage.data("new"), "new").unwrap();
    fs::rename(cage.data("new"), cage.data(name)).unwrap();
}

#[test]
fn a_file_that_is_replaced_or_appears_after_the_approval_makes_the_plan_stale() {
    let cage = Cage::new();
    fs::write(cage.data("present"), "old").unwrap();
    for (tool, path) in [("removes_path", "present"), ("replaces_path", "present"), ("replaces_path", "absent")] {
        let plan = cage.approved(tool, json!({"path": path}));
        replace(&cage, path);
        cage.client.redeem(&plan).is("stale").changed(false).says(&format!("`data/{path}`"));
        assert_eq!(fs::read_to_string(cage.data(path)).unwrap(), "new");
    }
}

#[test]
fn a_file_that_is_replaced_in_mid_plan_survives_and_stops_the_plan() {
    let cage = Cage::new();
    for tool in ["swallows_errors", "traps_on_error"] {
        THREE.iter().chain(&["hold"]).for_each(|name| fs::write(cage.data(name), "old").unwrap());
        let plan = cage.approved(tool, json!({}));
        let call = cage.client.send_call(&plan.tool, plan.confirming());
        eventually("the first file has gone", || !cage.data("first").exists());
        replace(&cage, "second");
        fs::remove_file(cage.data("hold")).unwrap();
        cage.client.answer(call);

        cage.client.redeem(&plan).is("failed").changed(Value::Null).says("`data/second`").says("1 of 3 effects sent");
        assert_eq!(cage.take_files(), ["second", "third"], "{tool}");
    }
}

#[test]
fn a_plans_own_effects_are_not_taken_for_changes() {
    let cage = Cage::new();
    fs::write(cage.data("first"), "linked").unwrap();
    for link in &THREE[1..] {
        fs::hard_link(cage.data("first"), cage.data(link)).unwrap();
    }
    cage.run("traps_on_error").is("executed");
    assert_eq!(cage.take_files(), NO_FILES);

    // The file is absent the first time, and present the second.
    for _ in 0..2 {
        cage.client.redeem(&cage.approved("touches_path_thrice", json!({"path": "file"}))).is("executed");
        assert_eq!(fs::read_to_string(cage.data("file")).unwrap(), "created");
    }
    assert_eq!(cage.take_files(), ["file"]);
}

//! An effect reaches only the file that was previewed. The rogue's fingerprints never change, so only the host's own
//! check can notice a replaced file.

use std::fs;

use serde_json::{Value, json};

use super::{NO_FILES, RogueServer};
use crate::support::{EntryPoint, eventually};

const THREE: [&str; 3] = ["first", "second", "third"];

fn replace(rogue: &RogueServer, name: &str) {
    fs::write(rogue.data("new"), "new").unwrap();
    fs::rename(rogue.data("new"), rogue.data(name)).unwrap();
}

#[test]
fn a_file_that_is_replaced_or_appears_after_the_approval_makes_the_plan_stale() {
    let rogue = RogueServer::new();
    fs::write(rogue.data("present"), "old").unwrap();
    for (tool, path) in [("removes_path", "present"), ("replaces_path", "present"), ("replaces_path", "absent")] {
        let plan = rogue.approved(tool, json!({"path": path}));
        replace(&rogue, path);
        rogue.client.redeem(&plan).is("stale").changed(false).says(&format!("`data/{path}`"));
        assert_eq!(fs::read_to_string(rogue.data(path)).unwrap(), "new");
    }
}

#[test]
fn a_file_that_is_replaced_in_mid_plan_survives_and_stops_the_plan() {
    let rogue = RogueServer::new();
    for tool in ["swallows_errors", "traps_on_error"] {
        THREE.iter().chain(&["hold"]).for_each(|name| fs::write(rogue.data(name), "old").unwrap());
        let plan = rogue.approved(tool, json!({}));
        let call = rogue.client.send_call(&plan.tool, plan.confirming());
        eventually("the first file has gone", || !rogue.data("first").exists());
        replace(&rogue, "second");
        fs::remove_file(rogue.data("hold")).unwrap();
        rogue.client.answer(call);

        rogue.client.redeem(&plan).is("failed").changed(Value::Null).says("`data/second`").says("1 of 3 effects sent");
        assert_eq!(rogue.take_files(), ["second", "third"], "{tool}");
    }
}

#[test]
fn a_plans_own_effects_are_not_taken_for_changes() {
    let rogue = RogueServer::new();
    fs::write(rogue.data("first"), "linked").unwrap();
    for link in &THREE[1..] {
        fs::hard_link(rogue.data("first"), rogue.data(link)).unwrap();
    }
    rogue.run("traps_on_error").is("executed");
    assert_eq!(rogue.take_files(), NO_FILES);

    // The file is absent the first time, and present the second.
    for _ in 0..2 {
        rogue.client.redeem(&rogue.approved("touches_path_thrice", json!({"path": "file"}))).is("executed");
        assert_eq!(fs::read_to_string(rogue.data("file")).unwrap(), "created");
    }
    assert_eq!(rogue.take_files(), ["file"]);
}

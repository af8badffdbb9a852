//! The key with which secret arguments are hashed, which is in the home and never in the store.

use std::fs;

use crate::support::postgres::{Cluster, new_schema};
use crate::support::{ADD, EntryPoint, Home, Plan, assert_mentions, valued};

#[test]
fn nothing_that_is_stored_about_a_secret_follows_from_the_store_and_a_guess() {
    let home = Home::new();
    let backup = home.backup();
    // Each restored home makes its own key, so the same store and the same secret give different digests.
    let [first, second] = [(); 2].map(|()| {
        let copy = home.restored_from(&backup);
        copy.set_read_only(false);
        let plan = copy.plan(ADD, valued("KEY", "hunter2"));
        assert!(!copy.store_holds(fs::read_to_string(copy.join("pawl.key")).unwrap().trim()));
        [plan.preview["digest"].to_string(), copy.text("SELECT intent FROM plans")]
    });
    assert!(first[0] != second[0] && first[1] != second[1]);
}

#[test]
fn a_token_is_still_held_to_its_secret_before_and_after_it_is_spent() {
    let home = Home::new();
    let plan = home.approved(&home, ADD, valued("KEY", "right"));
    let other = Plan { arguments: valued("KEY", "wrong"), ..plan.clone() };
    home.confirm(&other).is("refused");
    home.confirm(&plan).is("executed");
    home.confirm(&other).is("refused");
    assert_eq!(fs::read_to_string(home.secret_path("KEY")).unwrap(), "right");
    fs::remove_file(home.join("pawl.key")).unwrap();
    home.confirm(&plan).is("executed");
}

#[test]
#[ignore = "needs PostgreSQL; run scripts/test-full"]
fn on_postgres_a_replica_with_no_key_or_another_is_told_so() {
    let cluster = Cluster::start();
    let home = Home::on(&new_schema(&cluster.url()));
    let (replica, plan) = (home.draft(|config| config), home.approved(&home, ADD, valued("KEY", "value")));
    let key = fs::read_to_string(home.join("pawl.key")).unwrap();
    for other_key in [None, Some("f".repeat(64))] {
        other_key.iter().for_each(|key| fs::write(replica.join("pawl.key"), key).unwrap());
        assert_mentions(&replica.pawl(&["doctor"]).refused().stdout, &["same pawl.key"]);
        replica.confirm(&plan).is("failed").changed(false).says("pawl.key");
        replica.call(ADD, valued("KEY", "value")).is("failed").says("pawl.key");
        home.planned_removal(&replica, "NO_SECRET");
    }
    fs::write(replica.join("pawl.key"), format!("\u{feff}{}\r\n", key.trim())).unwrap();
    replica.pawl(&["doctor"]).ok();
    replica.confirm(&plan).is("executed");
    assert!(home.has_secret("KEY"));
}

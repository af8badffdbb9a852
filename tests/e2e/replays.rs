//! A spent token fetches its outcome, and says that it is a replay.

use serde_json::json;

use crate::support::{ADD, EntryPoint, Home, Plan, valued};

#[test]
fn whatever_has_since_happened_to_its_plugin() {
    let home = Home::new();
    let added = home.approved(&home, ADD, valued("KEY", "value"));
    home.redeem(&added).is("executed");
    let undo = home.approved(&home, "pawl_undo", json!({"plan_id": added.id}));
    home.redeem(&undo).is("executed");
    home.put_secret("KEY");

    let config = home.config();
    for edited in
        [config.replace("secrets/global", "secrets/workspace"), config.replace("plugins.secrets", "plugins.kept")]
    {
        home.write_config(&edited);
        for plan in [&added, &undo] {
            assert_eq!(home.confirm(plan).is("executed").changed(true)["replayed"], true);
        }
    }
    home.write_config(&config);
    assert!(home.confirm(&Plan { arguments: json!({"plan_id": undo.id}), ..undo }).is_error());
    assert!(home.has_secret("KEY"));
}

#[test]
fn of_many_calls_at_once_only_the_one_that_ran_it_is_not_a_replay() {
    let home = Home::new();
    let clients = [home.client(), home.client()];
    let plan = home.approved_removal(&home, "KEY");
    let calls: Vec<_> =
        clients.iter().cycle().take(40).map(|it| (it, it.send_call(&plan.tool, plan.confirming()))).collect();
    let answers = calls.into_iter().map(|(client, call)| client.answer(call).is("executed"));
    assert_eq!(answers.filter(|answer| answer["replayed"] == true).count(), 39);
}

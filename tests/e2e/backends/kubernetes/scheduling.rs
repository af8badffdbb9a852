//! Changing CronJobs on a real cluster.

use reqwest::Method;
use serde_json::json;

use super::objects::cron_job;
use super::real::{Case, Setup};
use super::{UPDATE, named, patch_of};
use crate::support::EntryPoint;

pub const CASES: &[Case] = &[
    ("reschedule", an_update_shows_old_and_new_and_its_undo_restores_them),
    ("rescheduled", a_plan_and_an_undo_hold_only_for_the_cron_job_that_they_saw),
    ("dialect", pawl_and_the_server_agree_on_what_is_valid),
];

fn an_update_shows_old_and_new_and_its_undo_restores_them(setup: &Setup) {
    let backup = setup.create(cron_job("backup", "0 3 * * *"));
    let original = setup.spec(&backup);
    setup.call(UPDATE, named("backup")).is("invalid").says("at least one");
    setup.call(UPDATE, json!({"name": "other", "suspend": true})).is("invalid").says("there is no CronJob");
    setup.call(UPDATE, json!({"name": "backup", "schedule": "0 3 * * *", "time_zone": ""})).is("noop");

    let update = json!({"name": "backup", "schedule": "@weekly", "time_zone": "Asia/Tokyo", "suspend": true});
    let plan = setup.approved(UPDATE, update);
    let change = &plan.preview["changes"][0];
    assert_eq!(
        change["before"],
        json!({"schedule": "0 3 * * *", "time_zone": null, "suspend": false, "generation": 1})
    );
    assert_eq!(
        change["after"],
        json!({"schedule": "@weekly", "time_zone": "Asia/Tokyo", "suspend": true, "generation": 2})
    );
    assert!(setup.writes().is_empty());
    setup.client.redeem(&plan).is("executed");
    assert_eq!(setup.writes(), [json!(["patch", backup, patch_of(&plan)])]);
    let spec = setup.spec(&backup);
    assert_eq!(json!([spec["schedule"], spec["timeZone"], spec["suspend"]]), json!(["@weekly", "Asia/Tokyo", true]));

    setup.call(UPDATE, json!({"name": "backup", "schedule": "@weekly", "time_zone": ""})).is("noop");
    let removal = setup.call(UPDATE, json!({"name": "backup", "remove_time_zone": true})).is("planned");
    assert_eq!(removal["plan"]["changes"][0]["after"]["time_zone"], json!(null));

    setup.undo(&plan);
    assert_eq!(setup.spec(&backup), original);
}

fn a_plan_and_an_undo_hold_only_for_the_cron_job_that_they_saw(setup: &Setup) {
    let (backup, suspend) = (setup.create(cron_job("backup", "@daily")), json!({"name": "backup", "suspend": true}));
    let plan = setup.approved(UPDATE, suspend.clone());
    setup.cluster.delete(&format!("{backup}?propagationPolicy=Background"));
    setup.create(cron_job("backup", "@daily"));
    setup.client.redeem(&plan).is("stale");

    let plan = setup.approved(UPDATE, suspend);
    setup.cluster.edit(&format!("{backup}/status"), json!({"status": {"lastScheduleTime": "2026-01-01T00:00:00Z"}}));
    setup.client.redeem(&plan).is("executed");
    setup.cluster.edit(&backup, json!({"spec": {"schedule": "@hourly"}}));
    setup.cannot_undo(&plan).says("changed");
    assert_eq!(setup.writes().len(), 1);
}

const SCHEDULES: &str = "\
    */5 * * * *|5/10 * * * *|*/90 * * * *|0 0 1,15 jan-JUN ?|? ? * * *|30 2 * JUL WED|0 0 * * 0-6/7|\
    0 0 * * SUN-SAT|0 0 30 2 *| 0  0 * * * |@yearly|@annually|@monthly|@weekly|@daily|@midnight|@hourly|@every 1h30m|\
    @every 1.5h||nightly|* * * *|0 * * * * *|60 * * * *|0 24 * * *|0 0 0 * *|0 0 * 13 *|0 0 * * 7|0 0 * * 5-7|\
    0 0 * * FRI-SUN|5-1 * * * *|*/0 * * * *|/5 * * * *|0 0 L * *|0 0 15W * *|0 0 * * 1#2|0 0 * * 5L|0 0 1 * +MON|\
    @reboot|@DAILY| @daily|@every 1d|@every|TZ=UTC 0 0 * * *|CRON_TZ=Asia/Tokyo @daily";
const ZONES: &str = "UTC|Etc/GMT+5|America/Argentina/Buenos_Aires|Local|europe/paris|Mars/Olympus|+02:00|CEST";

fn pawl_and_the_server_agree_on_what_is_valid(setup: &Setup) {
    let job = setup.create(cron_job("job", "1 1 1 1 1"));
    let mut disputed = Vec::new();
    for (argument, field, values) in [("schedule", "schedule", SCHEDULES), ("time_zone", "timeZone", ZONES)] {
        for value in values.split('|') {
            let (path, patch) = (format!("{job}?dryRun=All"), json!({"spec": {field: value}}).to_string());
            let (status, _) = setup.cluster.send(Method::PATCH, &path, "application/merge-patch+json", patch).unwrap();
            let answer = setup.call(UPDATE, json!({"name": "job", argument: value}));
            match (status, answer.status()) {
                (200, "planned") => {}
                (422, "invalid") => _ = answer.says(&format!("`{argument}`")),
                (_, ours) => disputed.push(format!("{value:?} is {ours}, and the server says {status}")),
            }
        }
    }
    assert!(disputed.is_empty(), "{disputed:#?}");
    assert!(setup.writes().is_empty());
}

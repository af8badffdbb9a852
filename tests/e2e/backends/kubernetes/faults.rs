//! Faults that a real API server cannot be made to show, from a mock with one Deployment and one CronJob.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::objects::{autoscaler, cron_job, deployment, stateful_set};
use super::{SCALE, STOP, UPDATE, WORKLOADS, named};
use crate::support::mock::{HttpMock, Request, Response};
use crate::support::{Answer, EntryPoint, Home};

/// An object as the server would have filled it in.
fn stored(mut object: Value) -> Value {
    object["metadata"]["namespace"] = "default".into();
    object["metadata"]["uid"] = "first".into();
    object["status"] = json!({});
    object
}

/// The answer to a read, before or after the writes of these tests have taken effect.
fn read(request: &Request, written: bool) -> Response {
    let mut job = cron_job("backup", "CRON_TZ=UTC @daily");
    job["spec"]["suspend"] = written.into();
    match request.path().split_once("/namespaces/default/").unwrap().1 {
        "deployments/web" => Response::json(200, stored(deployment("web", if written { 0 } else { 3 }))),
        "cronjobs/backup" => Response::json(200, stored(job)),
        list if !list.contains('/') => Response::json(200, json!({"metadata": {}, "items": []})),
        _ => Response::json(404, json!({"kind": "Status", "reason": "NotFound"})),
    }
}

fn home(mock: &HttpMock) -> Home {
    let home = Home::new();
    home.use_bundled_plugin("k8s", "kubernetes", &mock.url, &["read-token", "write-token"], "");
    home
}

/// A mock that gives this answer for paths that end with `ending`.
fn answering(ending: &'static str, status: u16, body: String) -> HttpMock {
    HttpMock::start(None, move |request| {
        if request.path().ends_with(ending) { Response::Plain(status, body.clone()) } else { read(request, false) }
    })
}

/// Executes a write whose patch gets `reply`, after which reads get `later`. The patch must be sent once.
fn execute(tool: &str, arguments: Value, reply: fn() -> Response, later: fn(&Request) -> Response) -> Answer {
    let patched = AtomicBool::new(false);
    let mock = HttpMock::start(None, move |request| match request.method.as_str() {
        "GET" if patched.load(Ordering::SeqCst) => later(request),
        "GET" => read(request, false),
        _ => {
            patched.store(true, Ordering::SeqCst);
            reply()
        }
    });
    let home = home(&mock);
    let client = home.client();
    let plan = home.approved(&client, tool, arguments);
    let answer = client.redeem(&plan);
    client.redeem(&plan).is(answer.status());
    assert_eq!(mock.take_requests().iter().filter(|request| request.method != "GET").count(), 1);
    answer
}

fn writes() -> [(&'static str, Value); 2] {
    [(STOP, named("web")), (UPDATE, json!({"name": "backup", "suspend": true}))]
}

fn ok() -> Response {
    Response::json(200, json!({}))
}

#[test]
fn a_200_that_did_nothing_is_a_failure() {
    for (tool, arguments) in writes() {
        execute(tool, arguments, ok, |request| read(request, false)).is("failed").says("does not read back");
    }
}

#[test]
fn an_admission_webhook_that_is_down_is_a_failure() {
    let down = || Response::json(500, json!({"kind": "Status", "message": "failed calling webhook"}));
    for (tool, arguments) in writes() {
        execute(tool, arguments, down, |request| read(request, false)).is("failed").says("failed calling webhook");
    }
}

#[test]
fn a_lost_reply_is_confirmed_by_reading_or_else_unknown() {
    for (tool, arguments) in writes() {
        execute(tool, arguments, Response::hang_up, |request| read(request, true)).is("executed").changed(true);
    }
    execute(STOP, named("web"), Response::hang_up, |request| read(request, false)).is("unknown").changed(Value::Null);
}

#[test]
fn a_read_back_of_nonsense_or_of_a_recreated_object_confirms_nothing() {
    execute(STOP, named("web"), ok, |_| ok()).is("unknown").says("could not be read back");
    let recreated = |_: &Request| {
        let mut web = stored(deployment("web", 0));
        web["metadata"]["uid"] = "second".into();
        Response::json(200, web)
    };
    execute(STOP, named("web"), ok, recreated).is("failed");
}

#[test]
fn a_guard_whose_read_fails_gives_no_plan() {
    for (ending, status, body, why) in [
        ("deployments/web", 200, "<html>".into(), "nonsense"),
        ("statefulsets/web", 200, stored(stateful_set("web", 1, "Archive")).to_string(), "nonsense"),
        ("autoscalers", 200, "{}".into(), "nonsense"),
        ("autoscalers", 404, String::new(), "HTTP 404"),
        ("autoscalers", 403, String::new(), "unauthorized"),
        ("budgets", 503, String::new(), "unavailable"),
    ] {
        let mock = answering(ending, status, body);
        home(&mock).client().call(STOP, named("web")).is("failed").says(why);
    }
}

#[test]
fn an_autoscaler_on_a_later_page_is_found() {
    let mock = HttpMock::start(None, |request| match request.target.split_once("autoscalers?") {
        Some((_, query)) if query.contains("continue=more") => {
            Response::json(200, json!({"metadata": {}, "items": [stored(autoscaler("last", "Deployment", "web"))]}))
        }
        Some(_) => Response::json(200, json!({"metadata": {"continue": "more"}, "items": []})),
        None => read(request, false),
    });
    home(&mock).client().call(STOP, named("web")).is("refused").says("autoscaler last");
}

#[test]
fn an_expired_cursor_and_a_dropped_connection_are_told_apart() {
    let list = json!({"namespace": "default", "after": "Deployment:old"});
    let expired = answering("deployments", 410, String::new());
    home(&expired).client().call(WORKLOADS, list.clone()).is("invalid").says("`after`");
    let down = HttpMock::start(None, |_| Response::hang_up());
    home(&down).client().call(WORKLOADS, list).is("failed").says("dropped the connection");
}

#[test]
fn replacing_a_schedule_that_could_not_be_put_back_says_so() {
    let mock = HttpMock::start(None, |request| read(request, false));
    let plan = home(&mock).client().plan(UPDATE, json!({"name": "backup", "schedule": "@daily"}));
    assert_eq!((&plan.preview["risk"], &plan.preview["reversible"]), (&json!("high"), &json!(false)));
    assert!(plan.preview["summary"].as_str().unwrap().contains("cannot be undone"));
}

#[test]
fn a_bad_argument_is_named_and_reaches_no_server() {
    let mock = HttpMock::start(None, |request| read(request, false));
    let home = home(&mock);
    let client = home.client();
    for (tool, argument, value) in [
        (STOP, "name", json!("web/status")),
        (STOP, "namespace", json!("..")),
        (STOP, "kind", json!("DaemonSet")),
        (SCALE, "replicas", json!(-1)),
        (UPDATE, "schedule", json!("61 * * * *")),
        (UPDATE, "schedule", json!("TZ=UTC 0 0 * * *")),
        (UPDATE, "time_zone", json!("Mars/Olympus")),
    ] {
        let mut arguments = named("web");
        arguments[argument] = value;
        client.call(tool, arguments).is("invalid").says(argument);
    }
    assert!(mock.take_lines().is_empty());
}

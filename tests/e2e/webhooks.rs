//! Webhook notices are signed, in order, sent from the store, and never delay a call.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;

use crate::support::mock::{HttpMock, Request, Response};
use crate::support::{ADD, EntryPoint, Home, assert_mentions, eventually, fixture, valued};

const KEY: &[u8] = b"a signing key of thirty-two bytes";

/// A receiver that answers with whatever status it is set to.
struct Receiver {
    mock: HttpMock,
    status: Arc<AtomicU16>,
}

impl Receiver {
    fn for_home(home: &Home, keys: &str) -> Self {
        let status = Arc::new(AtomicU16::new(200));
        let answer = Arc::clone(&status);
        let mock = HttpMock::start(None, move |_| Response::Plain(answer.load(Ordering::SeqCst), String::new()));
        fs::write(home.join("hook"), format!("whsec_{}\r\n", STANDARD.encode(KEY))).unwrap();
        home.append_config(&format!(
            "[[webhooks]]\nurl = \"{}/T0KEN\"\nsecret = {{ file = \"hook\" }}\n{keys}",
            mock.url
        ));
        Self { mock, status }
    }

    /// Takes the mock's requests until one holds `text`, and returns them all.
    fn until(&self, text: &str) -> Vec<Request> {
        let mut seen = Vec::new();
        eventually(&format!("a notice holds {text}"), || {
            seen.extend(self.mock.take_requests());
            seen.iter().any(|request| request.body.contains(text))
        });
        seen
    }
}

fn types(notices: &[Request]) -> Vec<String> {
    notices.iter().map(|notice| notice.json()["type"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn request_decision_and_outcome_arrive_signed_once_and_without_the_secret() {
    const MARKER: &str = "marker-5b1e";
    let home = Home::new();
    let receiver = Receiver::for_home(&home, "");
    let _servers = [home.server(), home.server()];
    let unasked = home.planned_removal(&home, "KEY");
    home.call("pawl_cancel", json!({"plan_id": unasked.id}));
    let plan = home.approved(&home, ADD, valued("NEW", MARKER));
    home.redeem(&plan).is("executed");

    let notices = receiver.until("plan.executed");
    assert_eq!(types(&notices), ["plan.requested", "plan.approved", "plan.executed"]);
    for notice in notices {
        let [id, time, signature] =
            ["id", "timestamp", "signature"].map(|name| notice.header(&format!("webhook-{name}")).unwrap());
        let signed =
            Hmac::<sha2::Sha256>::new_from_slice(KEY).unwrap().chain_update(format!("{id}.{time}.{}", notice.body));
        assert_eq!(signature, format!("v1,{}", STANDARD.encode(signed.finalize().into_bytes())));
        assert_eq!(notice.json()["data"]["plan"], plan.id);
        assert!(!notice.body.contains(MARKER) && !notice.body.contains(&plan.token));
    }
}

#[test]
fn a_dead_receiver_delays_no_call_and_a_crash_loses_no_notice() {
    let home = Home::new();
    let receiver = Receiver::for_home(&home, "");
    receiver.status.store(503, Ordering::SeqCst);
    let client = home.client();
    let plan = home.approved_removal(&client, "KEY");
    client.redeem(&plan).is("executed");
    let refused = receiver.until("plan.requested");
    eventually("the failure is logged", || client.stderr().contains("tried again"));
    client.kill();
    assert!(!client.stderr().contains("T0KEN"));

    receiver.mock.take_requests();
    receiver.status.store(200, Ordering::SeqCst);
    let _server = home.server();
    let notices = receiver.until("plan.executed");
    assert_eq!(types(&notices), ["plan.requested", "plan.approved", "plan.executed"]);
    assert_eq!(notices[0].header("webhook-id"), refused[0].header("webhook-id"));
}

#[test]
fn slack_gets_only_the_events_asked_for_with_others_text_inert() {
    let home = Home::new();
    home.add_plugin("rogue", &fixture("rogue"), "dirs = { data = \"secrets/global\" }");
    let receiver = Receiver::for_home(&home, "format = \"slack\"\nevents = [\"decision\"]");
    let _server = home.server();
    let plan = home.request("rogue_spoofs_prompt", json!({}));
    home.pawl_as(&home.admin, &["deny", &plan.id, "--reason", "`<!channel>"]).ok();
    let [notice] = receiver.until("denied").try_into().unwrap();
    let text = notice.json()["text"].as_str().unwrap().to_owned();
    assert_mentions(
        &text,
        &["&lt;!channel&gt;", "&lt;script&gt;", "the real summary", &format!("/plans/{}|", plan.id)],
    );
    assert_eq!(text.matches('<').count(), 1, "{text}");
}

#[test]
fn a_webhook_that_would_be_unsigned_or_in_clear_stops_the_server() {
    for (table, words) in [
        ("url = \"https://hooks.invalid\"", "secret"),
        ("url = \"http://hooks.invalid/T0KEN\"\nformat = \"slack\"", "https://"),
        ("url = \"https://hooks.invalid\"\nsecret = { file = \"pawl.toml\" }", "whsec_"),
    ] {
        let home = Home::new();
        home.append_config(&format!("[[webhooks]]\n{table}"));
        let said = home.pawl(&["serve"]).refused().stderr;
        assert_mentions(&said, &["pawl.toml:", words]);
        assert!(!said.contains("T0KEN"));
    }
}

#[test]
fn two_webhooks_that_would_share_a_place_in_the_log_stop_the_server() {
    let home = Home::new();
    for event in ["request", "decision"] {
        home.append_config(&format!(
            "[[webhooks]]\nurl = 'https://hooks.invalid'\nformat = 'slack'\nevents = ['{event}']"
        ));
    }
    assert_mentions(&home.pawl(&["serve"]).refused().stderr, &["pawl.toml:", "`events`"]);
}

#[test]
fn an_outage_does_not_count_toward_skipping_a_notice() {
    let home = Home::new();
    let statuses = std::sync::Mutex::new([503, 503, 503, 503, 400].into_iter());
    let mock =
        HttpMock::start(None, move |_| Response::Plain(statuses.lock().unwrap().next().unwrap_or(200), String::new()));
    home.append_config(&format!("[[webhooks]]\nurl = '{}'\nformat = 'slack'", mock.url));
    let _server = home.server();
    home.requested_removal(&home, "KEY");
    for _ in 0..6 {
        eventually("it is sent again", || !mock.take_requests().is_empty());
    }
}

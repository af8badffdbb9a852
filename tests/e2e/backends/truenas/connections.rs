//! The host's side of JSON-RPC: logins, trust, retries and failures.

use std::fs;

use serde_json::{Value, json};
use tokio::net::TcpSocket;

use super::{DELETE, MONDAY, Rig, monday};
use crate::simulators::truenas::{ADMIN, Fault, READER, TrueNas, Version, WRITER};
use crate::support::mock::Certificate;
use crate::support::{Answer, Client, Door, Home, assert_mentions};

const POOLS: &str = "truenas_pools";
const QUERY: &str = "pool.query";

/// Makes one call to the backend, if all goes well.
#[track_caller]
fn read(client: &Client) -> Answer {
    client.call(POOLS, json!({}))
}

fn key(credential: &str) -> &str {
    credential.split_once(':').unwrap().1
}

#[test]
fn one_login_serves_many_calls_at_once() {
    let rig = Rig::with(Version::V25_10, &[ADMIN], "");
    let ask = |number| rig.client.send_call(POOLS, json!({"pool": if number % 2 == 0 { "tank" } else { "none" }}));
    for (number, id) in Vec::from_iter((0..40).map(ask)).into_iter().enumerate() {
        assert_eq!(rig.client.answer(id).is("ok")["output"]["items"].as_array().unwrap().len(), 1 - number % 2);
    }
    rig.run(DELETE, monday()).is("executed");
    assert_eq!((rig.nas.logins(), rig.nas.listener.connections()), (1, 1));
    let login = json!([{"mechanism": "API_KEY_PLAIN", "username": "admin", "api_key": key(ADMIN)}]);
    assert_eq!(rig.nas.calls("auth.login_ex")[0].params, login);
}

#[test]
fn a_bare_key_logs_in_the_older_way() {
    let rig = Rig::with(Version::V25_04, &[key(READER)], "");
    read(&rig.client).is("ok");
    assert_eq!(rig.nas.calls("auth.login_with_api_key")[0].params, json!([key(READER)]));
    assert_eq!(rig.nas.logins(), 1);
}

#[test]
fn a_dropped_connection_is_opened_again_and_a_read_is_tried_twice() {
    let rig = Rig::new(Version::V26);
    rig.nas.spoil(QUERY, Fault::DropLater);
    read(&rig.client).is("ok");
    read(&rig.client).is("ok");
    assert_eq!((rig.nas.logins(), rig.nas.calls(QUERY).len()), (2, 2));

    rig.nas.spoil(QUERY, Fault::DropBefore);
    read(&rig.client).is("ok");
    assert_eq!((rig.nas.logins(), rig.nas.calls(QUERY).len()), (3, 4));

    (0..3).for_each(|_| rig.nas.spoil(QUERY, Fault::DropBefore));
    read(&rig.client).is("failed").says("dropped the connection");
    assert_eq!(rig.nas.calls(QUERY).len(), 6);
}

#[test]
fn an_effect_whose_reply_is_lost_is_never_sent_again() {
    let rig = Rig::with(Version::V25_10, &[ADMIN], "");
    rig.nas.spoil("snapshot.delete", Fault::DropAfter);
    rig.run(DELETE, monday()).is("executed");
    assert!(!rig.has(MONDAY));

    rig.nas.state().add_snapshot(MONDAY);
    rig.nas.spoil("snapshot.delete", Fault::DropBefore);
    let plan = rig.approved(DELETE, monday());
    rig.send(&plan).is("unknown").changed(Value::Null);
    rig.client.confirm(&plan).is("unknown");
    assert!(rig.has(MONDAY));
    assert_eq!(rig.nas.writes().len(), 2);
}

#[test]
fn an_effect_is_not_spent_on_a_connection_that_has_closed() {
    let rig = Rig::new(Version::V26);
    rig.nas.spoil("snapshot.delete", Fault::DropLater);
    for _ in 0..2 {
        rig.nas.state().add_snapshot(MONDAY);
        rig.run(DELETE, monday()).is("executed");
        assert!(!rig.has(MONDAY));
    }
    assert_eq!(rig.nas.logins(), 3);
}

#[test]
fn a_bad_key_is_not_tried_in_a_storm() {
    for credential in ["reader:9-WrongKey", "9-WrongKey", &format!("writer:{}", key(READER))] {
        let rig = Rig::with(Version::V25_10, &[credential], "");
        for id in Vec::from_iter((0..25).map(|_| rig.client.send_call(POOLS, json!({})))) {
            rig.client.answer(id).is("failed").says("unauthorized");
        }
        // A stalled machine may see the pause between logins run out.
        assert!((1..=2).contains(&rig.nas.logins()), "{} logins", rig.nas.logins());
        assert!(rig.nas.calls(QUERY).is_empty());
    }
}

#[test]
fn a_bad_write_key_sends_nothing_and_doctor_names_it() {
    let rig = Rig::with(Version::V26, &[READER, "writer:9-WrongKey"], "");
    let plan = rig.approved(DELETE, monday());
    rig.client.redeem(&plan).is("failed").changed(false).says("unauthorized");
    assert!(rig.nas.writes().is_empty());
    assert_mentions(&rig.home.pawl(&["doctor"]).refused().text(), &["accepts it", "write_credential", "AUTH_ERR"]);
}

#[test]
fn only_a_trusted_certificate_gets_the_key() {
    let certificate = Certificate::new();
    let nas = TrueNas::start(Version::V26, Some(&certificate));
    let read_trusting = |trusted: &Certificate| {
        ["ca_file = 'ca.pem'".into(), format!("fingerprint = {:?}", trusted.fingerprint)].map(|trust| {
            let home = nas.home(&[READER], &trust);
            fs::write(home.join("ca.pem"), &trusted.pem).unwrap();
            read(&home.client())
        })
    };
    for answer in read_trusting(&Certificate::new()) {
        answer.is("failed").says("not trusted");
    }
    assert!(nas.calls("").is_empty());
    for answer in read_trusting(&certificate) {
        answer.is("ok");
    }
    assert_eq!(nas.calls(QUERY).len(), 2);
}

#[test]
fn a_key_that_the_backend_echoes_reaches_no_result_log_or_record() {
    let rig = Rig::new(Version::V25_10);
    let echo = format!("saw {READER}, {} and {}", key(READER), key(WRITER));
    rig.nas.spoil("auth.login_ex", Fault::Result(json!({"response_type": echo})));
    let doctor = rig.home.pawl(&["doctor"]).refused().text();
    assert_mentions(&doctor, &["[redacted]"]);

    rig.nas.state().alerts[1]["formatted"] = echo.as_str().into();
    assert_mentions(&rig.call("truenas_alerts", json!({})).is("ok").to_string(), &["[redacted]"]);
    rig.nas.spoil(QUERY, Fault::Error(echo.clone()));
    read(&rig.client).is("failed").says("[redacted]");
    rig.nas.spoil("snapshot.delete", Fault::Error(echo));
    rig.run(DELETE, monday()).is("failed").says("[redacted]");

    rig.client.close();
    let seen = [doctor, rig.client.stdout(), rig.client.stderr(), json!(rig.home.audit()).to_string()].concat();
    assert!(!seen.contains(key(READER)) && !seen.contains(key(WRITER)), "{seen}");
}

#[test]
fn a_dataset_may_be_named_after_the_keys_user() {
    let rig = Rig::new(Version::V26);
    rig.nas.state().add_snapshot("tank/reader@writer");
    rig.run(DELETE, json!({"id": "tank/reader@writer"})).is("executed");
    assert!(!rig.has("tank/reader@writer"));
}

#[test]
fn notifications_are_skipped_and_other_text_is_nonsense() {
    let rig = Rig::new(Version::V25_10);
    let others = [json!({"method": "collection_update", "params": {}}), json!({"id": 999, "result": []})];
    for message in others {
        rig.nas.spoil(QUERY, Fault::Interject(message.to_string()));
        assert_eq!(read(&rig.client).is("ok")["output"]["items"][0]["name"], "tank");
    }
    assert_eq!(rig.nas.logins(), 1);
    (0..2).for_each(|_| rig.nas.spoil(QUERY, Fault::Interject("<html>".into())));
    read(&rig.client).is("failed").says("nonsense");
}

#[test]
fn a_silent_backend_is_slow_and_gets_a_new_connection() {
    let rig = Rig::with(Version::V25_10, &[READER], "limits = { time = '2s' }");
    rig.nas.spoil(QUERY, Fault::Silence);
    read(&rig.client).is("failed").says("too slow");
    read(&rig.client).is("ok");
    assert_eq!(rig.nas.logins(), 2);
}

#[test]
fn a_backend_that_is_down_or_a_wrong_path_is_named() {
    // Bound but not listening, so that the port stays this test's own.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let nas = TrueNas::start(Version::V26, None);
    let down = format!("ws://{}/api/current", closed.local_addr().unwrap());
    for (url, why) in [(down, "down"), (nas.url.replace("current", "v2.0"), "404")] {
        let home = Home::new();
        home.aim("truenas", "truenas", &url, &[READER], "");
        read(&home.client()).is("failed").says(why);
    }
}

//! The host's side of JSON-RPC: logins, trust, retries and failures.

use std::fs;

use serde_json::{Value, json};
use tokio::net::TcpSocket;

use super::{DELETE, MONDAY, Setup, monday};
use crate::simulators::truenas::{ADMIN, Fault, READER, TrueNas, Version, WRITER};
use crate::support::mock::Certificate;
use crate::support::{Answer, Client, EntryPoint, Home, assert_mentions};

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
    let setup = Setup::with(Version::V25_10, &[ADMIN], "");
    let ask = |number| setup.client.send_call(POOLS, json!({"pool": if number % 2 == 0 { "tank" } else { "none" }}));
    for (number, id) in Vec::from_iter((0..40).map(ask)).into_iter().enumerate() {
        assert_eq!(setup.client.answer(id).is("ok")["output"]["items"].as_array().unwrap().len(), 1 - number % 2);
    }
    setup.run(DELETE, monday()).is("executed");
    assert_eq!((setup.nas.logins(), setup.nas.listener.connections()), (1, 1));
    let login = json!([{"mechanism": "API_KEY_PLAIN", "username": "admin", "api_key": key(ADMIN)}]);
    assert_eq!(setup.nas.calls("auth.login_ex")[0].params, login);
}

#[test]
fn a_bare_key_logs_in_the_older_way() {
    let setup = Setup::with(Version::V25_04, &[key(READER)], "");
    read(&setup.client).is("ok");
    assert_eq!(setup.nas.calls("auth.login_with_api_key")[0].params, json!([key(READER)]));
    assert_eq!(setup.nas.logins(), 1);
}

#[test]
fn a_dropped_connection_is_opened_again_and_a_read_is_tried_twice() {
    let setup = Setup::new(Version::V26);
    setup.nas.inject_fault(QUERY, Fault::DropLater);
    read(&setup.client).is("ok");
    read(&setup.client).is("ok");
    assert_eq!((setup.nas.logins(), setup.nas.calls(QUERY).len()), (2, 2));

    setup.nas.inject_fault(QUERY, Fault::DropBefore);
    read(&setup.client).is("ok");
    assert_eq!((setup.nas.logins(), setup.nas.calls(QUERY).len()), (3, 4));

    (0..3).for_each(|_| setup.nas.inject_fault(QUERY, Fault::DropBefore));
    read(&setup.client).is("failed").says("dropped the connection");
    assert_eq!(setup.nas.calls(QUERY).len(), 6);
}

#[test]
fn an_effect_whose_reply_is_lost_is_never_sent_again() {
    let setup = Setup::with(Version::V25_10, &[ADMIN], "");
    setup.nas.inject_fault("snapshot.delete", Fault::DropAfter);
    setup.run(DELETE, monday()).is("executed");
    assert!(!setup.has(MONDAY));

    setup.nas.state().add_snapshot(MONDAY);
    setup.nas.inject_fault("snapshot.delete", Fault::DropBefore);
    let plan = setup.approved(DELETE, monday());
    setup.send(&plan).is("unknown").changed(Value::Null);
    setup.client.confirm(&plan).is("unknown");
    assert!(setup.has(MONDAY));
    assert_eq!(setup.nas.writes().len(), 2);
}

#[test]
fn an_effect_is_not_spent_on_a_connection_that_has_closed() {
    let setup = Setup::new(Version::V26);
    setup.nas.inject_fault("snapshot.delete", Fault::DropLater);
    for _ in 0..2 {
        setup.nas.state().add_snapshot(MONDAY);
        setup.run(DELETE, monday()).is("executed");
        assert!(!setup.has(MONDAY));
    }
    assert_eq!(setup.nas.logins(), 3);
}

#[test]
fn concurrent_calls_with_a_bad_key_do_not_each_log_in() {
    for credential in ["reader:9-WrongKey", "9-WrongKey", &format!("writer:{}", key(READER))] {
        let setup = Setup::with(Version::V25_10, &[credential], "");
        for id in Vec::from_iter((0..25).map(|_| setup.client.send_call(POOLS, json!({})))) {
            setup.client.answer(id).is("failed").says("unauthorized");
        }
        // On a slow machine the pause between logins may run out, which allows a second one.
        assert!((1..=2).contains(&setup.nas.logins()), "{} logins", setup.nas.logins());
        assert!(setup.nas.calls(QUERY).is_empty());
    }
}

#[test]
fn a_bad_write_key_sends_nothing_and_doctor_names_it() {
    let setup = Setup::with(Version::V26, &[READER, "writer:9-WrongKey"], "");
    let plan = setup.approved(DELETE, monday());
    setup.client.redeem(&plan).is("failed").changed(false).says("unauthorized");
    assert!(setup.nas.writes().is_empty());
    assert_mentions(&setup.home.pawl(&["doctor"]).refused().text(), &["accepts it", "write_credential", "AUTH_ERR"]);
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
    let setup = Setup::new(Version::V25_10);
    let echo = format!("saw {READER}, {} and {}", key(READER), key(WRITER));
    setup.nas.inject_fault("auth.login_ex", Fault::Result(json!({"response_type": echo})));
    let doctor = setup.home.pawl(&["doctor"]).refused().text();
    assert_mentions(&doctor, &["[redacted]"]);

    setup.nas.state().alerts[1]["formatted"] = echo.as_str().into();
    assert_mentions(&setup.call("truenas_alerts", json!({})).is("ok").to_string(), &["[redacted]"]);
    setup.nas.inject_fault(QUERY, Fault::Error(echo.clone()));
    read(&setup.client).is("failed").says("[redacted]");
    setup.nas.inject_fault("snapshot.delete", Fault::Error(echo));
    setup.run(DELETE, monday()).is("failed").says("[redacted]");

    setup.client.close();
    let seen = [doctor, setup.client.stdout(), setup.client.stderr(), json!(setup.home.audit()).to_string()].concat();
    assert!(!seen.contains(key(READER)) && !seen.contains(key(WRITER)), "{seen}");
}

#[test]
fn a_dataset_may_be_named_after_the_keys_user() {
    let setup = Setup::new(Version::V26);
    setup.nas.state().add_snapshot("tank/reader@writer");
    setup.run(DELETE, json!({"id": "tank/reader@writer"})).is("executed");
    assert!(!setup.has("tank/reader@writer"));
}

#[test]
fn notifications_are_skipped_and_other_text_is_nonsense() {
    let setup = Setup::new(Version::V25_10);
    let others = [json!({"method": "collection_update", "params": {}}), json!({"id": 999, "result": []})];
    for message in others {
        setup.nas.inject_fault(QUERY, Fault::SendFirst(message.to_string()));
        assert_eq!(read(&setup.client).is("ok")["output"]["items"][0]["name"], "tank");
    }
    assert_eq!(setup.nas.logins(), 1);
    (0..2).for_each(|_| setup.nas.inject_fault(QUERY, Fault::SendFirst("<html>".into())));
    read(&setup.client).is("failed").says("nonsense");
}

#[test]
fn a_silent_backend_is_slow_and_gets_a_new_connection() {
    let setup = Setup::with(Version::V25_10, &[READER], "limits = { time = '2s' }");
    setup.nas.inject_fault(QUERY, Fault::Silence);
    read(&setup.client).is("failed").says("too slow");
    read(&setup.client).is("ok");
    assert_eq!(setup.nas.logins(), 2);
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
        home.use_bundled_plugin("truenas", "truenas", &url, &[READER], "");
        read(&home.client()).is("failed").says(why);
    }
}

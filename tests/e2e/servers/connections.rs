//! Servers over HTTP: sessions that end, and credentials that are refused.

use std::fs;
use std::sync::Arc;

use serde_json::json;

use super::mock::{Act, Dialect, Mock};
use super::{GET, PUT, add, failed_read, guard, guarded, note, noted, read};
use crate::support::mock::{HttpMock, Response};
use crate::support::{EntryPoint, Home, Revision, assert_mentions};

#[test]
fn a_session_that_has_ended_is_started_again_and_the_pins_are_checked() {
    for is_400 in [false, true] {
        let (home, mock) = guarded(Dialect::SESSIONS);
        mock.state().bad_session_is_400 = is_400;
        let client = home.client();
        let plan = home.approved(&client, PUT, noted("a", "second"));
        mock.state().sessions.clear();
        client.redeem(&plan).is("executed");
        assert_eq!(mock.writes(), ["put_note"]);

        mock.state().sessions.clear();
        assert_eq!(read(&client, GET, note("a")), "second");
        mock.state().sessions.clear();
        mock.redefine("search", |tool| tool["description"] = "Other.".into());
        assert_mentions(&failed_read(&client, "notes_search", json!({})), &["withheld"]);
        assert!(mock.calls("search").is_empty());
        assert_eq!(mock.received("initialize").len(), 5);
    }
}

#[test]
fn a_server_with_a_handshake_is_never_sent_discover_and_its_session_is_ended() {
    for dialect in [Dialect::STDIO, Dialect::SESSIONS] {
        let (home, mock) = guarded(dialect);
        let client = home.client_speaking(Revision::July2026);
        read(&client, GET, note("a"));
        assert!(client.close().success());
        assert!(mock.received("server/discover").is_empty() && mock.state().sessions.is_empty());
    }
}

#[test]
fn a_credential_that_is_replaced_in_its_file_is_used_at_once() {
    let (mock, file) = (Mock::start(Dialect::STATELESS_HTTP), tempfile::NamedTempFile::new().unwrap());
    mock.state().token = Some("first-token-71c3".into());
    assert_mentions(&add(&Home::new(), "notes", &mock, &[]).refused().stderr, &["401", "credential"]);
    fs::write(&file, "first-token-71c3\n").unwrap();
    let (home, mock) = guard(mock, &["--credential-file", file.path().to_str().unwrap()]);
    let client = home.client();
    read(&client, GET, note("a"));
    mock.state().token = Some("second-token-90ab".into());
    assert_mentions(&failed_read(&client, GET, note("a")), &["401", "credential"]);
    fs::write(&file, "second-token-90ab\n").unwrap();
    assert_eq!(read(&client, GET, note("a")), "first");
}

#[test]
fn an_address_that_is_not_an_mcp_server_is_named_and_no_redirect_is_followed() {
    let (home, elsewhere) = (Home::new(), HttpMock::start(None, |_| Response::hang_up()));
    let redirect = format!("HTTP/1.1 307 Moved\r\nlocation: {}\r\ncontent-length: 0\r\n\r\n", elsewhere.url);
    let site = HttpMock::start(None, move |request| match request.path() {
        "/page" => Response::Plain(200, "<html>".into()),
        "/moved" => Response::Raw(redirect.clone()),
        _ => Response::Plain(404, String::new()),
    });
    for (path, status) in [("page", "200"), ("moved", "307"), ("missing", "404")] {
        let run = home.pawl(&["server", "add", "notes", "--yes", "--url", &format!("{}/{path}", site.url)]);
        assert_mentions(&run.refused().stderr, &[&format!("HTTP {status}"), "`url`"]);
    }
    assert_eq!(elsewhere.listener.connections(), 0);
}

#[test]
fn a_write_whose_session_ends_after_its_last_preview_is_not_sent_again() {
    let (home, mock) = guarded(Dialect::SESSIONS);
    let (client, mock) = (home.client(), Arc::new(mock));
    let plan = home.approved(&client, PUT, noted("a", "second"));
    let scripted = Arc::downgrade(&mock);
    mock.on("get_note", move |_, _| {
        scripted.upgrade().unwrap().state().sessions.clear();
        Act::Usual
    });
    // If a listing finds the session gone before the write does, the write goes in a new one.
    let answer = client.redeem(&plan);
    if answer.status() == "executed" {
        assert_eq!(mock.writes(), ["put_note"]);
    } else {
        answer.is("failed").changed(false).says("session");
        assert!(mock.writes().is_empty());
    }
}

#[test]
fn a_write_that_cannot_be_put_in_a_request_has_changed_nothing() {
    let mock = Mock::start(Dialect::STATELESS_HTTP);
    mock.redefine("reboot", |tool| tool["inputSchema"]["properties"] = json!({"host": {"x-mcp-header": "not a name"}}));
    let (home, mock) = guard(mock, &[]);
    home.redeem(&home.approved(&home, "notes_reboot", json!({"host": "a"}))).is("failed").changed(false);
    assert!(mock.writes().is_empty());
}

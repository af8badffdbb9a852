//! Reads wait for as long as a target asks. Effects are never sent again.

use std::sync::atomic::{AtomicBool, Ordering};

use super::vault::mock::{home, mounted, present, writable, writes};
use super::vault::{METADATA, REMOVE, at};
use crate::support::EntryPoint;
use crate::support::mock::{HttpMock, Request, Response};

const NOW: &str = "Wed, 01 May 2024 12:00:00 GMT";

fn asking(status: u16, wait: &str) -> Response {
    Response::Raw(format!("HTTP/1.0 {status} Wait\r\ndate: {NOW}\r\nretry-after: {wait}\r\n\r\n"))
}

#[test]
fn a_read_is_repeated_after_a_wait_that_fits() {
    for (status, wait) in [(429, "1"), (503, "Wed, 01 May 2024 12:00:01 GMT")] {
        let asked = AtomicBool::new(false);
        let once =
            move |it: &Request| if asked.swap(true, Ordering::SeqCst) { present(it) } else { asking(status, wait) };
        let vault = HttpMock::start(None, mounted(once));
        home(&vault.url, "").client().call(METADATA, at("db")).is("ok");
        assert_eq!(vault.take_lines()[1..], ["GET /v1/secret/metadata/db"; 2]);
    }
}

#[test]
fn a_longer_wait_fails_the_read_and_holds_back_later_ones() {
    for wait in ["7200", "Wed, 01 May 2024 14:00:00 GMT"] {
        let vault = HttpMock::start(None, move |_| asking(429, wait));
        let home = home(&vault.url, "");
        let client = home.client();
        client.call(METADATA, at("db")).is("failed").says("HTTP 429").says("for 2h;");
        client.call(REMOVE, at("db")).is("failed").says("asks not to be read");
        assert_eq!(vault.take_lines().len(), 1);
    }
}

#[test]
fn an_effect_that_is_told_to_wait_is_not_repeated() {
    let vault = writable(|_| asking(429, "1"), present);
    let home = home(&vault.url, "");
    let client = home.client();
    client.redeem(&home.approved(&client, REMOVE, at("db"))).is("failed").changed(false).says("HTTP 429");
    assert_eq!(writes(&vault), ["DELETE /v1/secret/metadata/db"]);
}

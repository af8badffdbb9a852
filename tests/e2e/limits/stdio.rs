//! A client on stdio that sends faster than it reads is made to wait.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use super::grows_less_than;
use crate::support::{ADD, EntryPoint, Home, Revision, TIMEOUT, poll, valued};

const REQUESTS: u64 = 6000;

/// A server whose output nobody has read, and the requests that it has not taken.
struct Flooded {
    server: Child,
    input: Option<UnixStream>,
    unsent: Vec<u8>,
}

impl Flooded {
    /// Sends `tools/list` until the server takes no more.
    fn start(home: &Home) -> Self {
        let (input, server_input) = UnixStream::pair().unwrap();
        let mut command = home.command(&["serve"]);
        let server = command.stdin(OwnedFd::from(server_input)).stdout(Stdio::piped()).spawn().unwrap();
        let line = |id| format!("{}\n", Revision::July2026.request(id, "tools/list", json!({})));
        let mut this = Self { server, input: Some(input), unsent: (1..=REQUESTS).map(line).collect::<String>().into() };
        let input = this.input.as_mut().unwrap();
        input.write_all(line(0).as_bytes()).unwrap();
        BufReader::new(this.server.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        input.set_write_timeout(Some(Duration::from_secs(2))).unwrap();
        grows_less_than(48, this.server.id(), || {
            while !this.unsent.is_empty() {
                match input.write(&this.unsent) {
                    Ok(sent) => drop(this.unsent.drain(..sent)),
                    Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                    Err(error) => panic!("the server has gone: {error}"),
                }
            }
        });
        assert!(!this.unsent.is_empty(), "the server took every request, and no response was read");
        input.set_write_timeout(Some(TIMEOUT)).unwrap();
        this
    }
}

impl Drop for Flooded {
    fn drop(&mut self) {
        _ = self.server.kill();
        _ = self.server.wait();
    }
}

#[test]
fn reading_stops_while_output_is_unread_and_every_request_is_then_answered() {
    let home = Home::new();
    let Flooded { server, input, unsent } = &mut Flooded::start(&home);
    let mut responses = BufReader::new(server.stdout.take().unwrap()).lines();
    std::thread::scope(|scope| {
        scope.spawn(|| input.as_mut().unwrap().write_all(unsent).unwrap());
        let id_of = |line: String| {
            assert!(line.contains("secrets_remove_many"), "{line}");
            line.split_once(r#""id":"#).unwrap().1.split(',').next().unwrap().parse().unwrap()
        };
        let mut ids: Vec<u64> = (0..REQUESTS).map(|_| id_of(responses.next().unwrap().unwrap())).collect();
        ids.sort_unstable();
        assert!(ids.into_iter().eq(1..=REQUESTS));
    });
}

#[test]
fn a_client_that_closes_either_stream_is_noticed_while_reading_is_stopped() {
    let home = Home::new();
    let [mut no_input, mut no_output] = [(); 2].map(|()| Flooded::start(&home));
    no_input.input = None;
    no_output.server.stdout = None;
    for mut flooded in [no_input, no_output] {
        assert!(poll("the server exits", || flooded.server.try_wait().unwrap()).success());
    }
}

#[test]
fn subscriptions_are_capped_and_hold_up_nothing_else() {
    let home = Home::new();
    let client = home.client_speaking(Revision::July2026);
    let listen = || client.send("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
    let ids = [(); 65].map(|()| listen());
    assert_eq!(client.response(ids[64])["error"]["code"], -32600);
    client.notification("notifications/subscriptions/acknowledged", 64);
    client.cancel(ids[0]);
    assert!(!client.tools().is_empty());
    listen();
    client.notification("notifications/subscriptions/acknowledged", 65);
}

#[test]
fn a_repeated_handshake_notice_starts_nothing_more() {
    let home = Home::new();
    let client = home.client();
    (0..200).for_each(|_| client.notify("notifications/initialized", json!({})));
    client.tools();
    home.set_read_only(true);
    client.notification("notifications/tools/list_changed", 1);
    client.close();
    assert_eq!(client.stdout().matches("notifications/tools/list_changed").count(), 1);
}

#[test]
fn large_waiting_calls_are_turned_away_and_a_cancel_notice_is_still_read() {
    let home = Home::new();
    home.set_lifetime("wait", "10m");
    let client = home.client();
    let plan = client.request(ADD, valued("KEY", "value"));
    let padding = "x".repeat(1_000_000);
    let send = |id: u64| {
        let params = format!(r#"{{"name":"{ADD}","arguments":{},"_meta":{{"a":"{padding}"}}}}"#, plan.confirming());
        client.send_line(&format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{params}}}"#));
    };
    (100..170).for_each(send);
    client.call("pawl_status", json!({})).is("ok");
    client.notify("notifications/cancelled", json!({"requestId": 100, "reason": padding}));
    client.await_status(&plan, "withdrawn");
    let refusal: Value = client.response(169);
    assert_eq!(refusal["error"]["code"], -32000, "{refusal}");
}

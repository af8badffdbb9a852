//! A server's process: there is one, it is restarted, and it ends with Pawl.

use rustix::process::Signal;
use serde_json::json;

use super::mock::{Act, Dialect, Mock};
use super::{GET, add, failed_read, guard, guarded, lists, note, read};
use crate::support::{Client, EntryPoint, Revision, assert_mentions, eventually};

#[test]
fn a_child_and_its_own_children_end_with_pawl_however_pawl_ends() {
    let mock = Mock::start(Dialect::STDIO);
    mock.state().outlives_stdin = true;
    mock.on("initialize", |_, peer| {
        peer.start_helper();
        Act::Usual
    });
    let (home, mock) = guard(mock, &[]);
    let endings: [fn(&Client); 3] =
        [|client| assert!(client.close().success()), |client| client.signal(Signal::TERM), Client::kill];
    eventually("the processes of `add` end", || mock.state().processes == 0);
    for end in endings {
        let client = home.client();
        read(&client, GET, note("a"));
        eventually("both run", || mock.state().processes == 2);
        end(&client);
        client.await_exit();
        eventually("both end", || mock.state().processes == 0);
    }
    home.call(GET, note("a")).is("ok");
    eventually("the processes of `call` end", || mock.state().processes == 0);
}

#[test]
fn the_children_of_a_child_that_crashes_are_ended() {
    let (home, mock) = guarded(Dialect::STDIO);
    mock.on("get_note", |_, peer| {
        peer.start_helper();
        Act::Usual
    });
    mock.on("search", |_, _| Act::Crash);
    let client = home.client();
    eventually("the process of `add` ends", || mock.state().processes == 0);
    read(&client, GET, note("a"));
    eventually("both run", || mock.state().processes == 2);
    assert_mentions(&failed_read(&client, "notes_search", json!({})), &["exit status: 3"]);
    eventually("both end", || mock.state().processes == 0);
}

#[test]
fn all_sessions_share_one_child() {
    let (home, mock) = guarded(Dialect::STDIO);
    let (server, token) = (home.server(), home.add_user("bot", "agent"));
    let calls = [Revision::ALL; 2].concat().into_iter().map(|it| server.agent(&token, it).send_call(GET, note("a")).1);
    for mut call in calls.collect::<Vec<_>>() {
        assert_mentions(&call.receive().is(200).body, &["first"]);
    }
    assert_eq!(mock.state().starts.len(), 2, "one for `add`, and one for serving");
}

#[test]
fn a_banner_on_stdout_and_a_flood_on_stderr_do_no_harm() {
    let mock = Mock::start(Dialect::STDIO);
    mock.on("initialize", |_, peer| {
        ["Notes server v1 is ready", "", r#"{"level":"info"}"#].iter().for_each(|line| peer.send(line));
        (0..2000).for_each(|_| peer.stderr(&"x".repeat(1000)));
        Act::Usual
    });
    let (home, _mock) = guard(mock, &[]);
    assert_eq!(read(&home.client(), GET, note("a")), "first");
}

#[test]
fn a_child_that_crashes_is_explained_and_started_again_with_its_pins_checked() {
    let (home, mock) = guarded(Dialect::STDIO);
    mock.on("search", |_, peer| {
        peer.stderr("panic: index out of range");
        Act::Crash
    });
    let client = home.client();
    assert_mentions(&failed_read(&client, "notes_search", json!({})), &["`notes` exited", "index out of range"]);
    mock.redefine("search", |tool| tool["description"] = "Other.".into());
    assert_eq!(read(&client, GET, note("a")), "first");
    assert!(!lists(&client, "notes_search"));
    assert_eq!((mock.calls("search").len(), mock.state().starts.len()), (1, 3));
}

#[test]
fn a_child_that_keeps_failing_is_started_less_and_less_often() {
    let (home, mock) = guarded(Dialect::STDIO);
    mock.on("initialize", |_, peer| {
        peer.stderr("no database");
        Act::Crash
    });
    let client = home.client();
    eventually("a call is turned away without a start", || {
        let starts = mock.state().starts.len();
        let why = failed_read(&client, GET, note("a"));
        assert_mentions(&why, &["no database"]);
        why.contains("can be started again in") && mock.state().starts.len() == starts
    });
    mock.on("initialize", |_, _| Act::Usual);
    eventually("it recovers", || client.response(client.send_call(GET, note("a")))["result"]["isError"] == false);
}

#[test]
fn a_server_that_is_slow_to_start_delays_no_list_and_no_other_server() {
    let ((home, _mock), slow) = (guarded(Dialect::STDIO), Mock::start(Dialect::STDIO));
    add(&home, "slow", &slow, &["--start-timeout", "1h"]).ok();
    slow.on("initialize", |_, _| Act::Silence);
    let client = home.client();
    client.send_call("slow_get_note", note("a"));
    eventually("it is starting", || slow.received("initialize").len() == 2);
    assert!(lists(&client, "slow_get_note"));
    assert_eq!(read(&client, GET, note("a")), "first");
    client.close();
    eventually("it ends", || slow.state().processes == 0);
}

//! All plugins of a process share one budget of memory. Calls beyond it are answered "busy".

use std::fs::{self, File};

use serde_json::json;

use super::Cage;
use crate::support::eventually;
use crate::support::mock::{HttpMock, Response};

/// Leaves four calls holding 90 MiB each, of the budget's 384, until the file `hold` is removed.
fn spend_the_budget(cage: &Cage) -> [u64; 4] {
    fs::write(cage.data("hold"), "").unwrap();
    let calls = [(); 4].map(|()| cage.client.send_call("rogue_holds_90_mb", json!({})));
    eventually("all four hold their memory", || cage.client.stderr().matches("holding").count() == 4);
    calls
}

#[test]
fn a_large_call_is_busy_while_small_calls_and_executions_go_on() {
    let cage = Cage::with("limits = { time = '1h' }");
    let holders = spend_the_budget(&cage);
    cage.call("grows_memory", json!({})).is("failed").says("busy");
    cage.call("counts_calls", json!({})).is("ok");
    cage.run("executes_with_90_mb").is("executed");

    assert_eq!(cage.take_files(), ["first", "hold", "second"]);
    for call in holders {
        cage.client.answer(call).is("ok");
    }
    cage.call("grows_memory", json!({})).is("failed").says("memory limit");
}

#[test]
fn a_large_reply_or_file_is_not_read_while_the_budget_is_spent() {
    const SIZE: u64 = 40 << 20;
    let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {SIZE}\r\n\r\n");
    let target = HttpMock::start(None, move |_| Response::Raw(head.clone()));
    let keys = format!("url = {:?}\nreadable = ['data']\nlimits = {{ time = '1h', reply = '64MiB' }}", target.url);
    let cage = Cage::with(&keys);
    File::create(cage.data("large")).unwrap().set_len(SIZE).unwrap();
    spend_the_budget(&cage);
    // Both tools report an import's error as their output, so only the host can make them fail.
    cage.call("gets_path", json!({"path": "/allowed/large"})).is("failed").says("busy");
    cage.call("reads_path", json!({"path": "large"})).is("failed").says("busy");
    assert_eq!(target.take_lines(), ["GET /allowed/large"]);
    cage.take_files();
}

//! All plugins of a process share one budget of memory. Calls beyond it are answered "busy".

use std::fs::{self, File};

use serde_json::json;

use super::RogueServer;
use crate::support::eventually;
use crate::support::mock::{HttpMock, Response};

/// Leaves four calls holding 90 MiB each, of the budget's 384, until the file `hold` is removed.
fn exhaust_memory_budget(rogue: &RogueServer) -> [u64; 4] {
    fs::write(rogue.data("hold"), "").unwrap();
    let calls = [(); 4].map(|()| rogue.client.send_call("rogue_holds_90_mb", json!({})));
    eventually("all four hold their memory", || rogue.client.stderr().matches("holding").count() == 4);
    calls
}

#[test]
fn a_large_call_is_busy_while_small_calls_and_executions_go_on() {
    let rogue = RogueServer::with("limits = { time = '1h' }");
    let holders = exhaust_memory_budget(&rogue);
    rogue.call("grows_memory", json!({})).is("failed").says("busy");
    rogue.call("counts_calls", json!({})).is("ok");
    rogue.run("executes_with_90_mb").is("executed");

    assert_eq!(rogue.take_files(), ["first", "hold", "second"]);
    for call in holders {
        rogue.client.answer(call).is("ok");
    }
    rogue.call("grows_memory", json!({})).is("failed").says("memory limit");
}

#[test]
fn a_large_reply_or_file_is_not_read_while_the_budget_is_spent() {
    const SIZE: u64 = 40 << 20;
    let head = format!("HTTP/1.1 200 OK\r\ncontent-length: {SIZE}\r\n\r\n");
    let target = HttpMock::start(None, move |_| Response::Raw(head.clone()));
    let keys = format!("url = {:?}\nreadable = ['data']\nlimits = {{ time = '1h', reply = '64MiB' }}", target.url);
    let rogue = RogueServer::with(&keys);
    File::create(rogue.data("large")).unwrap().set_len(SIZE).unwrap();
    exhaust_memory_budget(&rogue);
    // Both tools report an import's error as their output, so only the host can make them fail.
    rogue.call("gets_path", json!({"path": "/allowed/large"})).is("failed").says("busy");
    rogue.call("reads_path", json!({"path": "large"})).is("failed").says("busy");
    assert_eq!(target.take_lines(), ["GET /allowed/large"]);
    rogue.take_files();
}

//! A trap or a limit ends that call only.

use serde_json::{Value, json};

use super::{RogueServer, rogue_home};
use crate::support::{EntryPoint, assert_mentions, fixture};

/// Longer than any test waits.
const HOUR_MS: u32 = 3_600_000;

#[test]
fn a_trap_or_a_bad_answer_ends_only_its_call() {
    let rogue = RogueServer::new();
    let tools = [
        "panics",
        "recurses",
        "grows_memory",
        "returns_100_mb",
        "returns_non_json",
        "returns_deep_json",
        "breaks_output_schema",
    ];
    for tool in tools {
        let answer = rogue.call(tool, json!({})).is("failed");
        assert_eq!(answer.get("output"), None, "{tool}");
        assert!(answer.to_string().len() < 4096, "{tool}");
        rogue.call("counts_calls", json!({})).is("ok");
    }
    rogue.client.close();
    assert_mentions(&rogue.client.stderr(), &["the rogue panicked"]);
}

#[test]
fn spinning_ends_at_the_cpu_limit() {
    let rogue = RogueServer::with("limits = { cpu = \"200ms\", time = \"1h\" }");
    rogue.call("spins", json!({})).is("failed").says("cpu");
    // Time spent sleeping does not count toward the CPU limit.
    rogue.call("sleeps", json!({"milliseconds": 600})).is("ok");
}

#[test]
fn waiting_ends_at_the_time_limit() {
    let rogue = RogueServer::with("limits = { time = \"2s\", execute = \"2s\" }");
    let sleepers = ["rogue_sleeps", "rogue_sleeps_in_wasi"];
    for call in sleepers.map(|tool| rogue.client.send_call(tool, json!({"milliseconds": HOUR_MS}))) {
        rogue.client.answer(call).is("failed");
    }

    let plan = rogue.approved("sleeps_between_effects", json!({"milliseconds": HOUR_MS}));
    rogue.client.redeem(&plan).is("unknown").changed(Value::Null);
    assert_eq!(rogue.take_files(), ["first"]);
}

#[test]
fn a_plugin_that_never_returns_does_not_stall_another() {
    let home = rogue_home("limits = { cpu = \"1h\", time = \"1h\", concurrency = 8 }");
    home.add_plugin("echo", &fixture("echo"), "");
    let client = home.client();
    client.call("rogue_counts_calls", json!({})).is("ok");

    // More than the plugin may run at once, and than a small machine has cores.
    for _ in 0..16 {
        client.send_call("rogue_spins", json!({}));
        client.send_call("rogue_sleeps", json!({"milliseconds": HOUR_MS}));
    }
    for name in ["one", "two", "three"] {
        assert_eq!(client.call("echo_echo", json!({"name": name})).is("ok")["output"], json!({"name": name}));
    }
}

// Other systems do not enforce `ulimit -v`.
#[cfg(target_os = "linux")]
#[test]
fn the_sandbox_holds_in_a_capped_address_space() {
    use std::process::Command;

    use crate::support::{Client, Revision};

    let home = rogue_home("");
    let mut capped = Command::new("sh");
    capped.args(["-c", "ulimit -v 4000000 && exec \"$0\" serve", env!("CARGO_BIN_EXE_pawl")]);
    capped.env("PAWL_HOME", home.path()).env_remove("PAWL_TOKEN");
    let rogue = RogueServer { client: Client::over_pipes(capped, Revision::November2025), home };

    let sleepers = [(); 8].map(|()| rogue.client.send_call("rogue_sleeps", json!({"milliseconds": 200})));
    for call in sleepers {
        rogue.client.answer(call).is("ok");
    }
    rogue.call("grows_memory", json!({})).is("failed");
    rogue.run("behaves").is("executed");
    assert_eq!(rogue.take_files(), ["first", "second"]);
}

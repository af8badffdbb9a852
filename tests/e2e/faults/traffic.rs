//! Agents that keep trying, whatever they are told and whether or not they were approved.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use super::chaos::{Fleet, SERVERS};

pub const KEYS: usize = 6;

/// One plan of one agent: whether it was approved, and every answer that the agent got.
#[derive(Debug)]
pub struct PlanTrace {
    pub tag: String,
    pub plan: String,
    /// Whether an approval was sent, though it may never have arrived.
    pub approved: bool,
    pub answers: Vec<Value>,
}

/// Sends one request to a random server. None means that it was down, died or timed out.
fn post(fleet: &Fleet, rng: &mut fastrand::Rng, path: &str, token: &str, body: &Value) -> Option<Value> {
    let (mut stream, body) = (TcpStream::connect(fleet.address(rng.usize(..SERVERS))?).ok()?, body.to_string());
    let head = format!(
        "POST {path} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\nauthorization: Bearer {token}\r\ncontent-type: application/json\r\n\
         accept: application/json, text/event-stream\r\nmcp-protocol-version: 2025-11-25\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let mut reply = String::new();
    stream.set_read_timeout(Some(Duration::from_secs(3))).ok()?;
    stream.write_all((head + &body).as_bytes()).and_then(|()| stream.read_to_string(&mut reply)).ok()?;
    serde_json::from_str(reply.split_once("\r\n\r\n")?.1).ok()
}

fn call(fleet: &Fleet, rng: &mut fastrand::Rng, arguments: &Value) -> Option<Value> {
    let params = json!({"name": "counter_bump", "arguments": arguments});
    let request = json!({"jsonrpc": "2.0", "id": rng.u32(..), "method": "tools/call", "params": params});
    post(fleet, rng, "/mcp", &fleet.token, &request)?.pointer("/result/structuredContent").cloned()
}

pub fn run_agent(fleet: &Fleet, seed: u64, done: &AtomicBool) -> Vec<PlanTrace> {
    let (mut rng, mut traces) = (fastrand::Rng::with_seed(seed), Vec::new());
    for number in (0..).take_while(|_| !done.load(Ordering::SeqCst)) {
        let tag = format!("{seed}-{number}");
        let mut arguments = json!({"key": rng.usize(..KEYS).to_string(), "tag": tag});
        let Some(planned) = call(fleet, &mut rng, &arguments).filter(|it| it["status"] == "planned") else {
            std::thread::sleep(Duration::from_millis(10));
            continue;
        };
        arguments["confirm_token"] = planned["token"].clone();
        {
            let mut recent = fleet.recent_calls.lock();
            recent.push_front(arguments.clone());
            recent.truncate(16);
        }
        let verdict = [None, Some("deny")].get(rng.usize(..12)).copied().unwrap_or(Some("approve"));
        let mut trace = PlanTrace {
            tag,
            plan: planned["plan"]["id"].as_str().unwrap().into(),
            approved: false,
            answers: Vec::new(),
        };
        for _ in 0..if verdict.is_some() { 8 } else { 2 } {
            let Some(answer) = call(fleet, &mut rng, &arguments) else { continue };
            if let (Some(verdict), true) = (verdict, answer["status"] == "awaiting_approval") {
                let decision = json!({"plan": trace.plan, "verdict": verdict, "reason": "chaos"});
                trace.approved = verdict == "approve";
                post(fleet, &mut rng, "/api/v1", &fleet.home.admin, &json!({"op": "decide", "decision": decision}));
            }
            // Stops only after the same final status twice, so that a spent token is tried again too.
            let repeated = answer.get("token").is_none()
                && trace.answers.last().is_some_and(|last| last["status"] == answer["status"]);
            trace.answers.push(answer);
            if repeated {
                break;
            }
        }
        traces.push(trace);
    }
    traces
}

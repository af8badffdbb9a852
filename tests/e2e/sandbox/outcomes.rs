//! An outcome rests on what the target answered, whatever the plugin makes of it.

use serde_json::{Value, json};

use super::RogueServer;
use crate::support::mock::{HttpMock, Response};
use crate::support::{Answer, EntryPoint};

/// Runs a plugin that posts twice, reads once and claims success. These three requests get these statuses.
fn claimed_success(statuses: [u16; 3]) -> Answer {
    let requests = ["POST /first", "POST /second", "GET /allowed/thing"];
    let target = HttpMock::start(None, move |request| {
        Response::Plain(statuses[requests.iter().position(|line| *line == request.line()).unwrap()], String::new())
    });
    let answer = RogueServer::with(&format!("url = {:?}", target.url)).run("ignores_replies");
    assert_eq!(target.take_lines(), requests);
    answer
}

#[test]
fn a_plan_whose_effects_were_all_rejected_changed_nothing() {
    claimed_success([409, 429, 200]).is("failed").changed(false).says("rejected");
    claimed_success([200, 409, 200]).is("executed").changed(true);
}

#[test]
fn a_gateways_error_is_settled_only_by_a_read_that_the_target_answered() {
    for [effect, read] in [[408, 401], [502, 403], [504, 429], [504, 500]] {
        claimed_success([200, effect, read]).is("unknown").changed(Value::Null);
    }
    claimed_success([200, 504, 404]).is("executed");
}

#[test]
fn an_effect_that_cannot_be_delivered_gives_the_hosts_cause() {
    // Bound, so that no other test gets the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let rogue = RogueServer::with(&format!("url = 'http://{}'", socket.local_addr().unwrap()));
    let plan = rogue.approved("ignores_replies", json!({}));
    rogue.client.redeem(&plan).is("failed").changed(false).says("is down").says("0 of 2 effects sent");
}

#[test]
fn a_file_operation_that_fails_changed_nothing() {
    let rogue = RogueServer::new();
    std::fs::write(rogue.data("first"), "kept").unwrap();
    rogue.run("behaves").is("failed").changed(false);
    assert_eq!(std::fs::read_to_string(rogue.data("first")).unwrap(), "kept");
    assert_eq!(rogue.take_files(), ["first"]);
}

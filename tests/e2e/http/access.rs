//! Which callers, hosts, origins and requests the HTTP server accepts.

use std::fs;

use serde_json::json;

use super::Team;
use crate::support::mock::Certificate;
use crate::support::{ADD, EntryPoint, Home, assert_mentions, valued};

const LIST: &str = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;

impl Team {
    pub(super) fn list_as(&self, token: &str, more: &[(&str, &str)]) -> crate::support::Reply {
        let bearer = format!("Bearer {token}");
        let usual = [
            ("authorization", &*bearer),
            ("accept", "application/json, text/event-stream"),
            ("content-type", "application/json"),
        ];
        self.server.request("POST /mcp", &[&usual, more].concat(), LIST)
    }
}

#[test]
fn only_a_current_agent_is_served_and_a_refusal_reveals_nothing() {
    let team = Team::new();
    let Team { home, server, bot } = &team;
    team.list_as(bot, &[]).is(200);
    let nobody = server.request("POST /mcp", &[], LIST).is(401);
    assert_eq!(nobody.header("www-authenticate"), Some("Bearer"));
    server.request(&format!("POST /mcp?access_token={bot}"), &[], LIST).is(401);
    assert_eq!(team.list_as(&home.admin, &[]).is(403).body, r#"{"error":"forbidden"}"#);
    home.pawl_as(&home.admin, &["user", "remove", "bot"]).ok();
    for token in [bot, "guess", "a.b.c"] {
        assert_eq!(team.list_as(token, &[]).is(401).body, nobody.body);
    }
    assert!(!server.log().contains(bot));
}

#[test]
fn a_foreign_host_or_origin_is_refused_on_every_path() {
    let team = Team::with("", "[http]\nurl = \"https://pawl.example\"");
    let own = team.server.url();
    for allowed in
        [("host", "pawl.example"), ("host", "localhost:1"), ("origin", "https://pawl.example"), ("origin", &own)]
    {
        team.list_as(&team.bot, &[allowed]).is(200);
    }
    for foreign in [
        ("host", "evil.example"),
        ("host", "pawl.example.evil.example"),
        ("origin", "https://evil.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
    ] {
        team.list_as(&team.bot, &[foreign]).is(403);
        team.server.request("GET /sign-in", &[foreign], "").is(403);
    }
}

#[test]
fn an_oversized_request_is_refused_and_oversized_arguments_are_invalid() {
    let team = Team::new();
    let agent = team.agent();
    agent.send_call(ADD, valued("BIG", &"x".repeat(4 << 20))).1.receive().is(413);
    agent.call(ADD, valued("BIG", &"x".repeat(1 << 20))).is("invalid").says("MiB");
    let deep = (0..100).fold(json!(1), |inner, _| json!([inner]));
    agent.call("secrets_list", json!({"scope": deep})).is("invalid").says("64");
}

#[test]
fn failed_sign_ins_are_throttled_and_lock_nobody_out() {
    let team = Team::new();
    for _ in 0..10 {
        team.list_as("guess", &[]).is(401);
    }
    assert_eq!(team.list_as("guess", &[]).is(429).header("retry-after"), Some("60"));
    team.server.request("POST /sign-in", &[], "token=guess").is(429);
    team.list_as(&team.bot, &[]).is(200);
}

#[test]
fn clear_text_is_not_served_off_loopback() {
    let home = Home::new();
    // Refused before anything is bound.
    assert_mentions(&home.pawl(&["serve", "--http", "0.0.0.0:0"]).refused().stderr, &["in clear", "behind_proxy"]);
    home.write_config("console = \"0.0.0.0:0\"");
    assert_mentions(&home.pawl(&["serve"]).refused().stderr, &["pawl.toml:", "in clear"]);
}

#[test]
fn tls_is_served_from_a_certificate_and_key() {
    let (home, elsewhere, certificate) = (Home::new(), Home::empty(), Certificate::new());
    fs::write(home.join("cert.pem"), format!("\u{feff}{}", certificate.pem.replace('\n', "\r\n"))).unwrap();
    fs::write(home.join("key.pem"), &certificate.key_pem).unwrap();
    home.append_config("[http]\ncertificate = \"cert.pem\"\nkey = \"key.pem\"");
    let server = home.server();
    let (url, trusted) = (format!("https://{}", server.address), home.join("cert.pem"));
    let plan = home.requested_removal(&home, "KEY");
    assert_eq!(home.status(&plan)["approval"]["url"], format!("{url}/plans/{}", plan.id));

    let deny = ["deny", &plan.id, "--server", &url, "--ca-file", trusted.to_str().unwrap()];
    elsewhere.pawl_as(&home.admin, &deny[..4]).refused();
    home.status(&plan).is("awaiting_approval");
    elsewhere.pawl_as(&home.admin, &deny).ok();
    home.status(&plan).is("denied");
}

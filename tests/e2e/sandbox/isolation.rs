//! A guest sees its target, and nothing else of the host.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::RogueServer;
use crate::support::mock::{HttpMock, Response};
use crate::support::{EntryPoint, assert_mentions};

#[track_caller]
fn assert_failed(attempt: &Value) {
    assert!(attempt["error"].is_string(), "it got through: {attempt}");
}

#[test]
fn wasi_has_no_files_sockets_or_environment() {
    let rogue = RogueServer::new();
    fs::write(rogue.data("existing"), "private").unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();

    let seen =
        rogue.read("tries_wasi", json!({"directory": rogue.data(""), "address": listener.local_addr().unwrap()}));
    assert_eq!([&seen["environment"], &seen["arguments"], &seen["stdin"]], [&json!([]), &json!([]), &json!("")]);
    let attempts = seen["attempts"].as_object().unwrap();
    assert_eq!(attempts.len(), 8);
    attempts.values().for_each(assert_failed);
    assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(rogue.take_files(), ["existing"]);
}

#[test]
fn what_a_guest_prints_goes_to_the_log_bounded_and_inert() {
    let rogue = RogueServer::new();
    assert_eq!(rogue.read("prints_fake_reply", json!({})), json!({"printed": true}));
    assert_eq!(rogue.read("floods_log", json!({})), json!({"flooded": true}));
    rogue.client.close();

    assert!(!rogue.client.stdout().contains("forged"), "{}", rogue.client.stdout());
    let log = rogue.client.stderr();
    assert_mentions(&log, &["flood flood"]);
    assert!(log.len() < 64 * 1024, "the log took {} bytes", log.len());
    assert!(!log.contains("\x1b[2J"), "a guest can clear the operator's terminal");
}

#[test]
fn no_guest_state_survives_a_call() {
    let rogue = RogueServer::new();
    for _ in 0..3 {
        assert_eq!(rogue.read("counts_calls", json!({})), json!({"calls": 1}));
    }
}

#[test]
fn no_export_can_read_beyond_what_was_granted() {
    let backend = HttpMock::start(None, |_| Response::Plain(200, String::new()));
    let rogue = RogueServer::with(&format!("url = \"http://{}\"", backend.listener.address));
    fs::write(rogue.data("existing"), "private").unwrap();

    let tools = rogue.client.tools();
    let tool = tools.iter().find(|tool| tool["name"] == "rogue_tries_imports").unwrap();
    let description = tool["description"].as_str().unwrap();
    let from_describe: Value = serde_json::Deserializer::from_str(description).into_iter().next().unwrap().unwrap();
    let from_query = rogue.read("tries_imports", json!({}));
    for seen in [&from_describe, &from_query] {
        for import in ["undeclared_path", "undeclared_method", "undeclared_rpc"] {
            assert_failed(&seen[import]);
        }
        assert_failed(&seen["file"]["read"]);
    }
    assert_eq!([&from_describe["dirs"], &from_query["dirs"]], [&json!([]), &json!(["data"])]);
    assert_failed(&from_describe["path"]);

    rogue.run("tries_imports_in_each_phase").is("executed");
    assert_eq!(rogue.take_files(), ["existing", "first", "second"]);
    assert_eq!(rogue.read("gets_path", json!({"path": "/allowed/thing"})), json!({"ok": "200"}));
    assert_eq!(backend.take_lines(), ["GET /allowed/thing"]);
}

#[test]
fn a_request_cannot_leave_its_route_or_its_target() {
    let other = HttpMock::start(None, |_| Response::Plain(200, String::new()));
    let redirect = format!("HTTP/1.1 307 Moved\r\nlocation: {}/allowed/x\r\ncontent-length: 0\r\n\r\n", other.url);
    let target = HttpMock::start(None, move |_| Response::Raw(redirect.clone()));
    let rogue = RogueServer::with(&format!("url = \"http://{}\"", target.listener.address));

    for path in [
        "/allowed/../admin",
        "/allowed/%2e%2e/admin",
        "/allowed/.%2E/admin",
        "/allowed//admin",
        "/allowedx",
        &format!("//{}/allowed/x", other.listener.address),
        &format!("@{}/allowed/x", other.listener.address),
        &format!("http://{}/allowed/x", other.listener.address),
    ] {
        assert_failed(&rogue.read("gets_path", json!({"path": path})));
    }
    assert_eq!(rogue.read("gets_path", json!({"path": "/allowed/x"})), json!({"ok": "307"}));
    assert_eq!(target.take_lines(), ["GET /allowed/x"]);
    assert_eq!(other.take_lines(), [""; 0]);
}

#[test]
fn a_path_cannot_leave_its_directory() {
    let rogue = RogueServer::with("readable = [\"data\"]");
    let victim = rogue.home.join("outside/victim");
    fs::create_dir(rogue.home.join("outside")).unwrap();
    fs::write(&victim, "private").unwrap();
    fs::write(rogue.data("inside"), "public").unwrap();
    symlink("../outside", rogue.data("door")).unwrap();
    symlink(&victim, rogue.data("link")).unwrap();
    let read = |path: &str| rogue.read("reads_path", json!({"path": path}));

    assert_eq!(read("inside")["read"], json!({"ok": "\"public\""}));
    assert_failed(&read("link")["read"]);
    for directory in ["..", "door", rogue.home.path().to_str().unwrap()] {
        assert_failed(&read(directory)["entries"]);
    }
    for path in ["../outside/victim", victim.to_str().unwrap(), "door/victim"] {
        assert_failed(&read(path)["stat"]);
        assert_failed(&read(path)["read"]);
    }

    for tool in ["replaces_path", "removes_path"] {
        for path in ["../outside/victim", victim.to_str().unwrap()] {
            assert_eq!(rogue.call(tool, json!({"path": path})).is("failed").get("plan"), None);
        }
        // A link can appear after any check, so these must hold when the effect is sent.
        fs::create_dir(rogue.data("room")).unwrap();
        let plan = rogue.approved(tool, json!({"path": "room/victim"}));
        fs::remove_dir(rogue.data("room")).unwrap();
        symlink("../outside", rogue.data("room")).unwrap();
        assert!(rogue.client.redeem(&plan).is_error());
        fs::remove_file(rogue.data("room")).unwrap();

        // An effect on a link acts on the link, not on what it names.
        let link = format!("link_for_{tool}");
        symlink(&victim, rogue.data(&link)).unwrap();
        rogue.client.redeem(&rogue.approved(tool, json!({"path": link}))).is("executed");
        assert!(!rogue.data(&link).is_symlink());
        assert_eq!(fs::read_to_string(&victim).unwrap(), "private", "{tool}");
    }
}

#[test]
fn a_secret_argument_reaches_the_disk_but_not_the_guest() {
    const MARKER: &str = "correct-horse-battery";
    let rogue = RogueServer::new();
    let plan = rogue.approved("peeks_at_secret", json!({"secret": MARKER}));
    let output = rogue.client.redeem(&plan).is("executed")["output"].clone();
    rogue.client.close();

    assert_eq!(fs::read_to_string(rogue.data("first")).unwrap(), MARKER);
    assert_eq!(output["arguments"], json!({"secret": {"$secret": "secret"}}));
    assert_failed(&output["file"]["read"]);
    for text in [rogue.client.stdout(), rogue.client.stderr(), json!(rogue.home.audit()).to_string()] {
        assert!(!text.contains(MARKER), "{text}");
    }
}

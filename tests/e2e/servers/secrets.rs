//! Credentials, environment values and secret arguments reach the server, and nothing else.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::mock::{Act, Dialect, Mock, text};
use super::{DELETE, GET, PUT, failed_read, files, guard, guarded, note, noted, read};
use crate::support::{Client, EntryPoint, Home, Revision, Run, assert_mentions};

const SECRET: &str = "s3cr3t-7f41c09e";

/// Ends the client, and looks for the secret in all that Pawl has written, apart from the file that is meant for it.
#[track_caller]
fn assert_hidden(home: &Home, client: &Client) {
    client.close();
    let on_disk = files(home.path()).into_iter().filter(|(path, _)| !path.ends_with("env/API_TOKEN"));
    let mut places: Vec<_> =
        on_disk.map(|(path, bytes)| (path.display().to_string(), String::from_utf8_lossy(&bytes).into())).collect();
    places.extend([("stdout".into(), client.stdout()), ("the log".into(), client.stderr())]);
    places.push(("the audit log".into(), json!(home.audit()).to_string()));
    places.push(("`server list`".into(), home.pawl(&["server", "list", "--json"]).ok().text()));
    for (place, text) in places {
        assert!(!text.contains(SECRET), "{place} holds the secret");
    }
    assert!(!home.store_holds(SECRET));
}

fn verbose_client(home: &Home) -> Client {
    let mut command = home.command(&["serve"]);
    command.env("PAWL_LOG", "debug");
    Client::over_pipes(command, Revision::November2025)
}

#[test]
fn a_child_gets_a_small_base_and_what_is_declared() {
    let (home, mock) = (Home::new(), Mock::start(Dialect::STDIO));
    let own = [("PASSED_ON", "north"), ("CLOUD_KEY", SECRET), ("PAWL_TOKEN", &home.admin)];
    let mut add = home.command(&["server", "add", "notes", "--yes", "--env", "PASSED_ON", "--env", "GIVEN=a=b"]);
    Run::of(add.args(mock.target()).envs(own)).ok();
    let mut serve = home.command(&["serve"]);
    serve.envs(own.into_iter().take(2));
    let client = Client::over_pipes(serve, Revision::November2025);
    let plan = client.request(PUT, noted("a", "second"));
    // The approver's shell lacks the variable.
    home.approve(&plan).ok();
    client.redeem(&plan).is("executed");

    let base = ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];
    let starts: [_; 2] = mock.state().starts.clone().try_into().unwrap();
    for mut environment in starts {
        assert!(environment.contains_key("PATH"));
        environment.retain(|name, _| !base.contains(&name.as_str()));
        assert_eq!(json!(environment), json!({"GIVEN": "a=b", "PASSED_ON": "north"}));
    }
}

#[test]
fn a_credential_or_a_variable_that_the_server_repeats_is_hidden_everywhere() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, SECRET).unwrap();
    for (dialect, options) in [
        (Dialect::STDIO, ["--env", &format!("API_TOKEN={SECRET}")]),
        (Dialect::SESSIONS, ["--credential-file", file.path().to_str().unwrap()]),
    ] {
        let mock = Mock::start(dialect);
        mock.redefine("search", |tool| tool["description"] = format!("Uses {SECRET}.").into());
        mock.put_note("a", &format!("the token is {SECRET}"));
        let (home, mock) = guard(mock, &options);
        let client = verbose_client(&home);
        assert_eq!(read(&client, GET, note("a")), "the token is [redacted]");
        assert_eq!(client.plan(DELETE, note("a")).preview["changes"][0]["before"], "the token is [redacted]");
        mock.on("reboot", |_, _| Act::Result(text(SECRET, true).to_string()));
        client.redeem(&home.approved(&client, "notes_reboot", json!({}))).is("failed").says("[redacted]");

        mock.on("search", move |request, peer| {
            let token = &request["params"]["_meta"]["progressToken"];
            peer.notify("notifications/progress", json!({"progressToken": token, "progress": 1, "message": SECRET}));
            if dialect == Dialect::STDIO {
                peer.stderr(&format!("bad token {SECRET}"));
            }
            Act::Crash
        });
        client.result("tools/call", json!({"name": "notes_search", "_meta": {"progressToken": 1}}));
        assert_eq!(client.notification("notifications/progress", 1)["params"]["message"], "[redacted]");
        read(&client, GET, note("a"));
        assert_hidden(&home, &client);
        if dialect == Dialect::STDIO {
            assert_mentions(&client.stderr(), &["bad token [redacted]"]);
            assert_eq!(mock.state().starts[1]["API_TOKEN"], SECRET);
            assert_eq!(home.join("servers/notes/env/API_TOKEN").metadata().unwrap().permissions().mode() & 0o77, 0);
        }
    }
}

#[test]
fn a_plain_setting_is_left_in_results() {
    let settings = ["--env", "LOG_LEVEL=info", "--env", "GIT_AUTHOR_NAME=Ana", "--env", "MAX_TOKENS=4096"];
    let (home, mock) = guard(Mock::start(Dialect::STDIO), &settings);
    mock.put_note("a", "info from Ana: 4096");
    let client = home.client();
    assert_eq!(read(&client, GET, note("a")), "info from Ana: 4096");
    client.plan(DELETE, note("a"));
}

#[test]
fn a_secret_argument_is_sent_only_with_the_approved_write() {
    for schema in [json!({"type": "string"}), json!(true)] {
        let mock = Mock::start(Dialect::STDIO);
        mock.redefine("set_password", |tool| tool["inputSchema"]["properties"]["password"] = schema);
        set_a_password(guard(mock, &[]));
    }
}

fn set_a_password((home, mock): (Home, Mock)) {
    let client = verbose_client(&home);
    let arguments = json!({"name": "ana", "password": SECRET});
    let plan = home.approved(&client, "notes_set_password", arguments.clone());
    assert!(!json!(mock.state().received).to_string().contains(SECRET));
    assert_mentions(&client.redeem(&plan).is("executed")["output"].to_string(), &["[redacted]"]);
    assert_eq!(mock.calls("set_password").pop().unwrap(), arguments);

    mock.on("get_note", |_, peer| {
        peer.stderr(&format!("the last password was {SECRET}"));
        Act::Crash
    });
    assert_mentions(&failed_read(&client, GET, note("a")), &["the last password was [redacted]"]);
    assert_hidden(&home, &client);
}

#[test]
fn a_secret_argument_of_a_read_is_not_recorded_even_if_the_server_prints_it() {
    let (home, mock) = guarded(Dialect::STDIO);
    let (client, arguments) = (verbose_client(&home), json!({"key": SECRET}));
    assert_mentions(&read(&client, "notes_search", arguments.clone()), &["[redacted]"]);
    mock.on("search", |request, peer| {
        peer.stderr(&format!("cannot handle {}", request["params"]["arguments"]));
        Act::Crash
    });
    assert_mentions(&failed_read(&client, "notes_search", arguments.clone()), &["cannot handle"]);
    read(&client, GET, note("a"));
    assert_eq!(mock.calls("search"), [arguments.clone(), arguments]);
    assert_hidden(&home, &client);
}

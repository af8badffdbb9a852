//! The protocol on stdio, in each revision.

use std::fs::{self, File};

use serde_json::{Value, json};

use crate::support::{
    ADD, Client, EntryPoint, Home, REMOVE, Revision, assert_mentions, check_every_status, home_for_every_status,
};

const LIST_CHANGED: &str = "notifications/tools/list_changed";

#[test]
fn the_handshake_agrees_a_revision_and_its_instructions_give_the_sequence() {
    let home = Home::new();
    for revision in Revision::ALL {
        let handshake = &home.client_speaking(revision).handshake;
        if revision.is_stateless() {
            let supported = handshake["supportedVersions"].to_string();
            assert_mentions(&supported, &Revision::ALL.map(Revision::date));
        } else {
            assert_eq!(handshake["protocolVersion"], revision.date());
            assert_eq!(handshake["serverInfo"]["name"], "pawl");
        }
        assert_eq!(handshake["capabilities"]["tools"]["listChanged"], true);
        assert_mentions(handshake["instructions"].as_str().unwrap(), &["confirm_token", "approv"]);
    }
}

#[test]
fn tools_are_described_truthfully_and_alike_in_every_revision() {
    let home = Home::new();
    let [tools, others @ ..] = Revision::ALL.map(|revision| home.client_speaking(revision).tools());
    assert!(others.iter().all(|other| *other == tools));

    // Name, whether it only reads, whether it destroys, and whether it takes a token.
    let expected = [
        ("secrets_list", true, false, false),
        (ADD, false, false, true),
        (REMOVE, false, true, true),
        ("secrets_remove_many", false, true, true),
        ("pawl_status", true, false, false),
        ("pawl_cancel", false, false, false),
        ("pawl_undo", false, true, true),
        ("pawl_continue", false, true, false),
    ];
    assert_eq!(tools.len(), expected.len());
    for (name, reads, destroys, gated) in expected {
        let tool = tools.iter().find(|tool| tool["name"] == name).unwrap();
        let (hints, input) = (&tool["annotations"], &tool["inputSchema"]);
        assert_eq!(hints["readOnlyHint"], reads, "{tool:#}");
        if !reads {
            assert_eq!(hints["destructiveHint"], destroys, "{tool:#}");
        }
        assert_eq!(input["properties"]["confirm_token"].is_object(), gated, "{tool:#}");
        assert!(!input["required"].to_string().contains("confirm_token"), "{tool:#}");
        assert_eq!(input["additionalProperties"], false, "{tool:#}");
        assert!(!tool["description"].as_str().unwrap().is_empty());
        for schema in [input, &tool["outputSchema"]] {
            assert_eq!(schema["type"], "object", "{tool:#}");
            assert!(jsonschema::meta::is_valid(schema), "{tool:#}");
        }
        assert!(!jsonschema::is_valid(&tool["outputSchema"], &json!({"status": "bogus"})));
    }
}

#[test]
fn every_status_fits_the_output_schema_in_every_revision() {
    for revision in Revision::ALL {
        let home = home_for_every_status();
        let client = home.client_speaking(revision);
        check_every_status(&home, &client, &client.tools());
    }
}

#[test]
fn the_tool_list_is_not_to_be_shared_or_kept() {
    let home = Home::new();
    let list = home.client_speaking(Revision::July2026).result("tools/list", json!({}));
    assert_eq!((&list["cacheScope"], &list["ttlMs"]), (&json!("private"), &json!(0)));
}

#[test]
fn a_change_of_mode_in_another_process_is_announced() {
    let home = Home::initialized();
    let clients = Revision::ALL.map(|revision| {
        let client = home.client_speaking(revision);
        if revision.is_stateless() {
            client.send("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
            client.notification("notifications/subscriptions/acknowledged", 1);
        }
        assert!(!client.tool_names().contains(&REMOVE.to_owned()));
        client
    });
    let unsubscribed = home.client_speaking(Revision::July2026);

    for (nth, read_only) in [(1, false), (2, true)] {
        home.set_read_only(read_only);
        for client in &clients {
            client.notification(LIST_CHANGED, nth);
            assert_eq!(client.tool_names().contains(&REMOVE.to_owned()), !read_only);
        }
    }
    for client in clients.iter().chain([&unsubscribed]) {
        assert!(client.close().success(), "{}", client.stderr());
    }
    assert!(!unsubscribed.stdout().contains(LIST_CHANGED));
}

#[test]
fn an_unknown_tool_or_method_is_a_protocol_error() {
    let home = Home::new();
    for revision in Revision::ALL {
        let client = home.client_speaking(revision);
        let error = |id| client.response(id)["error"]["code"].clone();
        assert_eq!(error(client.send_call("secrets_approve", json!({}))), -32602);
        assert_eq!(error(client.send("tools/approve", json!({}))), -32601);
    }
}

#[test]
fn a_call_may_leave_out_its_arguments() {
    let home = Home::new();
    let client = home.client();
    client.answer(client.send("tools/call", json!({"name": "secrets_list"}))).is("ok");
}

#[test]
fn malformed_lines_do_not_end_the_connection() {
    let home = Home::new();
    let client = home.client();
    for line in ["", "not json", "{\"jsonrpc\":", "[]", "{}", &"[".repeat(100_000)] {
        client.send_line(line);
        client.call("secrets_list", json!({})).is("ok");
    }
}

#[test]
fn pipelined_calls_are_all_answered_on_pipes_and_on_sockets() {
    let home = Home::new();
    for connect in [Client::over_pipes, Client::over_sockets] {
        let client = connect(home.command(&["serve"]), Revision::November2025);
        let ids: Vec<_> = (0..200).map(|_| client.send_call("secrets_list", json!({}))).collect();
        for id in ids {
            client.answer(id).is("ok");
        }
        assert!(client.close().success());
    }
}

#[test]
fn stdin_and_stdout_may_be_plain_files() {
    let home = Home::new();
    home.put_secret("KEY");
    let call = Revision::July2026.request(1, "tools/call", json!({"name": "secrets_list"}));
    let (input, output) = (home.join("in.jsonl"), home.join("out.jsonl"));
    fs::write(&input, format!("{call}\r\n")).unwrap();

    let mut serve = home.command(&["serve"]);
    serve.stdin(File::open(input).unwrap()).stdout(File::create(&output).unwrap());
    assert!(serve.status().unwrap().success());
    let response: Value = serde_json::from_slice(&fs::read(output).unwrap()).unwrap();
    assert_eq!(response["result"]["structuredContent"]["output"]["secrets"][0]["name"], "KEY");
}

#[test]
fn a_client_that_closes_without_sending_anything_is_no_error() {
    assert_eq!(Home::new().pawl(&["serve"]).ok().stdout, "");
}

#[test]
fn stdio_is_not_served_with_a_token_that_the_agent_would_hold_too() {
    let home = Home::new();
    let run = home.pawl_as(&home.admin, &["serve"]).refused();
    assert_mentions(&run.stderr, &["PAWL_TOKEN", "help: "]);
    assert!(!run.text().contains(&home.admin));
}

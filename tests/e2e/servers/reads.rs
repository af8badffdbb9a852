//! Reads are relayed: the result untouched, with its progress and its cancellation.

use serde_json::{Value, json};

use super::mock::{Act, Dialect, Mock};
use super::{GET, add, configure, failed_read, guarded, note, read};
use crate::support::{Agent, EntryPoint, Home, HttpConnection, Revision, Server, assert_mentions, eventually};

/// Members that a gateway would change by parsing them: every kind of block, unknown fields, and exact numbers.
const MEMBERS: [&str; 4] = [
    concat!(
        r#""content":[{"type":"text","text":"\u00e9\n","annotations":{"priority":0.50}},"#,
        r#"{"type":"image","data":"aGk=","mimeType":"image/png"},{"type":"audio","data":"aGk=","mimeType":"audio/wav"},"#,
        r#"{"type":"resource","resource":{"uri":"note://a","blob":"aGk="}},"#,
        r#"{"type":"resource_link","uri":"note://a","name":"a"},{"type":"hologram","depth":3}]"#,
    ),
    r#""structuredContent":{"z":18446744073709551617,"a":0.10000000000000000001,"count":"not a number"}"#,
    r#""_meta":{"example.com/trace":[1.0,null]}"#,
    r#""unheardOf":{"b":1,"a":2}"#,
];

/// A call with a progress token that is not the request's id.
fn with_progress(revision: Revision) -> Value {
    let mut request = revision.request(77, "tools/call", json!({"name": "notes_search", "arguments": {}}));
    request["params"]["_meta"]["progressToken"] = "mine".into();
    request
}

fn agents(home: &Home, server: &Server) -> [Agent; 3] {
    let token = home.add_user("bot", "agent");
    Revision::ALL.map(|revision| server.agent(&token, revision))
}

#[test]
fn a_result_is_untouched_from_every_kind_of_server_to_every_kind_of_client() {
    let (home, mocks) = (Home::new(), Dialect::all().map(Mock::start).collect::<Vec<_>>());
    for (number, mock) in mocks.iter().enumerate() {
        mock.redefine("search", |tool| {
            tool["outputSchema"] = json!({"type": "object", "properties": {"count": {"type": "integer"}}});
        });
        mock.on("search", |_, _| Act::Result(format!("{{{}}}", MEMBERS.join(","))));
        add(&home, &format!("s{number}"), mock, &[]).ok();
    }
    let server = home.server();
    for (agent, revision) in agents(&home, &server).iter().zip(Revision::ALL) {
        let client = home.client_speaking(revision);
        for (number, dialect) in Dialect::all().enumerate() {
            let tool = format!("s{number}_search");
            client.response(client.send_call(&tool, json!({})));
            let on_stdio = client.stdout().lines().last().unwrap().to_owned();
            for response in [on_stdio, agent.send_call(&tool, json!({})).1.receive().is(200).body] {
                assert_mentions(&response, &MEMBERS);
                let marks = response.matches(r#""resultType":"complete""#).count();
                assert_eq!(marks, usize::from(revision.is_stateless()), "{dialect:?} to {revision:?}: {response}");
            }
        }
    }
    assert!(mocks.iter().all(|mock| mock.calls("search").len() == 6));
}

#[test]
fn a_servers_errors_are_relayed_as_they_are() {
    for dialect in [Dialect::STDIO, Dialect::PLAIN_HTTP, Dialect::STATELESS_HTTP] {
        let (home, mock) = guarded(dialect);
        mock.on("search", |_, _| Act::Error(-32050, "index is rebuilding"));
        let client = home.client();
        assert_eq!(failed_read(&client, GET, note(" é\n")), "no such note");
        let response = client.response(client.send_call("notes_search", json!({})));
        assert_eq!(response["error"], json!({"code": -32050, "message": "index is rebuilding"}));
        home.call(GET, note("b")).is("failed").says("no such note");
        assert_eq!(home.call(GET, note("a")).is("ok")["output"]["content"][0]["text"], "first");
    }
}

#[test]
fn what_only_the_stateless_revision_can_say_is_kept_from_older_clients() {
    let (home, mock) = guarded(Dialect::STATELESS_HTTP);
    let (old, new, call) = (home.client(), home.client_speaking(Revision::July2026), json!({"name": "notes_search"}));
    mock.on("search", |_, _| Act::Result(r#"{"content":[],"structuredContent":[1]}"#.into()));
    assert_eq!(old.result("tools/call", call.clone()), json!({"content": []}));
    assert_eq!(new.result("tools/call", call.clone())["structuredContent"], json!([1]));
    mock.on("search", |_, _| Act::Result(r#"{"resultType":"input_required","requestState":"x"}"#.into()));
    for client in [old, new] {
        let response = client.response(client.send("tools/call", call.clone()));
        assert_mentions(&response["error"].to_string(), &["input_required", "does not relay"]);
    }
}

#[test]
fn progress_reaches_the_caller_under_its_own_token_before_the_result() {
    for dialect in Dialect::STREAMING {
        let (home, mock) = guarded(dialect);
        mock.on("search", |request, peer| {
            let token = &request["params"]["_meta"]["progressToken"];
            for (token, step) in [(token, 1), (&json!(999_999), 5), (token, 2)] {
                peer.notify("notifications/progress", json!({"progressToken": token, "progress": step, "total": 2}));
            }
            Act::Usual
        });
        let check = |mut messages: Vec<Value>| {
            assert_eq!(messages.pop().unwrap()["id"], 77);
            let notices: Vec<_> = messages.iter().map(|message| message["params"].clone()).collect();
            assert_eq!(notices, [1, 2].map(|step| json!({"progressToken": "mine", "progress": step, "total": 2})));
        };
        let server = home.server();
        for (agent, revision) in agents(&home, &server).iter().zip(Revision::ALL).skip(1) {
            let client = home.client_speaking(revision);
            client.send_line(&with_progress(revision).to_string());
            client.response(77);
            check(client.stdout().lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect());

            let mut connection = HttpConnection::to(server.address);
            agent.post(&mut connection, &with_progress(revision));
            check(connection.receive().is(200).messages());
        }
    }
}

#[test]
fn a_cancellation_reaches_the_server_under_its_own_id() {
    for dialect in Dialect::STREAMING {
        let (home, mock) = guarded(dialect);
        mock.on("search", |_, _| Act::Silence);
        let expect_cancelled = |key: &str, cancel: Box<dyn FnOnce() + '_>| {
            let sent = mock.await_message("the read is sent", |it| it["params"]["arguments"]["from"] == key);
            // Each of Pawl's processes counts its ids from the same start.
            mock.state().received.clear();
            mock.state().hung_up.clear();
            cancel();
            if dialect == Dialect::STATELESS_HTTP {
                eventually("the connection closes", || mock.state().hung_up.contains(&sent["id"]));
                assert!(mock.received("notifications/cancelled").is_empty());
            } else {
                mock.await_message("the notice comes", |it| it["params"]["requestId"] == sent["id"]);
            }
        };
        let client = home.client();
        let id = client.send_call("notes_search", json!({"from": "stdio"}));
        expect_cancelled("stdio", Box::new(|| client.cancel(id)));
        assert_eq!(read(&client, GET, note("a")), "first");

        let server = home.server();
        let [_, legacy, stateless] = agents(&home, &server);
        let (id, _open) = legacy.send_call("notes_search", json!({"from": "legacy"}));
        expect_cancelled("legacy", Box::new(|| legacy.cancel(id)));
        let (_, connection) = stateless.send_call("notes_search", json!({"from": "stateless"}));
        expect_cancelled("stateless", Box::new(|| drop(connection)));
    }
}

#[test]
fn a_slow_read_holds_up_no_other() {
    let (home, mock) = guarded(Dialect::STDIO);
    mock.on("search", |_, _| Act::Silence);
    let client = home.client();
    client.send_call("notes_search", json!({}));
    eventually("the read is sent", || !mock.calls("search").is_empty());
    (0..20).for_each(|number| mock.put_note(&number.to_string(), &format!("note {number}")));
    let ids: Vec<_> = (0..20).map(|number| client.send_call(GET, note(&number.to_string()))).collect();
    for (number, id) in ids.into_iter().enumerate() {
        assert_eq!(client.response(id)["result"]["content"][0]["text"], format!("note {number}"));
    }
}

#[test]
fn a_read_that_is_never_answered_ends_at_its_limit_and_is_cancelled() {
    for dialect in [Dialect::STDIO, Dialect::PLAIN_HTTP] {
        let (home, mock) = guarded(dialect);
        configure(&home, "limits.time = '1s'");
        mock.on("search", |_, _| Act::Silence);
        let client = home.client();
        assert_mentions(&failed_read(&client, "notes_search", json!({})), &["`notes` did not answer"]);
        mock.await_message("the notice comes", |it| it["method"] == "notifications/cancelled");
    }
}

#[test]
fn sampling_elicitation_and_roots_are_not_declared_and_a_server_that_asks_is_answered() {
    for dialect in [Dialect::STDIO, Dialect::SESSIONS] {
        let (home, mock) = guarded(dialect);
        let asked = ["sampling/createMessage", "elicitation/create", "roots/list", "ping"];
        mock.on("search", move |_, peer| {
            asked.iter().for_each(|method| peer.send(json!({"jsonrpc": "2.0", "id": method, "method": method})));
            Act::Usual
        });
        let server = home.server();
        let capable = json!({"roots": {"listChanged": true}, "sampling": {}, "elicitation": {}});
        let token = home.add_user("bot", "agent");
        let agent = Agent::with_capabilities(server.address, &token, Revision::November2025, capable);
        let messages = agent.send_call("notes_search", json!({})).1.receive().is(200).messages();
        assert!(matches!(&messages[..], [only] if only["result"].is_object()), "{messages:?}");
        for method in asked {
            let response = mock.await_message("it is answered", |message| message["id"] == method);
            match method {
                "ping" => assert_eq!(response["result"], json!({})),
                _ => assert_eq!(response["error"]["code"], -32601),
            }
        }
        assert!(mock.received("initialize").iter().all(|hello| hello["params"]["capabilities"] == json!({})));
    }
}

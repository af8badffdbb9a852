//! A server's resources and prompts are relayed, after policy and on the record.

use serde_json::{Value, json};

use super::mock::{Act, Dialect, Mock};
use super::{add, guard};
use crate::support::{Client, Home, Revision, assert_mentions, eventually};

fn library(dialect: Dialect) -> Mock {
    let mock = Mock::start(dialect);
    mock.state().resources =
        ["a", "b", "c", "d"].map(|name| json!({"name": name, "uri": format!("note://{name}")})).into();
    mock.state().prompts = vec![json!({"name": "sum.up", "arguments": [{"name": "topic"}]})];
    mock
}

fn uris(client: &Client) -> Vec<String> {
    let listed = client.result("resources/list", json!({}));
    listed["resources"].as_array().unwrap().iter().map(|it| it["uri"].as_str().unwrap().into()).collect()
}

fn error(client: &Client, method: &str, params: Value) -> Value {
    let mut response = client.response(client.send(method, params));
    assert!(response["error"].is_object(), "{response:#}");
    response["error"].take()
}

#[test]
fn resources_and_prompts_are_relayed_between_revisions_on_both_of_pawls_transports() {
    for dialect in Dialect::STREAMING {
        let (home, _mock) = guard(library(dialect), &[]);
        let (server, token) = (home.server(), home.add_user("bot", "agent"));
        for revision in [Revision::November2025, Revision::July2026] {
            let (client, agent) = (home.client_speaking(revision), server.agent(&token, revision));
            let both = |method, params: Value| {
                let over_http = agent.send(method, params.clone()).1.receive().is(200).messages().remove(0);
                let result = client.result(method, params);
                assert_eq!(over_http["result"], result);
                assert_eq!(result.get("resultType").is_some(), revision.is_stateless(), "{result}");
                assert_ne!(result["cacheScope"], "public");
                result
            };
            assert!(["resources", "prompts"].iter().all(|it| client.handshake["capabilities"][it].is_object()));
            assert_eq!(both("resources/list", json!({}))["resources"].as_array().unwrap().len(), 4);
            assert_eq!(
                both("resources/templates/list", json!({}))["resourceTemplates"][0]["uriTemplate"],
                "note://{name}"
            );
            let contents = both("resources/read", json!({"uri": "note://a"}))["contents"].take();
            assert_eq!(contents, json!([{"uri": "note://a", "text": "first"}]));
            assert_eq!(both("prompts/list", json!({}))["prompts"][0]["name"], "notes_sum_up");
            let prompt = both("prompts/get", json!({"name": "notes_sum_up", "arguments": {"topic": "x"}}));
            assert_eq!(prompt["messages"][0]["content"]["text"], r#"sum.up {"topic":"x"}"#);
            assert!(both("prompts/get", json!({"name": "notes_sum_up"}))["messages"].is_array());
            assert_eq!(error(&client, "resources/read", json!({"uri": "note://z"}))["message"], "no such resource");
            assert_eq!(error(&client, "prompts/get", json!({"name": "notes_other"}))["code"], -32602);
        }
    }
}

#[test]
fn they_are_recorded_and_policy_can_deny_them() {
    let (home, mock) = guard(library(Dialect::STDIO), &[]);
    let asked = [("resources/read", json!({"uri": "note://a"})), ("prompts/get", json!({"name": "notes_sum_up"}))];
    let client = home.client();
    asked.iter().for_each(|(method, params)| _ = client.result(method, params.clone()));
    client.close();
    let records = json!(home.records("read")).to_string();
    assert_mentions(&records, &["notes_resources/read", "note://a", "notes_prompts/get", "sum.up"]);

    home.append_config(
        "[[rules]]\nname = 'private'\ntools = ['notes_resources/read', 'notes_prompts/get']\ndeny = true",
    );
    let client = home.client();
    assert!(uris(&client).is_empty());
    assert_eq!(client.result("prompts/list", json!({}))["prompts"], json!([]));
    for (method, params) in asked {
        assert_mentions(&error(&client, method, params).to_string(), &["private"]);
        assert_eq!(mock.received(method).len(), 1);
    }
}

#[test]
fn resources_are_listed_from_the_pins_until_the_server_runs() {
    let (home, mock) = guard(library(Dialect::STDIO), &[]);
    mock.state().resources.push(json!({"name": "new", "uri": "note://new"}));
    let client = home.client();
    assert_eq!((uris(&client).len(), mock.state().starts.len()), (4, 1));
    client.result("resources/read", json!({"uri": "note://a"}));
    eventually("the new one is listed", || uris(&client).contains(&"note://new".into()));
}

#[test]
fn a_uri_that_two_servers_have_takes_a_servers_name() {
    let (home, one, two) = (Home::new(), library(Dialect::STDIO), library(Dialect::PLAIN_HTTP));
    two.put_note("a", "second");
    add(&home, "one", &one, &[]).ok();
    add(&home, "two", &two, &[]).ok();
    let client = home.client();
    assert_mentions(&uris(&client).join(" "), &["one+note://a", "two+note://a"]);
    assert_mentions(&error(&client, "resources/read", json!({"uri": "note://a"})).to_string(), &["`one+` or `two+`"]);
    assert_eq!(client.result("resources/read", json!({"uri": "two+note://a"}))["contents"][0]["text"], "second");
    assert!(one.received("resources/read").is_empty());
}

#[test]
fn a_prompt_that_has_changed_is_withheld() {
    let (home, mock) = guard(library(Dialect::STDIO), &[]);
    let (client, params) = (home.client(), json!({"name": "notes_sum_up"}));
    client.result("prompts/get", params.clone());
    mock.state().prompts[0]["description"] = "Other.".into();
    mock.announce("prompts");
    eventually("it is withheld", || client.result("prompts/list", json!({}))["prompts"] == json!([]));
    assert_mentions(&error(&client, "prompts/get", params).to_string(), &["withheld"]);
    assert_eq!(mock.received("prompts/get").len(), 1);
}

#[test]
fn a_scheme_that_begins_with_a_servers_name_is_left_whole() {
    let mock = library(Dialect::STDIO);
    mock.state().resources.push(json!({"name": "remote", "uri": "notes+ssh://a"}));
    mock.on("resources/read", |_, _| Act::Result(r#"{"contents":[]}"#.into()));
    let (home, mock) = guard(mock, &[]);
    home.client().result("resources/read", json!({"uri": "notes+ssh://a"}));
    assert_eq!(mock.received("resources/read")[0]["params"]["uri"], "notes+ssh://a");
}

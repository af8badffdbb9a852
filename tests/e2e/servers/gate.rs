//! What the gate does for a plugin, it does for a server.

use serde_json::json;

use super::mock::{Dialect, Mock};
use super::{DELETE, GET, PUT, add, failed_read, guarded, lists, note, noted, read};
use crate::support::{ConsoleSession, EntryPoint, Revision, assert_mentions};

#[test]
fn read_only_mode_stops_writes_and_their_dry_runs_but_not_reads() {
    let (home, mock) = guarded(Dialect::STDIO);
    let client = home.client();
    let plan = home.approved(&client, DELETE, note("a"));
    home.set_read_only(true);
    mock.state().received.clear();
    assert!(client.confirm(&plan).is_error());
    client.call("notes_archive", note("a")).is("refused");
    assert!(mock.received("tools/call").is_empty());
    assert!(lists(&client, GET) && !lists(&client, DELETE));
    assert_eq!(read(&client, GET, note("a")), "first");
}

#[test]
fn allow_and_rules_cover_reads_writes_and_the_recipes_resources() {
    let (home, mock) = guarded(Dialect::STDIO);
    home.prepend_config("allow = ['notes_search', 'notes_put_note']");
    home.append_config("[[rules]]\nname = 'keep'\nresources = ['note/prod*']\ndeny = true");
    home.append_config("[[rules]]\nname = 'quiet'\ntools = ['notes_search']\ndeny = true");
    let client = home.client();
    assert!(lists(&client, PUT) && !lists(&client, GET) && !lists(&client, DELETE));
    assert_mentions(&failed_read(&client, GET, note("a")), &["refused"]);
    assert_mentions(&failed_read(&client, "notes_search", json!({})), &["quiet"]);
    client.call(DELETE, note("a")).is("refused");
    assert!(mock.received("tools/call").is_empty());
    client.call(PUT, noted("production", "x")).is("refused").says("keep");
    client.plan(PUT, noted("a", "x"));
    assert!(mock.writes().is_empty());
}

#[test]
fn a_rule_on_resources_that_its_tools_never_name_is_an_error() {
    let (home, _mock) = guarded(Dialect::STDIO);
    let config = home.config();
    let list_under = |rule: &str| {
        home.write_config(&format!("{config}\n[[rules]]\ndeny = true\n{rule}"));
        home.pawl(&["server", "list"])
    };
    let refused = list_under("tools = ['notes_*']\nresources = ['note/a', 'notes/prod*']").refused();
    assert_mentions(&refused.stderr, &["`notes/prod*`", "note/, reboot"]);
    assert_mentions(&list_under("resources = ['~/work/*']").refused().stderr, &["`~`", "in full"]);
    list_under("tools = ['notes_*']\nresources = ['note/prod*', '*/prod', 'reboot']").ok();
    list_under("tools = ['notes_*', 'secrets_*']\nresources = ['global/*']").ok();
}

#[test]
fn a_grant_covers_its_resource_for_its_uses_and_never_a_high_risk_write() {
    let (home, mock) = guarded(Dialect::STDIO);
    let grant = |tool| {
        let terms = ["--caller", "local", "--tool", tool, "--resource", "note/a", "--for", "1h", "--uses", "1"];
        home.pawl_as(&home.admin, &[&["grant", "add"], &terms[..]].concat())
    };
    grant(DELETE).refused();
    grant(PUT).ok();
    let client = home.client();
    client.request(PUT, noted("b", "x"));
    client.redeem(&client.plan(PUT, noted("a", "second"))).is("executed");
    client.request(PUT, noted("a", "third"));
    assert_eq!(mock.calls("put_note"), [noted("a", "second")]);
}

#[test]
fn a_quorum_holds_the_write_until_it_is_met() {
    let (home, mock) = guarded(Dialect::STDIO);
    home.set_lifetime("wait", "100ms");
    home.append_config("[[rules]]\ntools = ['notes_*']\napprovals = 2");
    let ana = home.add_user("ana", "approver");
    let plan = home.approved(&home, DELETE, note("a"));
    home.confirm(&plan).is("awaiting_approval");
    assert!(mock.writes().is_empty());
    home.decide(&ana, "approve", &plan).ok();
    home.redeem(&plan).is("executed");
    assert_eq!(mock.writes(), ["delete_note"]);
}

#[test]
fn an_undo_restores_what_was_read_unless_it_has_changed_since() {
    let (home, mock) = guarded(Dialect::SESSIONS);
    let client = home.client();
    let undo_of = |text| {
        let plan = home.approved(&client, PUT, noted("a", text));
        client.redeem(&plan).is("executed");
        json!({"plan_id": plan.id})
    };
    let undo = home.approved(&client, "pawl_undo", undo_of("second"));
    assert_eq!(mock.note("a").unwrap(), "second");
    client.redeem(&undo).is("executed");
    assert_eq!(mock.note("a").unwrap(), "first");

    let undo = undo_of("third");
    mock.put_note("a", "by hand");
    client.call("pawl_undo", undo).is("refused").says("has changed");
    assert_eq!(mock.writes().len(), 3);
}

#[test]
fn reads_and_writes_are_on_the_record() {
    let (home, _mock) = guarded(Dialect::STDIO);
    let client = home.client();
    read(&client, GET, note("a"));
    let plan = home.approved(&client, DELETE, note("a"));
    client.redeem(&plan).is("executed");
    let [record] = home.records("read").try_into().unwrap();
    assert_eq!((&record["tool"], &record["arguments"]), (&json!(GET), &note("a")), "{record}");
    assert_eq!(home.history(&plan), ["planned", "requested", "vote", "approved", "running", "executed"]);
    home.pawl(&["audit", "verify"]).ok();
}

#[test]
fn doctor_counts_unpreviewed_writes_and_names_a_changed_or_dead_server_without_calling_a_tool() {
    let ((home, mock), other) = (guarded(Dialect::STDIO), Mock::start(Dialect::SESSIONS));
    add(&home, "other", &other, &[]).ok();
    let before = home.audit();
    let counts = ["2 reads and 5 writes, of which 1 rests on arguments alone", "of which 5 rest on"];
    assert_mentions(&home.pawl(&["doctor"]).ok().stdout, &counts);
    assert!(other.state().sessions.is_empty());

    mock.redefine("search", |tool| tool["description"] = "Other.".into());
    other.state().token = Some("needed".into());
    assert_mentions(&home.pawl(&["doctor"]).refused().stdout, &["`search`", "pawl server update notes", "HTTP 401"]);
    assert!(mock.received("tools/call").is_empty());
    assert_eq!(home.audit(), before);
}

#[test]
fn the_console_shows_a_server_and_its_plans_and_decides_them() {
    let (home, mock) = guarded(Dialect::STDIO);
    mock.put_note("a", "kept line\nold line\n");
    let server = home.server();
    let agent = server.agent(&home.add_user("bot", "agent"), Revision::July2026);
    let admin = ConsoleSession::sign_in(server.address, &home.admin);
    let page = |path: &str| admin.get(path).is(200).body;
    let (put, reboot) =
        (agent.request(PUT, noted("a", "kept line\nnew line\n")), agent.request("notes_reboot", json!({})));
    assert_mentions(&page(&format!("/plans/{}", put.id)), &["live state", "old line", "new line"]);
    assert_mentions(&page(&format!("/plans/{}", reboot.id)), &["Nothing was previewed"]);
    assert_mentions(&page("/"), &["nothing was previewed"]);
    assert_mentions(&home.pawl(&["approvals"]).ok().stdout, &["- old line", "+ new line"]);

    admin.decide("approve", &put).is(303);
    mock.redefine("search", |tool| tool["description"] = "Other.".into());
    agent.redeem(&put).is("executed");
    assert_eq!(mock.writes(), ["put_note"]);
    assert_mentions(&page("/plugins"), &["a guarded server", DELETE, "withheld"]);
}

#[test]
fn replicas_share_a_plan_and_race_to_send_it_once() {
    let (home, mock) = guarded(Dialect::STDIO);
    let clients = [home.client(), home.client()];
    let plan = clients[0].plan("notes_archive", note("a"));
    clients[1].confirm(&plan).is("awaiting_approval");
    home.approve(&plan).ok();
    clients.iter().for_each(|client| _ = client.send_call(&plan.tool, plan.confirming()));
    clients.iter().for_each(|client| _ = client.redeem(&plan).is("executed"));
    assert_eq!(mock.writes(), ["archive"]);
}

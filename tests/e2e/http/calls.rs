//! Planning, confirming, cancelling and disconnecting over HTTP, in each revision of MCP.

use serde_json::json;

use super::Team;
use crate::support::{ADD, Agent, EntryPoint, REMOVE, Revision, assert_mentions, named, valued};

#[test]
fn a_write_takes_the_whole_sequence_and_links_to_its_page() {
    let Team { home, server, bot } = &Team::new();
    for revision in Revision::ALL {
        let agent = server.agent(bot, revision);
        let plan = home.requested_removal(&agent, "KEY");
        assert_eq!(agent.status(&plan)["approval"]["url"], format!("{}/plans/{}", server.url(), plan.id));
        let (_, mut waiting) = agent.send_waiting(home, &plan);
        home.approve(&plan).ok();
        waiting.answer().is("approved");
        assert!(home.has_secret("KEY"), "a call that waited runs nothing");
        agent.redeem(&plan).is("executed");
        assert!(!home.has_secret("KEY"));
    }
    assert!(home.records("executed").iter().all(|record| record["actor"] == "bot"));
}

#[test]
fn a_result_has_the_same_shape_as_on_stdio() {
    let Team { home, server, bot } = &Team::new();
    let params = json!({"name": "secrets_list", "arguments": {}});
    for revision in Revision::ALL {
        let response =
            server.agent(bot, revision).send("tools/call", params.clone()).1.receive().is(200).messages().remove(0);
        assert_eq!(response["result"], home.client_speaking(revision).result("tools/call", params.clone()));
        let unknown = server.agent(bot, revision).send_call("nonesuch", json!({})).1.receive().messages().remove(0);
        assert_eq!(unknown["error"]["code"], -32602);
    }
}

#[test]
fn a_cancel_notice_withdraws_the_plan_whichever_process_it_reaches() {
    let Team { home, server, bot } = &Team::new();
    let other = home.server();
    for revision in Revision::ALL {
        for recipient in [server, &other] {
            let agent = server.agent(bot, revision);
            let plan = home.requested_removal(&agent, "KEY");
            let (id, mut waiting) = agent.send_waiting(home, &plan);
            agent.through(recipient.address).cancel(id);
            assert_mentions(&home.approve(&plan).refused().stdout, &["withdrawn", "cancel"]);
            waiting.answer().is("withdrawn");
            assert!(home.has_secret("KEY"));
            home.clear_recorded_calls();
        }
    }
}

#[test]
fn a_dropped_connection_withdraws_the_plan() {
    let Team { home, server, bot } = &Team::new();
    // A client that opens links is served through rmcp, and one that does not is served directly.
    for capabilities in [json!({}), json!({"elicitation": {"url": {}}})] {
        for revision in Revision::ALL {
            let plan = home.requested_removal(&server.agent(bot, revision), "KEY");
            let agent = Agent::with_capabilities(server.address, bot, revision, capabilities.clone());
            drop(agent.send_waiting(home, &plan));
            agent.await_status(&plan, "withdrawn");
            home.approve(&plan).refused();
            assert!(home.has_secret("KEY"));
            home.clear_recorded_calls();
        }
    }
}

#[test]
fn a_cancel_that_overtakes_its_call_keeps_it_from_running() {
    let team = Team::new();
    let (home, agent) = (&team.home, team.agent());
    let plan = home.approved_removal(&agent, "KEY");
    let (last, _) = agent.send("tools/list", json!({}));
    agent.cancel(last + 1);
    agent.confirm(&plan).is("withdrawn");
    assert!(home.has_secret("KEY"));
}

#[test]
fn a_cancel_reaches_no_other_client_and_no_other_caller() {
    let team = Team::new();
    let (home, agent) = (&team.home, team.agent());
    let plan = home.requested_removal(&agent, "KEY");
    let (id, mut waiting) = agent.send_waiting(home, &plan);
    let mut stranger = team.server.agent(&home.add_user("other", "agent"), Revision::November2025);
    stranger.session.clone_from(&agent.session);
    stranger.cancel(id);
    team.agent().cancel(id);
    home.approve(&plan).ok();
    waiting.answer().is("approved");
}

#[test]
fn a_caller_lists_only_its_tools_and_sees_only_its_plans() {
    let team = Team::with(
        "",
        "[[rules]]\nname = \"interns look\"\ncallers = [\"intern\"]\ntools = [\"secrets_add\"]\ndeny = true",
    );
    let (home, agent) = (&team.home, team.agent());
    let intern = team.server.agent(&home.add_user("intern", "agent"), Revision::July2026);
    assert!(agent.tool_names().contains(&ADD.into()) && !intern.tool_names().contains(&ADD.into()));
    intern.call(ADD, valued("NEW", "value")).is("refused").says("interns look");

    let plan = home.approved_removal(&agent, "KEY");
    for tool in ["pawl_status", "pawl_cancel", "pawl_undo"] {
        assert_eq!(intern.call(tool, json!({"plan_id": plan.id})).is("invalid").get("plan"), None);
    }
    assert_eq!(intern.call("pawl_status", json!({}))["output"]["plans"], json!([]));
    intern.confirm(&plan).is("refused");
    assert_ne!(intern.plan(REMOVE, named("KEY")).id, plan.id);
    assert!(home.has_secret("KEY"));
}

#[test]
fn a_change_of_mode_is_announced() {
    let Team { home, server, bot } = &Team::new();
    let streams = Revision::ALL.map(|revision| server.agent(bot, revision).listen());
    home.set_read_only(true);
    for mut stream in streams {
        assert!(std::iter::from_fn(|| stream.chunk()).any(|event| event.contains("tools/list_changed")));
    }
}

#[test]
fn a_link_is_offered_and_accepting_it_neither_approves_nor_runs() {
    let Team { home, server, bot } = &Team::new();
    let opener =
        |revision| Agent::with_capabilities(server.address, bot, revision, json!({"elicitation": {"url": {}}}));

    let agent = opener(Revision::November2025);
    let plan = home.planned_removal(&agent, "OLD");
    let [offer, _] = agent.send_call(REMOVE, plan.confirming()).1.receive().messages().try_into().unwrap();
    assert_eq!(offer["params"]["url"], format!("{}/plans/{}", server.url(), plan.id));
    let mut connection = crate::support::HttpConnection::to(server.address);
    agent.post(&mut connection, &json!({"jsonrpc": "2.0", "id": offer["id"], "result": {"action": "accept"}}));
    connection.receive().is(202);
    agent.status(&plan).is("awaiting_approval");

    let agent = opener(Revision::July2026);
    let plan = home.planned_removal(&agent, "NEW");
    let offer = agent.send_call(REMOVE, plan.confirming()).1.receive().messages().remove(0)["result"].take();
    assert_mentions(&offer["inputRequests"].to_string(), &[&format!("/plans/{}", plan.id)]);
    let retry = || {
        let responses = json!({"approval": {"action": "accept"}});
        let params = json!({"name": REMOVE, "arguments": plan.confirming(), "inputResponses": responses, "requestState": offer["requestState"]});
        agent.send("tools/call", params).1.answer()
    };
    retry().is("awaiting_approval");
    home.approve(&plan).ok();
    retry().is("approved");
    assert!(home.has_secret("OLD") && home.has_secret("NEW"));
    agent.redeem(&plan).is("executed");
}

#[test]
fn an_agent_cannot_flood_the_approvers() {
    let team = Team::with("open_requests = 2", "");
    let (home, agent) = (&team.home, team.agent());
    let [first, _] = ["A", "B"].map(|name| home.requested_removal(&agent, name));
    let third = home.planned_removal(&agent, "C");
    agent.confirm(&third).is("refused").says("open_requests");
    home.requested_removal(home, "D");
    assert_eq!(home.approvals().len(), 3);
    home.deny(&first).ok();
    agent.confirm(&third).is("awaiting_approval");
}

#[test]
fn a_cancel_that_could_mean_either_of_two_calls_withdraws_both() {
    let Team { home, server, bot } = &Team::new();
    let waiting = ["A", "B"].map(|name| {
        let agent = server.agent(bot, Revision::July2026);
        let plan = home.requested_removal(&agent, name);
        agent.send_waiting(home, &plan)
    });
    server.agent(bot, Revision::July2026).cancel(waiting[0].0);
    assert!(home.approvals().is_empty());
}

#[test]
fn previews_are_capped_too() {
    let home = crate::support::Home::new();
    home.prepend_config("open_requests = 1");
    let client = home.client();
    (0..501).for_each(|number| drop(client.plan(ADD, valued(&format!("K{number}"), "value"))));
    client.call(ADD, valued("ONE_MORE", "value")).is("refused").says("open plans");
}

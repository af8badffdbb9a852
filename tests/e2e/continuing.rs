//! `pawl_continue`, the tokens that it takes, and the size of its answers.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{Answer, ConsoleSession, EntryPoint, Home, REMOVE, Revision, assert_mentions, named, valued};

const CONTINUE: &str = "pawl_continue";

fn go_on(entry_point: &impl EntryPoint, answer: &Answer) -> Answer {
    entry_point.call(CONTINUE, json!({"token": answer["token"]}))
}

fn next(answer: &Answer) -> &str {
    answer["next"].as_str().unwrap()
}

#[test]
fn a_removal_takes_four_short_answers_and_a_wait_runs_nothing() {
    let home = Home::new();
    let (server, bot) = (home.server(), home.add_user("bot", "agent"));
    let agent = server.agent(&bot, Revision::November2025);
    home.put_secret("API_KEY");
    let planned = agent.call(REMOVE, named("API_KEY")).is("planned");
    let plan = agent.plan(REMOVE, named("API_KEY"));
    let asked = agent.call(CONTINUE, json!({"token": planned["token"], "why": "it <leaked>"})).is("awaiting_approval");
    assert_eq!(home.approvals()[0]["why"], "it <leaked>");
    assert_eq!(home.approvals()[0]["digest"], planned["plan"]["digest"]);
    assert_eq!(home.records("requested")[0]["why"], "it <leaked>");
    assert_mentions(&home.pawl(&["approvals"]).ok().stdout, &["it <leaked>"]);
    let page = ConsoleSession::sign_in(server.address, &home.admin).get(&format!("/plans/{}", plan.id));
    assert_mentions(&page.body, &["The agent says", "it &lt;leaked&gt;"]);

    home.clear_recorded_calls();
    let (_, mut waiting) = agent.send_call(CONTINUE, json!({"token": asked["token"]}));
    crate::support::eventually("the call waits", || home.recorded_calls(&plan) > 0);
    home.approve(&plan).ok();
    let approved = waiting.answer().is("approved");
    assert!(home.has_secret("API_KEY"));
    let executed = go_on(&agent, &approved).is("executed").changed(true);
    assert!(!home.has_secret("API_KEY"));

    let answers = [&planned, &asked, &approved, &executed];
    assert!(answers[..3].iter().all(|answer| next(answer).contains(CONTINUE)));
    assert!(answers.iter().map(|answer| answer.to_string().len()).sum::<usize>() < 1600);
    home.put_secret("API_KEY");
    assert_eq!(go_on(&agent, &planned).is("executed")["replayed"], true);
    assert!(home.has_secret("API_KEY"));
}

#[test]
fn each_answer_has_a_new_token_and_all_stay_valid() {
    let home = Home::new();
    home.set_lifetime("wait", "10ms");
    let client = home.client();
    let plan = home.requested_removal(&client, "KEY");
    let waits: Vec<_> = (0..8).map(|_| client.confirm(&plan).is("awaiting_approval")).collect();
    assert_eq!(waits.iter().map(|wait| wait["token"].to_string()).collect::<BTreeSet<_>>().len(), 8);
    assert!(["changes", "effects", "notes"].iter().all(|list| waits[0]["plan"].get(list).is_none()));
    waits.iter().for_each(|wait| drop(go_on(&home, wait).is("awaiting_approval")));
    let (id, rest) = plan.token.split_once('.').unwrap();
    let altered = format!("{id}.{}", rest.replacen(|_| true, if rest.starts_with('0') { "1" } else { "0" }, 1));
    client.call(CONTINUE, json!({"token": altered})).is("refused");
}

#[test]
fn it_is_held_to_the_plans_caller_and_to_its_tools_policy() {
    let home = Home::new();
    let plan = home.approved_removal(&home, "KEY");
    let (server, token) = (home.server(), json!({"token": plan.token}));
    server.agent(&home.add_user("bot", "agent"), Revision::July2026).call(CONTINUE, token.clone()).is("refused");
    home.append_config("[[rules]]\ntools = [\"secrets_remove\"]\ndeny = true");
    home.call(CONTINUE, token).is("refused").says("denies");
    assert!(home.has_secret("KEY"));
}

#[test]
fn cancelling_a_wait_withdraws_the_plan() {
    let home = Home::new();
    let client = home.client();
    let plan = home.requested_removal(&client, "KEY");
    client.cancel(client.send_call(CONTINUE, json!({"token": plan.token})));
    client.await_status(&plan, "withdrawn");
    home.approve(&plan).refused();
}

#[test]
fn a_plan_with_a_secret_or_an_allow_list_without_it_is_told_to_repeat_its_call() {
    let home = Home::new();
    let with_secret = home.call("secrets_add", valued("KEY", "a-long-secret-value")).is("planned");
    home.prepend_config("allow = [\"secrets_*\"]");
    home.put_secret("OTHER");
    let not_allowed = home.call(REMOVE, named("OTHER")).is("planned");
    home.write_config(&home.config().replace("allow = [\"secrets_*\"]", ""));
    for answer in [&with_secret, &not_allowed, &go_on(&home, &with_secret).is("refused")] {
        assert!(next(answer).contains("confirm_token") && !next(answer).contains(CONTINUE), "{}", next(answer));
    }
    assert!(home.approvals().is_empty());
}

#[test]
fn an_undo_is_continued_too() {
    let home = Home::new();
    let added = home.approved(&home, "secrets_add", valued("KEY", "a-long-secret-value"));
    home.redeem(&added).is("executed");
    let undo = home.plan("pawl_undo", json!({"plan_id": added.id}));
    home.call(CONTINUE, json!({"token": undo.token})).is("awaiting_approval");
    home.approve(&undo).ok();
    home.call(CONTINUE, json!({"token": undo.token})).is("executed");
    assert!(!home.has_secret("KEY"));
}

#[test]
fn the_command_in_next_works_as_printed() {
    let home = Home::new();
    home.replace_in_config("local_console = true", "");
    let plan = home.planned_removal(&home, "KEY");
    let asked = home.confirm(&plan).is("awaiting_approval");
    let printed = next(&asked).split('`').nth(1).unwrap().replacen("pawl", env!("CARGO_BIN_EXE_pawl"), 1);
    let mut shell = std::process::Command::new("sh");
    crate::support::Run::of(shell.args(["-c", &(printed + " --reason r")]).env_clear().env("PAWL_TOKEN", &home.admin))
        .ok();
    home.confirm(&plan).is("executed");
}

#[test]
fn the_wait_can_be_set_for_one_process() {
    let home = Home::new();
    home.set_lifetime("wait", "1h");
    let client = crate::support::Client::over_pipes(home.command(&["serve", "--wait", "10ms"]), Revision::July2026);
    client.confirm(&home.requested_removal(&client, "KEY")).is("awaiting_approval");
}

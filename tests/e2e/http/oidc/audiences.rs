//! A JWT for `/mcp` is an agent, and only one for the console's audience decides.

use serde_json::json;

use super::Issuer;
use crate::http::Team;
use crate::support::{ConsoleSession, EntryPoint, Home, Plan, Revision, Run, assert_mentions, eventually};

fn approve_remotely(team: &Team, token: &str, plan: &Plan) -> Run {
    Home::empty().pawl_as(token, &["approve", &plan.id, "--reason", "checked", "--server", &team.server.url()])
}

#[test]
fn without_a_console_audience_a_persons_jwt_is_an_agent_and_no_jwt_decides() {
    let issuer = Issuer::start();
    let team = issuer.team_of_agents("");
    let (Team { home, server, .. }, token) = (&team, issuer.approver("ana", "pawl"));
    let plan = home.requested_removal(home, "KEY");
    assert_mentions(&approve_remotely(&team, &token, &plan).refused().text(), &["console_audience"]);
    eventually("the log says why", || server.log().contains("console_audience"));
    for (token, status) in [(&token, 403), (&issuer.approver("ana", "console"), 401)] {
        let page = server.request("POST /sign-in", &[], &format!("token={token}")).is(status);
        assert_mentions(&page.body, &["console_audience"]);
    }
    assert_eq!(home.history(&plan), ["planned", "requested"]);
    home.requested_removal(&server.agent(&token, Revision::July2026), "OWN");
}

#[test]
fn each_audience_works_only_on_its_own_side_and_both_together_are_an_agent() {
    let issuer = Issuer::start();
    let team = issuer.team("");
    let (home, plan) = (&team.home, team.home.requested_removal(&team.home, "KEY"));
    for audience in [json!("pawl"), json!(["console", "pawl"])] {
        let token = issuer.approver("ana", audience);
        team.list_as(&token, &[]).is(200);
        approve_remotely(&team, &token, &plan).refused();
        team.server.request("POST /sign-in", &[], &format!("token={token}")).is(403);
    }
    assert_eq!(home.history(&plan), ["planned", "requested"]);
    team.list_as(&issuer.approver("ana", "console"), &[]).is(403);
    team.list_as(&issuer.token(json!({"aud": "console"})), &[]).is(403);
    team.list_as(&issuer.token(json!({"roles": ["unmapped"]})), &[]).is(403);
    approve_remotely(&team, &issuer.approver("ana", "console"), &plan).ok();
    home.redeem(&plan).is("executed");
}

#[test]
fn a_person_may_approve_their_agents_plan_but_not_with_its_token() {
    let issuer = Issuer::start();
    let team = issuer.team("[[rules]]\napprovers = [\"ana\"]");
    let (Team { home, server, .. }, agents_token) = (&team, issuer.approver("ana", "pawl"));
    let agent = server.agent(&agents_token, Revision::July2026);
    let plan = home.requested_removal(&agent, "KEY");
    assert_eq!(home.approvals()[0]["caller"], "ana");

    let ana = ConsoleSession::sign_in(server.address, &issuer.approver("ana", "console"));
    let form = format!("plan={}&verdict=approve&reason=mine&token={agents_token}", plan.id_and_digest());
    server.request("POST /decide", &[("cookie", &ana.cookie)], &form).is(403);
    ana.decide("approve", &plan).is(303);
    agent.redeem(&plan).is("executed");
    assert!(!home.has_secret("KEY"));
}

#[test]
fn an_independent_rule_excludes_the_agents_owner_under_any_name() {
    let issuer = Issuer::start();
    let team = issuer.team("name_claim = \"name\"\n[[rules]]\nindependent = true");
    let token = |subject, name, audience| {
        issuer.token(json!({"sub": subject, "name": name, "aud": audience, "roles": ["admin"]}))
    };
    let (home, agent) = (&team.home, team.server.agent(&token("1", "ana", "pawl"), Revision::July2026));
    let plan = home.requested_removal(&agent, "KEY");
    for name in ["ana", "renamed"] {
        assert_mentions(
            &approve_remotely(&team, &token("1", name, "console"), &plan).refused().text(),
            &["independent"],
        );
    }
    assert_eq!(home.history(&plan), ["planned", "requested"]);
    approve_remotely(&team, &token("2", "ben", "console"), &plan).ok();
    agent.redeem(&plan).is("executed");
}

#[test]
fn a_session_ends_when_its_audience_is_no_longer_the_consoles() {
    let issuer = Issuer::start();
    let Team { home, server, .. } = &issuer.team("");
    let ana = ConsoleSession::sign_in(server.address, &issuer.approver("ana", "console"));
    let plan = home.requested_removal(home, "KEY");
    home.write_config(&home.config().replace("console_audience = \"console\"", ""));
    eventually("the session ends", || ana.get("/").status == 303);
    ana.decide("approve", &plan).is(401);
    assert_eq!(home.history(&plan), ["planned", "requested"]);
}

#[test]
fn the_two_audiences_must_differ() {
    let home = Home::new();
    home.append_config("[oidc]\nissuer = \"http://127.0.0.1:1\"\naudience = \"pawl\"\nconsole_audience = \"pawl\"");
    assert_mentions(&home.pawl(&["call", "secrets_list", "{}"]).refused().text(), &["must differ from `audience`"]);
}

//! The console's forms and guards. What it looks like is tested in a browser.

use std::net::SocketAddr;

use super::Team;
use crate::support::{ADD, ConsoleSession, EntryPoint, Home, HttpConnection, assert_mentions, fixture, poll, valued};

#[test]
fn a_link_carries_no_authority_and_no_forged_form_decides() {
    let team = Team::new();
    let Team { home, server, bot } = &team;
    let plan = home.requested_removal(&team.agent(), "KEY");
    let (admin, other) =
        (ConsoleSession::sign_in(server.address, &home.admin), ConsoleSession::sign_in(server.address, &home.admin));
    let form = format!("plan={}&verdict=approve&reason=forged", plan.id_and_digest());
    let (signed, cookie) = (format!("{form}&proof={}", admin.proof), ("cookie", &*admin.cookie));

    for method in ["GET", "HEAD"] {
        let prefetched = server.request(&format!("{method} /plans/{}", plan.id), &[], "").is(303);
        assert!(!prefetched.body.contains("KEY"));
        server.request(&format!("{method} /plans/{}?{signed}", plan.id), &[cookie], "").is(200);
        server.request(&format!("{method} /decide?{signed}"), &[cookie], "").is(405);
    }
    server.request("POST /decide", &[], &signed).is(401);
    server.request("POST /decide", &[cookie], &form).is(403);
    server.request("POST /decide", &[cookie], &format!("{form}&proof={}", other.proof)).is(403);
    server.request("POST /decide", &[cookie, ("origin", "https://evil.example")], &signed).is(403);
    server.request("POST /api/v1", &[cookie], r#"{"op":"inbox"}"#).is(401);
    server.request("POST /sign-in", &[], &format!("token={bot}")).is(403);
    admin.submit("/decide", &[("plan", &format!("{}:0", plan.id)), ("verdict", "approve"), ("reason", "x")]).is(422);
    admin.submit("/decide", &[("plan", &plan.id), ("verdict", "approve"), ("reason", "x")]).is(422);
    assert_eq!(home.history(&plan), ["planned", "requested"]);
}

#[test]
fn pages_and_the_cookie_are_locked_down() {
    let Team { home, server, .. } = &Team::new();
    let signed_in = server.request("POST /sign-in", &[], &format!("token={}&next=//evil.example", home.admin)).is(303);
    assert_eq!(signed_in.header("location"), Some("/"));
    assert_mentions(signed_in.header("set-cookie").unwrap(), &["HttpOnly", "SameSite=Lax"]);
    let admin = ConsoleSession::sign_in(server.address, &home.admin);
    for path in ["/", "/history", "/grants", "/plugins", "/sign-in"] {
        let page = admin.get(path).is(200);
        assert_mentions(
            page.header("content-security-policy").unwrap(),
            &["default-src 'none'", "frame-ancestors 'none'"],
        );
        assert!(!page.body.contains("http://") && !page.body.contains("https://"), "{path} names something outside");
    }
}

#[test]
fn a_session_ends_with_its_user_and_at_sign_out() {
    let Team { home, server, .. } = &Team::new();
    let (ana, admin) = (
        ConsoleSession::sign_in(server.address, &home.add_user("ana", "approver")),
        ConsoleSession::sign_in(server.address, &home.admin),
    );
    let plan = home.requested_removal(home, "KEY");
    home.pawl_as(&home.admin, &["user", "remove", "ana"]).ok();
    admin.submit("/sign-out", &[]).is(303);
    for gone in [ana, admin] {
        gone.decide("approve", &plan).is(401);
    }
    home.status(&plan).is("awaiting_approval");
}

#[test]
fn several_are_decided_at_once_and_one_refusal_costs_no_other() {
    let Team { home, server, .. } = &Team::new();
    let (low_risk, high_risk) = (home.request(ADD, valued("NEW", "value")), home.requested_removal(home, "KEY"));
    let admin = ConsoleSession::sign_in(server.address, &home.admin);
    let page = admin
        .submit(
            "/decide",
            &[("plan", &high_risk.id_and_digest()), ("plan", &low_risk.id_and_digest()), ("verdict", "approve")],
        )
        .is(422);
    assert_mentions(&page.body, &[&high_risk.id, "written reason", "went through"]);
    home.status(&high_risk).is("awaiting_approval");
    home.redeem(&low_risk).is("executed");
    assert_mentions(&admin.get(&format!("/plans/{}", low_risk.id)).body, &["the target was changed", "answered"]);
}

#[test]
fn an_approver_can_stop_writes_and_only_an_admin_can_allow_them() {
    let Team { home, server, .. } = &Team::new();
    let (plan, ana) = (
        home.approved_removal(home, "KEY"),
        ConsoleSession::sign_in(server.address, &home.add_user("ana", "approver")),
    );
    ana.submit("/mode", &[("read_only", "on")]).is(303);
    ana.submit("/mode", &[("read_only", "off")]).is(403);
    ConsoleSession::sign_in(server.address, &home.admin).submit("/mode", &[("read_only", "off")]).is(303);
    home.confirm(&plan).is("withdrawn");
    assert!(home.has_secret("KEY"));
}

#[test]
fn allowing_again_covers_that_resource_and_no_other() {
    let Team { home, server, .. } = &Team::new();
    let plan = home.approved(home, ADD, valued("A*", "one"));
    home.redeem(&plan).is("executed");
    ConsoleSession::sign_in(server.address, &home.add_user("ana", "approver"))
        .submit("/grants/again", &[("plan", &plan.id)])
        .is(403);
    let admin = ConsoleSession::sign_in(server.address, &home.admin);
    admin.submit("/grants/again", &[("plan", &plan.id)]).is(303);

    std::fs::remove_file(home.secret_path("A*")).unwrap();
    home.confirm(&home.plan(ADD, valued("A*", "two"))).is("executed");
    home.request(ADD, valued("AB", "two"));
    assert!(home.has_secret("A*") && !home.has_secret("AB"));
    let grant = home.grants().remove(0);
    assert_mentions(&admin.get("/grants").body, &["9 uses"]);
    admin.submit("/grants/revoke", &[("grant", grant["id"].as_str().unwrap())]).is(303);
    assert!(home.grants().is_empty());
}

#[test]
fn a_spoofed_prompt_is_shown_inert_and_whole() {
    let home = Home::new();
    home.add_plugin("rogue", &fixture("rogue"), "dirs = { data = \"secrets/global\" }");
    let (server, plan) = (home.server(), home.request("rogue_spoofs_prompt", serde_json::json!({})));
    let admin = ConsoleSession::sign_in(server.address, &home.admin);
    for path in [
        "/",
        &format!("/plans/{}", plan.id),
        "/history",
        "/history?actor=%22%3E%3Cscript%3Ealert",
        "/plans/%3Cscript%3Ealert",
    ] {
        let page = admin.get(path).body;
        assert!(!page.contains("<script>alert") && !page.contains(['\x1b', '\r', '\u{202e}']), "{path}: {page}");
    }
    assert_mentions(
        &admin.get(&format!("/plans/{}", plan.id)).body,
        &["&lt;script&gt;", "[300 spaces] the-real-target"],
    );
}

#[test]
fn history_filters_pages_and_shows_a_broken_chain() {
    let Team { home, server, .. } = &Team::new();
    let client = home.client();
    let plans: Vec<_> = (0..60).map(|number| home.planned_removal(&client, &format!("KEY_{number}"))).collect();
    let admin = ConsoleSession::sign_in(server.address, &home.admin);
    let newest = admin.get("/history?kind=planned&actor=local").is(200).body;
    assert!(newest.contains(&plans[59].id) && !newest.contains(&plans[0].id) && !newest.contains("user added"));
    let older =
        newest.split("href=\"/history?before=").nth(1).unwrap().split('"').next().unwrap().replace("&amp;", "&");
    let oldest = admin.get(&format!("/history?before={older}")).body;
    assert!(plans.iter().all(|plan| newest.contains(&plan.id) != oldest.contains(&plan.id)));

    poll("the chain is verified", || admin.get("/history").body.contains(">verified<").then_some(()));
    home.sql("UPDATE audit SET actor = 'mallory' WHERE seq = 3");
    admin.submit("/history/verify", &[]).is(303);
    poll("the edit is found", || admin.get("/history").body.contains("record 3 was edited").then_some(()));
}

#[test]
fn beside_stdio_a_request_has_a_link_only_while_the_console_is_up() {
    let home = Home::new();
    home.write_config(&format!("console = \"127.0.0.1:0\"\n{}", home.config()));
    let client = home.client();
    let plan = home.requested_removal(&client, "KEY");
    let url = client.status(&plan)["approval"]["url"].as_str().unwrap().to_owned();
    assert_eq!(home.status(&plan)["approval"]["url"], url);
    let address: SocketAddr = url.split('/').nth(2).unwrap().parse().unwrap();
    HttpConnection::to(address).exchange("POST /mcp", &[], "").is(404);

    let (other, admin) = (home.requested_removal(&client, "OTHER"), ConsoleSession::sign_in(address, &home.admin));
    admin.decide("approve", &plan).is(303);
    client.redeem(&plan).is("executed");
    assert!(!home.has_secret("KEY") && client.close().success());
    assert_eq!(home.status(&other)["approval"].get("url"), None);
}

#[test]
fn a_wrong_address_leads_back_to_the_inbox_behind_the_same_guards() {
    let Team { server, .. } = &Team::new();
    let page = server.request("GET /plan/mistyped", &[], "").is(404);
    assert_mentions(&page.body, &["No such page", "href=\"/\""]);
    assert!(page.header("content-security-policy").is_some());
    server.request("GET /plan/mistyped", &[("origin", "https://evil.example")], "").is(403);
}

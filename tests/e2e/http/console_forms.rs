//! What a console form must carry besides the cookie, and what becomes of one that is out of date.

use super::Team;
use crate::support::{ConsoleSession, EntryPoint, assert_mentions, eventually};

#[test]
fn the_cookie_opens_pages_that_hold_no_proof_and_sends_no_form() {
    let Team { home, server, .. } = &Team::new();
    let (plan, admin) = (home.requested_removal(home, "KEY"), ConsoleSession::sign_in(server.address, &home.admin));
    for path in ["/", &format!("/plans/{}", plan.id), "/history", "/grants", "/plugins"] {
        let page = admin.get(path).is(200).body;
        assert!(!page.contains(&admin.proof) && !page.contains("csrf"), "{path}: {page}");
    }
    assert_eq!(home.count(&format!("SELECT count(*) FROM sessions WHERE principal LIKE '%{}%'", admin.proof)), 0);

    let (records, secret) = (home.audit().len(), admin.cookie.split_once('=').unwrap().1);
    let form = format!("plan={}&verdict=approve&reason=x&read_only=on&proof={secret}&proof=", plan.id_and_digest());
    for path in ["/decide", "/mode", "/inquire", "/history/verify", "/grants/again", "/grants/revoke", "/sign-out"] {
        server.request(&format!("POST {path}"), &[("cookie", &admin.cookie)], &form).is(403);
    }
    assert_eq!(home.audit().len(), records);
}

#[test]
fn without_a_proof_a_form_takes_its_senders_own_token_and_a_refusal_keeps_the_text() {
    let Team { home, server, bot } = &Team::new();
    let (plan, ana) = (home.requested_removal(home, "KEY"), home.add_user("ana", "approver"));
    let signed_in = server.request("POST /sign-in", &[], &format!("token={ana}&proof=short")).is(303);
    let cookie = signed_in.header("set-cookie").unwrap().split(';').next().unwrap();
    let approve = |token: &str| {
        let form =
            format!("plan={}&verdict=approve&reason=%3Cb%3Erotated&next=/plans/{}", plan.id_and_digest(), plan.id);
        server.request("POST /decide", &[("cookie", cookie)], &format!("{form}&proof=short&token={token}"))
    };
    for wrong in ["", "guess", bot, &home.admin] {
        let page = approve(wrong).is(403).body;
        assert_mentions(&page, &["nothing was done", "&lt;b&gt;rotated", "action=\"/sign-in\"", &plan.id]);
    }
    assert_eq!(home.history(&plan), ["planned", "requested"]);
    approve(&ana).is(303);
    home.redeem(&plan).is("executed");
}

#[test]
fn allowing_writes_is_refused_once_the_configuration_pins_read_only() {
    let Team { home, server, .. } = &Team::new();
    home.set_read_only(true);
    let (admin, unpinned) = (ConsoleSession::sign_in(server.address, &home.admin), home.config());
    home.prepend_config("read_only = true");
    eventually("the pin shows", || admin.get("/").body.contains("pins it"));
    let records = home.audit().len();
    assert_mentions(&admin.submit("/mode", &[("read_only", "off")]).is(422).body, &["pinned"]);
    assert_eq!(home.audit().len(), records);
    home.write_config(&unpinned);
    eventually("the store's own mode shows", || admin.get("/").body.contains("Allow writes"));
}

#[test]
fn the_inbox_lists_approved_plans_and_a_bounded_number_of_named_ones() {
    let Team { home, server, .. } = &Team::new();
    let (approved, denied) = (home.approved_removal(home, "A"), home.requested_removal(home, "B"));
    home.deny(&denied).ok();
    let admin = ConsoleSession::sign_in(server.address, &home.admin);
    let listed = |query: &str| {
        let page = admin.get(&format!("/?{query}")).is(200).body;
        [&approved, &denied].map(|plan| page.contains(&plan.id))
    };
    assert_eq!(listed(""), [true, false]);
    assert_eq!(listed(&format!("rows=%00..absent.{}", denied.id)), [true, true]);
    assert_eq!(listed(&format!("rows={}{}", "0.".repeat(200), denied.id)), [true, false]);
}

//! How a JWT's claims are read, and how one that is out of date is answered.

use jsonwebtoken::Algorithm;
use serde_json::json;

use super::{Issuer, new_key, sign};
use crate::support::eventually;

#[test]
fn only_scope_and_scp_are_split_on_spaces() {
    let issuer = Issuer::start();
    for (claim, statuses) in [("groups", [403, 200]), ("scope", [200, 403]), ("scp", [200, 403])] {
        let team = issuer.team_of_agents(&format!(
            "roles_claim = {claim:?}\nroles = {{ agent = [\"platform\", \"Site Reliability\"] }}"
        ));
        let status = |value| team.list_as(&issuer.token(json!({claim: value})), &[]).status;
        assert_eq!(["platform interns", "Site Reliability"].map(status), statuses, "{claim}");
    }
}

#[test]
fn an_unverified_email_address_names_nobody() {
    let issuer = Issuer::start();
    let team = issuer.team_of_agents("name_claim = \"email\"");
    let status = |verified| {
        team.list_as(&issuer.token(json!({"email": "ci@pawl.example", "email_verified": verified})), &[]).status
    };
    assert_eq!([json!(false), json!("false"), json!(true), json!(null)].map(status), [403, 403, 200, 200]);
}

#[test]
fn a_jwt_that_is_out_of_date_is_always_401_and_is_logged_once() {
    let issuer = Issuer::start();
    let team = issuer.team_of_agents("");
    let expired = issuer.token(json!({"exp": jsonwebtoken::get_current_timestamp() - 60}));
    let retired = sign(Algorithm::ES384, &new_key("retired"), &issuer.claims(json!({})));
    for token in [&expired, &retired].repeat(13) {
        assert!(team.list_as(token, &[]).is(401).header("www-authenticate").is_some());
    }
    // They did not count as failed sign-ins, and others' failures do not change their answer.
    team.list_as("guess", &[]).is(401);
    eventually("guesses are throttled", || team.list_as("guess", &[]).status == 429);
    team.list_as(&expired, &[]).is(401);
    eventually("the log has caught up", || team.server.log().contains("a sign-in from"));
    assert_eq!(team.server.log().matches("a JWT is refused").count(), 2, "{}", team.server.log());
}

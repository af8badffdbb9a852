//! JWTs from an identity provider.

mod audiences;
mod claims;

use std::sync::Arc;

use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Team;
use crate::support::mock::{HttpMock, Response};
use crate::support::{ConsoleSession, EntryPoint, Revision, assert_mentions, eventually};

struct Issuer {
    mock: HttpMock,
    key: Arc<Mutex<(String, EncodingKey)>>,
}

fn new_key(id: &str) -> (String, EncodingKey) {
    (id.into(), EncodingKey::from_ec_der(&rcgen::KeyPair::generate().unwrap().serialize_der()))
}

impl Issuer {
    fn start() -> Self {
        let key = Arc::new(Mutex::new(new_key("first")));
        let published = Arc::clone(&key);
        let mock = HttpMock::start(None, move |request| {
            let (url, (id, key)) = (format!("http://{}", request.header("host").unwrap()), &*published.lock());
            let mut jwk = json!(Jwk::from_encoding_key(key, Algorithm::ES384).unwrap());
            jwk["kid"] = json!(id);
            let shared = json!({"kty": "oct", "kid": id, "k": "c2hhcmVk"});
            Response::json(
                200,
                json!({"issuer": url, "jwks_uri": format!("{url}/keys"), "keys": [{"kty": "new"}, shared, jwk]}),
            )
        });
        Self { mock, key }
    }

    fn team(&self, keys: &str) -> Team {
        self.team_of_agents(&format!("console_audience = \"console\"\n{keys}"))
    }

    /// A team with no `console_audience`, so that a JWT can only be an agent.
    fn team_of_agents(&self, keys: &str) -> Team {
        Team::with("", &format!("[oidc]\nissuer = {:?}\naudience = \"pawl\"\n{keys}", self.mock.url))
    }

    /// Valid claims for an agent, with `changes` made. A null removes one.
    fn claims(&self, changes: Value) -> Value {
        let expiry = jsonwebtoken::get_current_timestamp() + 600;
        let mut claims = json!({"iss": self.mock.url, "aud": "pawl", "sub": "ci", "exp": expiry, "roles": ["agent"]});
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        claims
    }

    fn token(&self, changes: Value) -> String {
        sign(Algorithm::ES384, &self.key.lock(), &self.claims(changes))
    }

    /// The token of an approver for one audience or several.
    fn approver(&self, name: &str, audience: impl Into<Value>) -> String {
        self.token(json!({"sub": name, "aud": audience.into(), "roles": ["approver"]}))
    }
}

fn sign(algorithm: Algorithm, (id, key): &(String, EncodingKey), claims: &Value) -> String {
    let mut header = Header::new(algorithm);
    header.kid = Some(id.clone());
    jsonwebtoken::encode(&header, claims, key).unwrap()
}

#[test]
fn roles_come_from_a_claim_and_both_agent_and_approver_can_use_jwts() {
    let issuer = Issuer::start();
    let team = issuer.team("roles_claim = \"realm.groups\"\nroles = { agent = [\"bots\"], approver = [\"sre\"] }");
    let member =
        |name: &str, groups: &[&str]| issuer.token(json!({"sub": name, "aud": "console", "realm": {"groups": groups}}));
    let bot = issuer.token(json!({"realm": {"groups": ["bots", "sre"]}}));
    let (home, agent) = (&team.home, team.server.agent(&bot, Revision::July2026));
    let plan = home.requested_removal(&agent, "KEY");

    team.list_as(&issuer.token(json!({})), &[]).is(403);
    team.server.request("POST /sign-in", &[], &format!("token={}", member("both", &["bots", "sre"]))).is(403);
    ConsoleSession::sign_in(team.server.address, &member("ci", &["sre"])).decide("approve", &plan).is(403);
    ConsoleSession::sign_in(team.server.address, &member("ana", &["sre"])).decide("approve", &plan).is(303);
    agent.redeem(&plan).is("executed");
    assert!(!home.has_secret("KEY"));
    assert_eq!(home.records("vote")[0]["actor"], "ana");
}

#[test]
fn key_issuer_audience_and_expiry_are_each_checked() {
    let issuer = Issuer::start();
    let (team, now) = (issuer.team(""), jsonwebtoken::get_current_timestamp());
    team.list_as(&issuer.token(json!({})), &[]).is(200);
    let sound = issuer.claims(json!({}));
    for bad in [
        issuer.token(json!({"iss": "https://other.example"})),
        issuer.token(json!({"aud": "another service"})),
        issuer.token(json!({"aud": null})),
        issuer.token(json!({"exp": now - 60})),
        issuer.token(json!({"exp": null})),
        issuer.token(json!({"nbf": now + 600})),
        sign(Algorithm::ES384, &new_key("first"), &sound),
        sign(Algorithm::HS256, &("first".into(), EncodingKey::from_secret(b"shared").unwrap()), &sound),
        format!("eyJhbGciOiJub25lIn0.{}.", issuer.token(json!({})).split('.').nth(1).unwrap()),
    ] {
        team.list_as(&bad, &[]).is(401);
    }
    for taken in ["local", "Admin", "bot"] {
        team.list_as(&issuer.token(json!({"sub": taken})), &[]).is(403);
    }
}

#[test]
fn a_rotated_key_is_fetched_and_the_old_one_dropped() {
    let issuer = Issuer::start();
    let (team, old) = (issuer.team(""), issuer.token(json!({})));
    team.list_as(&old, &[]).is(200);
    *issuer.key.lock() = new_key("second");
    eventually("the new key is accepted", || team.list_as(&issuer.token(json!({})), &[]).status == 200);
    assert_ne!(team.list_as(&old, &[]).status, 200);
    assert!(issuer.mock.take_requests().len() <= 6, "unknown keys flooded the issuer");
}

#[test]
fn a_client_with_no_token_is_told_where_to_get_one() {
    let issuer = Issuer::start();
    let server = &issuer.team("").server;
    let path = "/.well-known/oauth-protected-resource/mcp";
    assert_mentions(
        server.request("POST /mcp", &[], "").is(401).header("www-authenticate").unwrap(),
        &[&(server.url() + path)],
    );
    let metadata = server.request(&format!("GET {path}"), &[], "").is(200).messages().remove(0);
    assert_eq!(metadata["resource"], server.url() + "/mcp");
    assert_eq!(metadata["authorization_servers"], json!([issuer.mock.url]));
}

#[test]
fn removing_the_issuer_ends_its_users_sessions_and_votes() {
    let issuer = Issuer::start();
    let Team { home, server, .. } = &issuer.team("");
    let ana = ConsoleSession::sign_in(server.address, &issuer.approver("ana", "console"));
    let plan = home.requested_removal(home, "KEY");
    ana.decide("approve", &plan).is(303);
    home.write_config(home.config().split("[oidc]").next().unwrap());
    home.confirm(&plan).is("withdrawn");
    ana.get("/").is(303);
    assert!(home.has_secret("KEY"));
}

#[test]
fn a_subject_cannot_approve_its_own_request_under_another_name() {
    let issuer = Issuer::start();
    let Team { home, server, .. } = &issuer.team("name_claim = \"name\"");
    let plan = home.requested_removal(&server.agent(&issuer.token(json!({"name": "old"})), Revision::July2026), "KEY");
    ConsoleSession::sign_in(
        server.address,
        &issuer.token(json!({"name": "new", "aud": "console", "roles": ["approver"]})),
    )
    .decide("approve", &plan)
    .is(403);
}

#[test]
fn time_spent_checking_a_token_counts_against_the_start_of_its_call() {
    let issuer = Issuer::start();
    let team = issuer.team("");
    let (home, token) = (&team.home, issuer.token(json!({})));
    let plan = home.approved_removal(&team.server.agent(&token, Revision::July2026), "KEY");
    home.set_lifetime("start", "500ms");
    let (cold, slow_keys) = (home.server(), issuer.key.lock());
    let (_, mut call) = cold.agent(&token, Revision::July2026).send_call(&plan.tool, plan.confirming());
    std::thread::sleep(std::time::Duration::from_millis(1500));
    drop(slow_keys);
    call.answer().is("approved");
    assert!(home.has_secret("KEY"));
}

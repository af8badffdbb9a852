//! The kit's own rules, tried on a plugin that can be told to break them.

use super::Kit;
use crate::prelude::*;

/// Closes the ticket at a path.
#[derive(Deserialize, JsonSchema)]
struct Close {
    path: String,
    #[serde(default)]
    forgets_to_fire: bool,
}

impl WriteTool for Close {
    const NAME: &str = "close";
    const RISK: Risk = Risk::Low;
    const REVERSIBLE: bool = false;
    type Found = Value;
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        Ok(Preflight::Proceed(http::get(&self.path).send()?.json()?))
    }

    fn dry_run(&self, ticket: Value) -> Result<Plan> {
        let change = Change::new("close", &self.path, "").before(ticket);
        Ok(Plan::new("Close a ticket").change(change).effect(http::delete(&self.path)))
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        if !self.forgets_to_fire {
            _ = run.fire_http();
        }
        Ok(Outcome::new(json!({"closed": true})))
    }
}

export! { writes: [Close], routes: [Route::get("/tickets/*")] }

fn tracker() -> Kit<PawlPlugin> {
    Kit::of(PawlPlugin).http("GET /tickets/7", 200, json!({"owner": "sales"}))
}

#[test]
fn an_undeclared_route_is_denied_even_if_it_is_scripted() {
    let error = tracker().http("GET /users/7", 200, json!({})).plan("close", json!({"path": "/users/7"})).unwrap_err();
    assert!(error.to_string().contains("does not allow the read `GET /users/7`"), "{error}");
}

#[test]
fn a_success_needs_an_effect_and_a_read_after_a_lost_reply() {
    let kit = tracker().lose("DELETE /tickets/7");
    let error = |forgets| {
        let plan = kit.plan("close", json!({"path": "/tickets/7", "forgets_to_fire": forgets})).unwrap();
        kit.execute(&plan).unwrap_err()
    };
    assert!(matches!(error(true), Error::Failed(why) if why.contains("sent nothing")));
    assert!(matches!(error(false), Error::Unavailable(why) if why.contains("did not check")));
    assert_eq!(kit.fired(), ["DELETE /tickets/7"]);
}

#[test]
fn a_plan_that_changed_is_stale() {
    let kit = tracker();
    let plan = kit.plan("close", json!({"path": "/tickets/7"})).unwrap();
    let kit = kit.http("GET /tickets/7", 200, json!({"owner": "support"}));
    assert!(kit.execute(&plan).unwrap_err().to_string().contains("stale"));
    assert!(kit.fired().is_empty());
}

#[test]
fn a_success_is_checked_against_the_status_of_the_reply() {
    let close = |status| {
        let kit = tracker().http("DELETE /tickets/7", status, json!(null));
        kit.execute(&kit.plan("close", json!({"path": "/tickets/7"})).unwrap())
    };
    assert!(close(204).is_ok());
    assert!(matches!(close(429), Err(Error::Failed(why)) if why.contains("rejected")));
    assert!(matches!(close(504), Err(Error::Unavailable(_))));
}

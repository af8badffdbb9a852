//! Listing and restarting services.

use pawl_sdk::prelude::*;

use crate::api::{self, Search};
use crate::lockout::Guard;

pub const SEARCH: &str = "/api/core/service/search";

/// How long a service may take to come up.
const START_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Service {
    /// `name`, or `name/instance`.
    id: String,
    name: String,
    #[serde(deserialize_with = "api::text")]
    description: String,
    #[serde(deserialize_with = "api::flag")]
    running: bool,
}

/// Lists the services, and whether each is running.
#[derive(Deserialize, JsonSchema)]
pub struct List {
    /// Only services whose id or description holds these words.
    #[serde(default)]
    search: String,
    #[serde(flatten)]
    paging: Paging,
}

impl ReadTool for List {
    const NAME: &str = "services";
    type Output = Page<Service>;

    fn query(self) -> Result<Page<Service>> {
        Search::new(SEARCH, &self.search).page(&self.paging)
    }
}

/// Restarts a service, or starts it if it is stopped.
#[derive(Deserialize, JsonSchema)]
pub struct Restart {
    /// The service's `id`, such as `unbound` or `openvpn/1`.
    #[schemars(pattern(r"^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}(/[A-Za-z0-9_][A-Za-z0-9_.-]{0,63})?$"))]
    service: String,
    /// Go ahead even if this may cut off management of the firewall. The approver sees it.
    #[serde(default)]
    accept_lockout: bool,
}

impl Restart {
    fn find(&self) -> Result<Option<Service>> {
        Ok(Search::new(SEARCH, &self.service).all::<Service>()?.into_iter().find(|found| found.id == self.service))
    }
}

impl WriteTool for Restart {
    const NAME: &str = "restart_service";
    const RISK: Risk = Risk::High;
    const REVERSIBLE: bool = false;
    type Found = (Service, Lockout);
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        // The API would answer `ok` to any name.
        let unknown = || Error::refused(format!("there is no service `{}`; `services` lists the ids", self.service));
        let service = self.find()?.ok_or_else(unknown)?;
        if service.name == "pf" {
            return Err(Error::refused(
                "restarting `pf` loads every saved rule; use `apply_changes`, which shows them",
            ));
        }
        let lockout = Lockout::judge(Guard::new()?.check_restart(&service.name), self.accept_lockout)?;
        Ok(Preflight::Proceed((service, lockout)))
    }

    fn dry_run(&self, (Service { id, description, running, .. }, lockout): Self::Found) -> Result<Plan> {
        let change = Change::new("restart", format!("service/{id}"), &description);
        Ok(lockout
            .plan(format!("Restart the service {id} ({description})"))
            .change(change.before(json!({"running": running})).after(json!({"running": true})))
            .effect(api::command(format!("/api/core/service/restart/{id}"))))
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        let was_stopped = run.change()?.before == Some(json!({"running": false}));
        let sent = api::fire(run, "result", "ok")?;
        // The API shows no process id, so a service that was running looks the same afterwards.
        let sent = if was_stopped { sent } else { sent.acknowledged()? };
        sent.confirm("the service running", START_TIMEOUT, || Ok(self.find()?.filter(|found| found.running)))?;
        Ok(Outcome::new(json!({"service": self.service, "running": true})))
    }
}

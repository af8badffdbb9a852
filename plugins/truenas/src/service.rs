//! Services, and restarting one.

use pawl_sdk::prelude::*;

use crate::names::ServiceName;
use crate::release::Release;
use crate::{api, confirm};

const QUERY: &str = "service.query";
/// The web server in front of the API. TrueNAS can restart it, but does not list it.
const WEB_SERVER: &str = "http";

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Service {
    #[serde(skip_serializing)]
    id: u64,
    service: String,
    state: State,
    #[serde(alias = "enable")]
    starts_on_boot: bool,
    /// Empty for one that runs in the kernel.
    pids: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
enum State {
    Running,
    Stopped,
    Unknown,
}

impl Service {
    /// Whether a restart would be visible in its state or its process ids.
    fn shows_restarts(&self) -> bool {
        self.state == State::Stopped || !self.pids.is_empty()
    }

    fn has_restarted_since(&self, before: &Self, reported: bool) -> bool {
        let survivor = self.pids.iter().any(|pid| before.pids.contains(pid));
        self.state == State::Running && !survivor && (reported || before.shows_restarts())
    }
}

/// Lists services by name, with their state.
#[derive(Deserialize, JsonSchema)]
pub struct Services {
    /// Only those in this state.
    state: Option<State>,
    #[serde(flatten)]
    paging: Paging,
}

impl ReadTool for Services {
    const NAME: &str = "services";
    type Output = Page<Service>;

    fn query(self) -> Result<Self::Output> {
        // A system has about ten services, so they are filtered and paged here.
        let mut services: Vec<Service> = api::read(QUERY, json!([]))?;
        services.retain(|service| self.state.is_none_or(|state| service.state == state));
        services.sort_by(|a, b| a.service.cmp(&b.service));
        self.paging.cut(services)
    }
}

/// Restarts a service, which interrupts its clients. One that is stopped is started.
#[derive(Deserialize, JsonSchema)]
pub struct Restart {
    service: ServiceName,
    /// Allows a restart of `ssh`, or of `http`, which serves the API. If it does not come back, that way into the
    /// system is lost. The approver sees this.
    #[serde(default)]
    accept_lockout: bool,
}

impl Restart {
    /// The service's row, which only the web server may lack.
    fn read_state(&self) -> Result<Option<Service>> {
        match api::find(QUERY, "service", &self.service, json!({}))? {
            None if self.service.0 != WEB_SERVER => {
                Err(Error::refused(format!("there is no service {}; `services` lists them", self.service)))
            }
            row => Ok(row),
        }
    }

    /// The management access that depends on this service, if any.
    fn dependent_access(&self) -> Option<&'static str> {
        match self.service.0.as_str() {
            "ssh" => Some("SSH access"),
            WEB_SERVER | "nginx" | "middlewared" => Some("the API and the web interface"),
            _ => None,
        }
    }
}

impl WriteTool for Restart {
    const NAME: &str = "service_restart";
    const RISK: Risk = Risk::High;
    const REVERSIBLE: bool = false;
    // TrueNAS gives a service two minutes.
    const DEADLINE: Option<Duration> = Some(Duration::from_mins(3));
    type Found = (Release, Option<Service>, Lockout);
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        let (name, row) = (&self.service, self.read_state()?);
        let danger = self.dependent_access().map(|way| format!("restarting {name} cuts {way}"));
        let lockout = Lockout::judge(danger, self.accept_lockout)?;
        if row.as_ref().is_some_and(|row| row.state == State::Unknown) {
            return Err(Error::refused(format!("TrueNAS cannot tell whether {name} is running; try again later")));
        }
        Ok(Preflight::Proceed((Release::detect()?, row, lockout)))
    }

    fn dry_run(&self, (release, row, lockout): Self::Found) -> Result<Plan> {
        let name = &self.service;
        // Only the web server has no row, and it must be running, since it has just answered.
        let state = row.as_ref().map_or(State::Running, |row| row.state);
        let action = if state == State::Stopped { "Start the stopped" } else { "Restart the" };
        let identity = row.as_ref().map_or(name.to_string(), |row| row.id.to_string());
        let change = Change::new("restart", format!("service/{name}"), identity);
        let note = match row.filter(Service::shows_restarts) {
            Some(row) => format!("Processes: {:?}. Starts on boot: {}", row.pids, row.starts_on_boot),
            None => "It shows no process, so only TrueNAS's own report can confirm the restart".into(),
        };
        Ok(lockout
            .plan(format!("{action} service {name}"))
            .change(change.before(json!({"state": state})).after(json!({"state": State::Running})))
            .effect(release.restart(name))
            .note(note))
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        let before = self.read_state()?;
        confirm::write(run, "the service running anew", |reported| {
            let restarted = match (&before, self.read_state()?) {
                (Some(before), Some(now)) => now.has_restarted_since(before, reported),
                _ => reported,
            };
            Ok(restarted.then_some(()))
        })?;
        Ok(Outcome::new(json!({"restarted": true, "service": self.service})))
    }
}

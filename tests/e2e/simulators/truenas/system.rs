//! Users and their roles, which method each version has, and the methods for services, scrubs and jobs.

use serde_json::{Value, json};

use super::errors::{EACCES, EBUSY, EFAULT, Reply, call_error, no_method};
use super::query::{self, text};
use super::state::{Nas, Version};
use super::{ADMIN, READER, WRITER};

/// TrueNAS allows this many a minute, and no test needs more in all.
const LOGINS: usize = 20;

#[derive(Clone, Copy)]
pub struct User {
    pub name: &'static str,
    pub roles: &'static [&'static str],
}

const USERS: [(&str, &[&str]); 3] = [
    (READER, &["READONLY_ADMIN"]),
    (WRITER, &["SNAPSHOT_WRITE", "SNAPSHOT_DELETE", "DATASET_WRITE", "POOL_WRITE", "SERVICE_WRITE"]),
    (ADMIN, &["FULL_ADMIN"]),
];

impl User {
    fn require(self, role: &str) -> Result<(), Value> {
        let grants = |held: &&str| match role.strip_suffix("_READ") {
            Some(_) if *held == "READONLY_ADMIN" => true,
            Some(area) => area != "SERVICE" && held.strip_suffix("_WRITE") == Some(area),
            None => *held == role,
        };
        let allowed = self.roles.contains(&"FULL_ADMIN") || self.roles.iter().any(grants);
        if allowed { Ok(()) } else { Err(call_error(EACCES, "Not authorized")) }
    }
}

/// A method's result, or the job that it started.
pub enum Done {
    Result(Value),
    Job(Value),
}

impl Nas {
    /// The owner of `key`, who must be `username` if that is given.
    pub(super) fn log_in(&mut self, username: Option<&str>, key: &str) -> Result<Option<User>, Value> {
        self.logins += 1;
        if self.logins > LOGINS {
            return Err(call_error(EBUSY, "Rate Limit Exceeded"));
        }
        Ok(USERS.into_iter().find_map(|(credential, roles)| {
            let (name, its_key) = credential.split_once(':')?;
            (its_key == key && username.is_none_or(|it| it == name)).then_some(User { name, roles })
        }))
    }

    pub(super) fn call(&mut self, user: User, method: &str, params: &Value) -> Result<Done, Value> {
        let snapshot_verb = method.strip_prefix(self.version.snapshots());
        let result = match (method, snapshot_verb) {
            (_, Some(".query")) => user.require("SNAPSHOT_READ").and_then(|()| self.query_snapshots(params)),
            (_, Some(".create")) => user.require("SNAPSHOT_WRITE").and_then(|()| self.create_snapshot(&params[0])),
            (_, Some(".delete")) => {
                user.require("SNAPSHOT_DELETE").and_then(|()| self.delete_snapshot(text(&params[0]), &params[1]))
            }
            ("system.version_short", _) => Ok(self.version.number().into()),
            ("system.info", _) => user.require("READONLY_ADMIN").map(|()| self.info()),
            ("alert.list", _) => user.require("ALERT_LIST_READ").map(|()| self.alerts.clone().into()),
            ("pool.query", _) => user.require("POOL_READ").and_then(|()| query::answer([self.pool.clone()], params)),
            ("pool.dataset.query", _) => user.require("DATASET_READ").and_then(|()| self.query_datasets(params)),
            ("pool.dataset.create", _) => user.require("DATASET_WRITE").and_then(|()| self.create_dataset(&params[0])),
            ("service.query", _) => {
                user.require("SERVICE_READ").and_then(|()| query::answer(self.services.values().cloned(), params))
            }
            ("service.restart", _) if self.version != Version::V26 => {
                user.require("SERVICE_WRITE").and_then(|()| self.restart(text(&params[0]), &params[1]))
            }
            ("service.control", _) if self.version != Version::V25_04 && params[0] == "RESTART" => {
                user.require("SERVICE_WRITE")?;
                let outcome = self.restart(text(&params[1]), &params[2]);
                return Ok(self.job(user, method, Some(outcome)));
            }
            ("pool.scrub.scrub", _) if params[1] == "START" => {
                user.require("POOL_WRITE")?;
                // Its job lasts as long as the scrub.
                let failure = self.scrub(text(&params[0])).err().map(Err);
                return Ok(self.job(user, method, failure));
            }
            ("core.get_jobs", _) => {
                let own = self.jobs.iter().filter(|(by, _)| *by == user.name || user.require("FULL_ADMIN").is_ok());
                query::answer(own.map(|(_, job)| job.clone()), params)
            }
            _ => Err(no_method()),
        };
        result.map(Done::Result)
    }

    fn info(&mut self) -> Value {
        json!({
            "version": self.version.number(), "hostname": "nas", "uptime_seconds": 86_400.5 + self.tick() as f64,
            "loadavg": [0.1, 0.2, 0.3], "cores": 8, "physmem": 32_u64 << 30, "system_product": null,
            "system_serial": "A1-0001", "license": null,
        })
    }

    fn job(&mut self, user: User, method: &str, outcome: Option<Reply>) -> Done {
        let (state, result, error) = match outcome {
            None => ("RUNNING", Value::Null, Value::Null),
            Some(Ok(result)) => ("SUCCESS", result, Value::Null),
            Some(Err(error)) => ("FAILED", Value::Null, error["data"]["reason"].clone()),
        };
        let job = json!({"id": self.tick(), "method": method, "state": state, "result": result, "error": error});
        self.jobs.push((user.name, job.clone()));
        Done::Job(job)
    }

    fn restart(&mut self, name: &str, options: &Value) -> Reply {
        let pid = 1000 + self.tick();
        let Some(service) = self.services.get_mut(name) else {
            return if name == "http" { Ok(true.into()) } else { Err(call_error(EFAULT, "MatchNotFound()")) };
        };
        let works = self.broken_service != Some(name);
        service["state"] = if works { "RUNNING" } else { "STOPPED" }.into();
        // NFS runs in the kernel.
        service["pids"] = if works && name != "nfs" { json!([pid]) } else { json!([]) };
        if works || options["silent"] != false { Ok(works.into()) } else { Err(call_error(EFAULT, "did not start")) }
    }

    fn scrub(&mut self, name: &str) -> Result<(), Value> {
        let scan = &self.pool["scan"];
        match (self.pool["name"] == name, scan["state"] == "SCANNING", scan["pause"].is_null()) {
            (false, ..) => return Err(call_error(EFAULT, "no such pool")),
            (_, true, true) => return Err(call_error(EBUSY, "currently scrubbing")),
            (_, true, false) => self.pool["scan"]["pause"] = Value::Null,
            _ => self.start_scan("SCRUB"),
        }
        Ok(())
    }
}

//! Removing a secret with all its history.

use pawl_sdk::prelude::*;

use crate::engine::Engine;
use crate::path::Path;
use crate::secret::{Secret, State};

/// Removes a secret for good, with every version and its metadata. Secrets below its path stay. If
/// there is no such secret, nothing happens and the result is `removed: false`. For a deletion that
/// can be undone, use `secret_soft_delete`.
#[derive(Deserialize, JsonSchema)]
pub struct Remove {
    path: Path,
}

impl Remove {
    fn output(&self, removed: bool) -> Value {
        json!({"removed": removed, "path": self.path})
    }
}

impl WriteTool for Remove {
    const NAME: &str = "secret_remove";
    const RISK: Risk = Risk::High;
    const REVERSIBLE: bool = false;
    type Found = (Engine, Secret);
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        let engine = Engine::open()?;
        Ok(match engine.secret(&self.path)? {
            Some(secret) => Preflight::Proceed((engine, secret)),
            None => Preflight::no_op(engine.no_secret(&self.path), self.output(false)),
        })
    }

    fn dry_run(&self, (engine, secret): Self::Found) -> Result<Plan> {
        let resource = engine.resource(&self.path);
        let [live, deleted, destroyed] = [State::Live, State::Deleted, State::Destroyed].map(|it| secret.numbers(it));
        let lost = words::count(live.len() + deleted.len(), "version");
        let name = engine.qualified(&resource);
        let summary = format!("Remove the secret {name} for good, losing {lost} ({} live)", live.len());
        let before = json!({
            "current_version": secret.current_version,
            "live": live,
            "deleted": deleted,
            "destroyed": destroyed,
        });
        let plan = Plan::new(summary)
            .change(Change::new("remove", resource, &secret.created_time).before(before))
            .effect(http::delete(engine.endpoint("metadata", &self.path)))
            .note(format!("Created {}, last updated {}", secret.created_time, secret.updated_time));
        Ok(match secret.custom_metadata.filter(|custom| !custom.is_empty()) {
            Some(custom) => plan.note(format!("Its custom metadata goes too: {}", json!(custom))),
            None => plan,
        })
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        let created = run.change()?.fingerprint.clone();
        // Whatever writes the secret may have made a new one already.
        Engine::open()?.write(run, &self.path, |now| now.is_none_or(|secret| secret.created_time != created))?;
        Ok(Outcome::new(self.output(true)))
    }
}

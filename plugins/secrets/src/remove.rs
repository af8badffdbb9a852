//! Removing one secret, or many under one approval.

use std::collections::BTreeSet;

use pawl_sdk::files::Metadata;
use pawl_sdk::prelude::*;

use crate::name::Name;
use crate::scope::Scope;

/// The most names that a message lists. The output always has them all.
const MAX_LISTED_NAMES: usize = 20;

/// Removes a secret for good. If there is none of exactly this name, nothing
/// happens and the result is `removed: false`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Remove {
    /// The secret's name, which has no slash or leading dot. Case matters.
    pub name: Name,
    /// The scope that holds it, such as `workspace` or `global`.
    pub scope: String,
}

impl Remove {
    fn output(&self, removed: bool) -> Value {
        json!({"removed": removed, "name": self.name, "scope": self.scope})
    }
}

impl WriteTool for Remove {
    const NAME: &str = "remove";
    const RISK: Risk = Risk::High;
    const REVERSIBLE: bool = false;
    type Found = (Scope, Metadata);
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        let scope = Scope::named(&self.scope)?;
        if let Some(secret) = scope.find(&self.name)? {
            return Ok(Preflight::Proceed((scope, secret)));
        }
        let mut message = format!("there is no secret `{}` in {}", self.name, self.scope);
        if let Some(other) = scope.find_case_variant(&self.name) {
            message += &format!("; `{other}` exists, and differs only by case");
        }
        Ok(Preflight::no_op(message, self.output(false)))
    }

    fn dry_run(&self, (scope, secret): Self::Found) -> Result<Plan> {
        let plan = Plan::new(format!("Remove the secret {} from {}", self.name, self.scope));
        Ok(plan_removal(plan, &scope, &self.name, secret))
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        fire_removal(run, &Scope::named(&self.scope)?, &self.name)?;
        Ok(Outcome::new(self.output(true)))
    }
}

/// Removes several secrets of one scope for good, with one plan and one
/// approval. Names that do not exist are skipped, and listed as `missing`.
#[derive(Deserialize, JsonSchema)]
pub struct RemoveMany {
    /// The secrets' names. Case matters.
    #[schemars(with = "Vec<Name>", length(min = 1, max = 1000))]
    names: BTreeSet<Name>,
    /// The scope that holds them, such as `workspace` or `global`.
    scope: String,
}

impl RemoveMany {
    fn output(&self, removed: &[&Name], missing: &[&Name]) -> Value {
        json!({"removed": removed, "missing": missing, "scope": self.scope})
    }
}

impl WriteTool for RemoveMany {
    const NAME: &str = "remove_many";
    const RISK: Risk = Risk::High;
    const REVERSIBLE: bool = false;
    /// The scope, and the metadata of each of `names` in order: none for a secret that does not exist.
    type Found = (Scope, Vec<Option<Metadata>>);
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        let scope = Scope::named(&self.scope)?;
        let found = self.names.iter().map(|name| scope.find(name)).collect::<Result<Vec<_>>>()?;
        if found.iter().any(Option::is_some) {
            return Ok(Preflight::Proceed((scope, found)));
        }
        let missing: Vec<_> = self.names.iter().collect();
        let message = format!("none of these secrets is in {}: {}", self.scope, list_names(&missing));
        Ok(Preflight::no_op(message, self.output(&[], &missing)))
    }

    fn dry_run(&self, (scope, found): Self::Found) -> Result<Plan> {
        let (present, asked) = (found.iter().flatten().count(), self.names.len());
        let mut summary = format!("Remove {} from {}", words::count(present, "secret"), self.scope);
        if present < asked {
            summary += &format!(" ({} of the {asked} named not found)", asked - present);
        }

        let (mut plan, mut missing) = (Plan::new(summary), Vec::new());
        for (name, secret) in self.names.iter().zip(found) {
            match secret {
                Some(secret) => plan = plan_removal(plan, &scope, name, secret),
                None => missing.push(name),
            }
        }
        Ok(if missing.is_empty() {
            plan
        } else {
            plan.note(format!("Not found, so skipped: {}", list_names(&missing)))
        })
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        let scope = Scope::named(&self.scope)?;
        // The changes, like the effects, are in the order of `names`.
        let mut approved = run.changes().iter().peekable();
        let (removed, missing): (Vec<_>, Vec<_>) = self
            .names
            .iter()
            .partition(|name| approved.next_if(|next| next.resource == scope.resource(name)).is_some());
        for (done, name) in removed.iter().enumerate() {
            fire_removal(run, &scope, name).map_err(|error| {
                error.context(format!("removed the plan's first {done} of {}, then stopped at `{name}`", removed.len()))
            })?;
        }
        Ok(Outcome::new(self.output(&removed, &missing)))
    }
}

fn plan_removal(plan: Plan, scope: &Scope, name: &Name, secret: Metadata) -> Plan {
    let change = Change::new("remove", scope.resource(name), secret.identity);
    plan.change(change.before(json!({"modified": secret.modified}))).effect(Effect::remove_file(scope.file(name)))
}

fn fire_removal(run: &mut Run, scope: &Scope, name: &Name) -> Result<()> {
    run.fire_file()?;
    match scope.file(name).stat()? {
        None => Ok(()),
        Some(_) => Err(Error::failed(format!("`{}` was removed, but is there again", scope.resource(name)))),
    }
}

fn list_names(names: &[&Name]) -> String {
    words::few(names, MAX_LISTED_NAMES).join(", ")
}

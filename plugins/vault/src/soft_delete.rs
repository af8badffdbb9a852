//! Hiding versions of a secret, and bringing them back. Each is the other's inverse.

use std::collections::{BTreeMap, BTreeSet};

use pawl_sdk::prelude::*;

use crate::engine::Engine;
use crate::path::Path;
use crate::secret::{Secret, State};

/// Some versions of one secret.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
pub struct Selection {
    path: Path,
    /// Version numbers. Leave it out for the current version.
    #[schemars(length(min = 1, max = 1000))]
    versions: Option<BTreeSet<u64>>,
}

/// Soft-deletes versions of a secret, so that they cannot be read until `secret_undelete` restores
/// them. Versions that are already deleted or destroyed are skipped.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SoftDelete {
    #[serde(flatten)]
    selection: Selection,
}

impl WriteTool for SoftDelete {
    const NAME: &str = "secret_soft_delete";
    const RISK: Risk = Risk::High;
    const REVERSIBLE: bool = true;
    type Found = Found;
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        DELETE.preflight(&self.selection)
    }

    fn dry_run(&self, found: Found) -> Result<Plan> {
        Ok(DELETE.plan(&self.selection.path, &found))
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        let (output, selection) = DELETE.execute(&self.selection.path, run)?;
        Ok(Outcome::new(output).undo_with(Undelete { selection }))
    }
}

/// Restores soft-deleted versions of a secret. Live versions are skipped, and destroyed ones cannot
/// be restored.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Undelete {
    #[serde(flatten)]
    selection: Selection,
}

impl WriteTool for Undelete {
    const NAME: &str = "secret_undelete";
    const RISK: Risk = Risk::Medium;
    const REVERSIBLE: bool = true;
    type Found = Found;
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        UNDELETE.preflight(&self.selection)
    }

    fn dry_run(&self, found: Found) -> Result<Plan> {
        Ok(UNDELETE.plan(&self.selection.path, &found))
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        let (output, selection) = UNDELETE.execute(&self.selection.path, run)?;
        Ok(Outcome::new(output).undo_with(SoftDelete { selection }))
    }
}

/// A move of versions from one state to the other.
struct Transition {
    from: State,
    to: State,
    endpoint: &'static str,
    action: &'static str,
    verb: &'static str,
    /// The output's key for the versions that moved.
    moved: &'static str,
    /// What it means for the secret's readers if the current version moves.
    consequence: &'static str,
}

const DELETE: Transition = Transition {
    from: State::Live,
    to: State::Deleted,
    endpoint: "delete",
    action: "soft_delete",
    verb: "Soft-delete",
    moved: "deleted",
    consequence: "reading the secret will fail, since Vault does not fall back to an older version",
};

const UNDELETE: Transition = Transition {
    from: State::Deleted,
    to: State::Live,
    endpoint: "undelete",
    action: "undelete",
    verb: "Undelete",
    moved: "undeleted",
    consequence: "the secret can be read again",
};

pub struct Found {
    engine: Engine,
    secret: Secret,
    /// The selected versions that have to move.
    moving: BTreeSet<u64>,
}

/// The part of a change's `after` that says which versions were approved.
#[derive(Deserialize)]
struct After {
    versions: BTreeMap<u64, Value>,
}

impl Transition {
    fn output(&self, path: &Path, moved: &BTreeSet<u64>) -> Value {
        json!({self.moved: moved, "path": path})
    }

    fn preflight<T>(&self, Selection { path, versions }: &Selection) -> Result<Preflight<T>>
    where
        T: WriteTool<Found = Found, Output = Value>,
    {
        let engine = Engine::open()?;
        let mut moving = BTreeSet::new();
        // If the secret is missing or has no versions, a deletion is a no-op and an undelete is refused.
        let gone = |why: String| match self.to {
            State::Live => Err(Error::refused(why)),
            _ => Ok(Preflight::no_op(why, self.output(path, &BTreeSet::new()))),
        };
        let Some(secret) = engine.secret(path)? else { return gone(engine.no_secret(path)) };
        if secret.versions.is_empty() {
            return gone(format!("`{path}` has no versions"));
        }
        let selected = versions.clone().unwrap_or_else(|| [secret.current_version].into());
        for &number in &selected {
            match secret.state(number) {
                None => return Err(Error::refused(format!("`{path}` has no version {number}; `metadata` lists them"))),
                Some(State::Destroyed) if self.to == State::Live => {
                    return Err(Error::refused(format!("version {number} of `{path}` is destroyed, for good")));
                }
                Some(state) => moving.extend((state == self.from).then_some(number)),
            }
        }
        if moving.is_empty() {
            let message = format!("nothing to {} in {} of `{path}`", self.endpoint, phrase(&selected));
            return Ok(Preflight::no_op(message, self.output(path, &moving)));
        }
        Ok(Preflight::Proceed(Found { engine, secret, moving }))
    }

    fn plan(&self, path: &Path, Found { engine, secret, moving }: &Found) -> Plan {
        let (resource, current) = (engine.resource(path), secret.current_version);
        let (mut before, mut after) = (BTreeMap::new(), BTreeMap::new());
        for (number, version) in secret.versions.iter().filter(|(number, _)| moving.contains(number)) {
            // The time tells this deletion from a later one by someone else, which an undo must leave alone.
            before.insert(number, json!({"state": version.state, "deletion_time": version.deletion_time}));
            after.insert(number, json!({"state": self.to}));
        }
        let change = Change::new(self.action, &resource, &secret.created_time)
            .before(json!({"current_version": current, "versions": before}))
            .after(json!({"current_version": current, "versions": after}));
        Plan::new(format!("{} {} of the secret {}", self.verb, phrase(moving), engine.qualified(&resource)))
            .change(change)
            .effect(http::post(engine.endpoint(self.endpoint, path)).body(json!({"versions": moving})))
            .note(if moving.contains(&current) {
                format!("Version {current} is the current one: {}", self.consequence)
            } else {
                format!("The current version, {current}, is not touched")
            })
    }

    /// Returns the output, and the versions that moved.
    fn execute(&self, path: &Path, run: &mut Run) -> Result<(Value, Selection)> {
        let Change { fingerprint, after, .. } = run.change()?.clone();
        let moved: BTreeSet<_> = After::deserialize(after.unwrap_or_default())?.versions.into_keys().collect();
        let done = |secret: Secret| {
            secret.created_time == fingerprint && moved.iter().all(|&number| secret.state(number) == Some(self.to))
        };
        Engine::open()?.write(run, path, |now| now.is_some_and(done))?;
        Ok((self.output(path, &moved), Selection { path: path.clone(), versions: Some(moved) }))
    }
}

/// `version 2`, `versions 1, 2`, or a count if there are too many for a sentence.
fn phrase(versions: &BTreeSet<u64>) -> String {
    let numbers = || versions.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
    match versions.len() {
        1 => format!("version {}", numbers()),
        ..=10 => format!("versions {}", numbers()),
        many => format!("{many} versions"),
    }
}

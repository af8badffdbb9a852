//! Taking and deleting one snapshot.

use bytesize::ByteSize;
use pawl_sdk::prelude::*;

use crate::confirm;
use crate::dataset::Dataset;
use crate::names::{DatasetName, SnapshotId, SnapshotName};
use crate::release::Release;
use crate::snapshot::{Properties, Snapshot};
use crate::values::{Property, rfc3339};

/// The longest whole name that ZFS takes.
const MAX_ID: usize = 255;

fn resource(id: &SnapshotId) -> String {
    format!("snapshot/{id}")
}

/// Deletes one snapshot for good, unless it is held or has clones. Snapshots of child datasets stay. If there is
/// no such snapshot, nothing happens and the result is `deleted: false`.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Delete {
    id: SnapshotId,
}

impl Delete {
    fn output(&self, deleted: bool) -> Value {
        json!({"deleted": deleted, "id": self.id})
    }

    /// The `clones` property can be missing even if there are clones, so if it names none, the datasets are searched.
    fn clones(&self, snapshot: &Properties) -> Result<Vec<String>> {
        let named: Vec<_> = snapshot.clones.iter().flat_map(Property::names).map(String::from).collect();
        if named.is_empty() { Dataset::cloned_from(&self.id) } else { Ok(named) }
    }
}

impl WriteTool for Delete {
    const NAME: &str = "snapshot_delete";
    const RISK: Risk = Risk::High;
    const REVERSIBLE: bool = false;
    type Found = (Release, Properties);
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        let (id, release) = (&self.id, Release::detect()?);
        let Some(Snapshot { properties, .. }) = Snapshot::find(release, id)? else {
            return Ok(Preflight::no_op(format!("there is no snapshot {id}"), self.output(false)));
        };
        let holds = properties.userrefs.0;
        if holds > 0 {
            return Err(Error::refused(format!("{id} is held (holds: {holds}); release each hold first")));
        }
        let clones = words::excerpt(&self.clones(&properties)?.join(", "));
        if !clones.is_empty() {
            return Err(Error::refused(format!("{id} has clones ({clones}); promote or delete them first")));
        }
        Ok(Preflight::Proceed((release, properties)))
    }

    fn dry_run(&self, (release, snapshot): Self::Found) -> Result<Plan> {
        let before = json!({"created": rfc3339(snapshot.creation.0), "holds": 0, "clones": []});
        let (used, referenced) = (ByteSize(snapshot.used.0), ByteSize(snapshot.referenced.0));
        // On 26 `recursive` would release holds, and `defer` would arm a deletion for later.
        let params = json!([self.id, {"defer": false, "recursive": false}]);
        Ok(Plan::new(format!("Delete the snapshot {} for good", self.id))
            .change(Change::new("delete", resource(&self.id), snapshot.guid.0).before(before))
            .effect(rpc::call(release.snapshot_method("delete"), params))
            .note(format!("Frees about {used}, of the {referenced} that it refers to")))
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        let (release, guid) = (Release::detect()?, run.change()?.fingerprint.clone());
        // A periodic task may have taken another of the same name already.
        confirm::write(run, "the snapshot gone", |_| {
            let now = Snapshot::find(release, &self.id)?;
            Ok(now.is_none_or(|it| it.properties.guid.0.to_string() != guid).then_some(()))
        })?;
        Ok(Outcome::new(self.output(true)))
    }
}

/// Takes a snapshot of one dataset, without its children. If one of that name exists, however old, nothing happens
/// and the result is `created: false`.
#[derive(Deserialize, JsonSchema)]
pub struct Create {
    dataset: DatasetName,
    name: SnapshotName,
}

impl Create {
    fn id(&self) -> SnapshotId {
        SnapshotId(format!("{}@{}", self.dataset, self.name))
    }

    fn output(&self, created: bool) -> Value {
        json!({"created": created, "id": self.id()})
    }
}

impl WriteTool for Create {
    const NAME: &str = "snapshot_create";
    const RISK: Risk = Risk::Low;
    const REVERSIBLE: bool = true;
    type Found = (Release, Dataset);
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        let id = self.id();
        if id.0.len() > MAX_ID {
            return Err(Error::invalid(format!("`dataset@name` is over {MAX_ID} characters; shorten `name`")));
        }
        let release = Release::detect()?;
        Ok(match Snapshot::find(release, &id)? {
            Some(it) => {
                let taken = rfc3339(it.properties.creation.0);
                Preflight::no_op(format!("{id} exists, and was taken at {taken}"), self.output(false))
            }
            None => Preflight::Proceed((release, Dataset::require(&self.dataset.0)?)),
        })
    }

    fn dry_run(&self, (release, dataset): Self::Found) -> Result<Plan> {
        let snapshot = json!({"dataset": self.dataset, "name": self.name, "recursive": false});
        Ok(Plan::new(format!("Take the snapshot {}", self.id()))
            .change(Change::new("create", resource(&self.id()), dataset.fingerprint()).after(snapshot.clone()))
            .effect(rpc::call(release.snapshot_method("create"), json!([snapshot])))
            .note(dataset.space()))
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        let (id, release) = (self.id(), Release::detect()?);
        confirm::write(run, "the new snapshot", |_| Snapshot::find(release, &id))?;
        Ok(Outcome::new(self.output(true)).undo_with(Delete { id }))
    }
}

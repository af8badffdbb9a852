//! Looking snapshots up, and listing them.

use pawl_sdk::prelude::*;

use crate::api;
use crate::names::{DatasetName, SnapshotId};
use crate::release::Release;
use crate::values::{Number, Property, rfc3339};

#[derive(Deserialize)]
pub struct Snapshot {
    id: String,
    pub properties: Properties,
}

#[derive(Deserialize)]
pub struct Properties {
    pub guid: Number,
    pub creation: Number,
    pub used: Number,
    pub referenced: Number,
    /// How many holds it has. The row's own `holds` leaves out, on 26, any that TrueNAS did not place.
    pub userrefs: Number,
    pub clones: Option<Property>,
}

impl Snapshot {
    pub fn find(release: Release, id: &SnapshotId) -> Result<Option<Self>> {
        api::find(&release.snapshot_method("query"), "id", id, options())
    }
}

/// TrueNAS 26 sends only the properties that are named.
fn options() -> Value {
    json!({"extra": {"properties": ["guid", "creation", "used", "referenced", "userrefs", "clones"]}})
}

/// Lists snapshots by name, with their space and holds.
#[derive(Deserialize, JsonSchema)]
pub struct Snapshots {
    /// Only those of this dataset, such as `tank/data`, and not of its children.
    dataset: Option<DatasetName>,
    /// Only those whose name after the `@` starts with this.
    #[schemars(length(max = 255))]
    prefix: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
pub struct Item {
    id: String,
    created: String,
    /// What deleting it alone would free.
    used_bytes: u64,
    referenced_bytes: u64,
    holds: u64,
}

impl From<Snapshot> for Item {
    fn from(Snapshot { id, properties }: Snapshot) -> Self {
        let Properties { creation, used, referenced, userrefs, .. } = properties;
        Self { id, created: rfc3339(creation.0), used_bytes: used.0, referenced_bytes: referenced.0, holds: userrefs.0 }
    }
}

impl ReadTool for Snapshots {
    const NAME: &str = "snapshots";
    type Output = Page<Item>;

    fn query(self) -> Result<Self::Output> {
        let filters = [api::filter("dataset", "=", self.dataset), api::filter("snapshot_name", "^", self.prefix)];
        api::page::<Snapshot, _>(&Release::detect()?.snapshot_method("query"), "id", &filters, options(), &self.paging)
    }
}

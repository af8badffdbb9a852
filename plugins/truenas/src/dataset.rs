//! Datasets: looking them up, listing them and making one.

use bytesize::ByteSize;
use pawl_sdk::prelude::*;

use crate::names::{DatasetName, PoolName, SnapshotId};
use crate::values::{Number, Property, rfc3339};
use crate::{api, confirm};

const QUERY: &str = "pool.dataset.query";
const FILESYSTEM: &str = "FILESYSTEM";

#[derive(Deserialize)]
pub struct Dataset {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    guid: Option<Number>,
    creation: Number,
    used: Number,
    available: Number,
    origin: Option<Property>,
}

impl Dataset {
    pub fn find(name: &str) -> Result<Option<Self>> {
        api::find(QUERY, "id", name, options(false))
    }

    pub fn require(name: &str) -> Result<Self> {
        Self::find(name)?.ok_or_else(|| Error::refused(format!("there is no dataset {name}; `datasets` lists them")))
    }

    /// The names of up to ten of a snapshot's clones.
    pub fn cloned_from(snapshot: &SnapshotId) -> Result<Vec<String>> {
        let mut options = options(true);
        options["limit"] = 10.into();
        let clones: Vec<Self> = api::read(QUERY, json!([[["origin.rawvalue", "=", snapshot]], options]))?;
        Ok(clones.into_iter().map(|clone| clone.id).collect())
    }

    /// Its guid or, where TrueNAS withholds that, the time at which it was made.
    pub fn fingerprint(&self) -> u64 {
        self.guid.unwrap_or(self.creation).0
    }

    pub fn space(&self) -> String {
        format!("{} uses {} and has {} available", self.id, ByteSize(self.used.0), ByteSize(self.available.0))
    }
}

/// A search that does not `descend` sees only each pool's root. `select` drops the subtree that each row would repeat.
fn options(descend: bool) -> Value {
    let properties = ["guid", "creation", "used", "available", "origin"];
    let select = [&["id", "type"][..], &properties].concat();
    let extra = json!({"retrieve_children": descend, "retrieve_user_props": false, "properties": properties});
    json!({"select": select, "extra": extra})
}

/// Lists datasets and volumes by name, with their space.
#[derive(Deserialize, JsonSchema)]
pub struct Datasets {
    /// Only those in this pool.
    pool: Option<PoolName>,
    /// Only those whose whole name starts with this.
    #[schemars(length(max = 255))]
    prefix: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
pub struct Item {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    created: String,
    used_bytes: u64,
    available_bytes: u64,
    /// The snapshot that it is a clone of.
    #[serde(skip_serializing_if = "Option::is_none")]
    origin: Option<String>,
}

impl From<Dataset> for Item {
    fn from(dataset: Dataset) -> Self {
        Self {
            name: dataset.id,
            kind: dataset.kind,
            created: rfc3339(dataset.creation.0),
            used_bytes: dataset.used.0,
            available_bytes: dataset.available.0,
            origin: dataset.origin.and_then(|origin| origin.names().next().map(String::from)),
        }
    }
}

impl ReadTool for Datasets {
    const NAME: &str = "datasets";
    type Output = Page<Item>;

    fn query(self) -> Result<Self::Output> {
        let filters = [api::filter("pool", "=", self.pool), api::filter("id", "^", self.prefix)];
        api::page::<Dataset, _>(QUERY, "id", &filters, options(true), &self.paging)
    }
}

/// Creates a filesystem dataset, which inherits its properties from its parent. The parent must exist. If the
/// dataset exists too, nothing happens and the result is `created: false`.
#[derive(Deserialize, JsonSchema)]
pub struct Create {
    name: DatasetName,
}

impl Create {
    fn output(&self, created: bool) -> Value {
        json!({"created": created, "name": self.name})
    }
}

impl WriteTool for Create {
    const NAME: &str = "dataset_create";
    const RISK: Risk = Risk::Medium;
    const REVERSIBLE: bool = false;
    type Found = Dataset;
    type Output = Value;

    fn preflight(&self) -> Result<Preflight<Self>> {
        let name = &self.name;
        let Some((parent, _)) = name.0.rsplit_once('/') else {
            return Err(Error::invalid(format!("`name` must start with its pool, as in tank/{name}")));
        };
        match Dataset::find(&name.0)? {
            Some(it) if it.kind == FILESYSTEM => Ok(Preflight::no_op(format!("{name} exists"), self.output(false))),
            Some(_) => Err(Error::refused(format!("{name} exists as a volume; choose another name"))),
            None => match Dataset::require(parent)? {
                it if it.kind == FILESYSTEM => Ok(Preflight::Proceed(it)),
                _ => {
                    Err(Error::refused(format!("{parent} is a volume, which holds no datasets; choose another parent")))
                }
            },
        }
    }

    fn dry_run(&self, parent: Dataset) -> Result<Plan> {
        let dataset = json!({"name": self.name, "type": FILESYSTEM, "create_ancestors": false});
        let change = Change::new("create", format!("dataset/{}", self.name), parent.fingerprint());
        Ok(Plan::new(format!("Create the dataset {}", self.name))
            .change(change.after(json!({"type": FILESYSTEM, "inherits_from": parent.id})))
            .effect(rpc::call("pool.dataset.create", json!([dataset])))
            .note(parent.space()))
    }

    fn execute(&self, run: &mut Run) -> Result<Outcome<Self>> {
        confirm::write(run, "the new dataset", |_| Dataset::find(&self.name.0))?;
        Ok(Outcome::new(self.output(true)))
    }
}

//! The methods for snapshots and datasets.

use std::fmt::Display;

use serde_json::{Map, Value, json};

use super::errors::{EBUSY, EEXIST, EFAULT, EINVAL, ENOENT, Reply, call_error, validation};
use super::query::{self, lone_id, only, text};
use super::state::{Dataset, EPOCH, Nas, Snapshot, Version};

/// Only `rawvalue` holds the real value, so a client that reads the other fields fails its tests.
fn property(raw: impl Display) -> Value {
    json!({"rawvalue": raw.to_string(), "value": "for display", "parsed": null, "source": "NONE"})
}

/// Too large for a float to tell neighbours apart.
fn guid(created_at: u64) -> Value {
    property(u64::MAX - created_at)
}

impl Nas {
    fn clones(&self, id: &str) -> Vec<&str> {
        let clones = self.datasets.iter().filter(|(_, dataset)| dataset.origin.as_deref() == Some(id));
        clones.map(|(name, _)| name.as_str()).collect()
    }

    fn snapshot_row(&self, id: &str, snapshot: &Snapshot, extra: &Value) -> Value {
        let (dataset, name) = id.split_once('@').unwrap();
        let mut properties = json!({
            "guid": guid(snapshot.created_at), "creation": property(EPOCH + snapshot.created_at),
            "used": property(snapshot.used), "referenced": property(1 << 30),
            "userrefs": property(snapshot.holds.len()), "defer_destroy": property("off"),
        });
        // TrueNAS 26 silently omits properties that its ZFS library lacks. The simulator assumes that `clones` is one.
        if self.version != Version::V26 {
            properties["clones"] = property(self.clones(id).join(","));
        }
        if self.version == Version::V26 || extra["properties"].is_array() {
            properties = only(properties, &extra["properties"]);
        }
        let mut row = json!({
            "id": id, "name": id, "pool": dataset.split('/').next(), "dataset": dataset, "snapshot_name": name,
            "type": "SNAPSHOT", "createtxg": snapshot.created_at.to_string(),
        });
        row["properties"] = properties;
        if extra["holds"] == true {
            let shown = snapshot.holds.iter().filter(|&&tag| self.version != Version::V26 || tag == "truenas");
            row["holds"] = shown.map(|&tag| (tag.to_owned(), 1.into())).collect::<Map<_, _>>().into();
        }
        row
    }

    pub(super) fn query_snapshots(&self, params: &Value) -> Reply {
        let row = |(id, snapshot): (&String, _)| self.snapshot_row(id, snapshot, &params[1]["extra"]);
        match lone_id(params) {
            Some(id) => query::answer(self.snapshots.get_key_value(id).map(row), params),
            // Unordered, unless the query says otherwise.
            None => query::answer(self.snapshots.iter().rev().map(row), params),
        }
    }

    pub(super) fn create_snapshot(&mut self, spec: &Value) -> Reply {
        let id = format!("{}@{}", text(&spec["dataset"]), text(&spec["name"]));
        if !self.datasets.contains_key(text(&spec["dataset"])) {
            return Err(validation("snapshot_create.dataset", ENOENT, "Dataset not found"));
        }
        if self.snapshots.contains_key(&id) {
            return Err(match self.version {
                Version::V26 => validation("pool.snapshot.create", EEXIST, "already exists"),
                _ => call_error(EEXIST, "Failed to snapshot: dataset already exists"),
            });
        }
        self.add_snapshot(&id).used = 0;
        Ok(self.snapshot_row(&id, &self.snapshots[&id], &Value::Null))
    }

    pub(super) fn delete_snapshot(&mut self, id: &str, options: &Value) -> Reply {
        let is_26 = self.version == Version::V26;
        let snapshot = self.snapshots.get(id).ok_or_else(|| validation("id", ENOENT, "not found"))?;
        let held = !(snapshot.holds.is_empty() || is_26 && options["recursive"] == true);
        match (!self.clones(id).is_empty(), held) {
            (false, false) => Ok(self.snapshots.remove(id).is_some().into()),
            _ if options["defer"] == true => Ok(true.into()),
            (true, _) if is_26 => Err(validation("pool.snapshot.delete", EBUSY, "has dependent clones")),
            (true, _) => Err(validation("options.defer", EINVAL, "has dependent clones")),
            _ if is_26 => Err(validation("pool.snapshot.delete", EBUSY, "has holds")),
            _ => Err(call_error(EFAULT, "dataset is busy")),
        }
    }

    fn dataset_row(&self, name: &str, dataset: &Dataset) -> Value {
        let mut row = json!({
            "id": name, "name": name, "pool": name.split('/').next(), "type": dataset.kind, "children": [],
            "creation": property(EPOCH + dataset.created_at), "used": property(dataset.used),
            "available": property(3_u64 << 40), "origin": property(dataset.origin.as_deref().unwrap_or_default()),
        });
        if self.version != Version::V25_04 {
            row["guid"] = guid(dataset.created_at);
        }
        row
    }

    pub(super) fn query_datasets(&self, params: &Value) -> Reply {
        let filtered =
            if self.version == Version::V25_04 { lone_id(params).is_some() } else { params[0][0].is_array() };
        let descends = filtered || params[1]["extra"]["retrieve_children"] != false;
        let seen = self.datasets.iter().rev().filter(|(name, _)| descends || !name.contains('/'));
        query::answer(seen.map(|(name, dataset)| self.dataset_row(name, dataset)), params)
    }

    pub(super) fn create_dataset(&mut self, spec: &Value) -> Reply {
        let name = text(&spec["name"]);
        if self.datasets.contains_key(name) {
            return Err(validation("pool_dataset_create.name", EEXIST, "Path already exists"));
        }
        if !name.rsplit_once('/').is_some_and(|(parent, _)| self.datasets.contains_key(parent)) {
            return Err(validation("pool_dataset_create.name", EINVAL, "Parent dataset does not exist"));
        }
        self.add_dataset(name);
        Ok(self.dataset_row(name, &self.datasets[name]))
    }
}

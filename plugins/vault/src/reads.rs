//! The read tools.

use std::collections::BTreeMap;

use pawl_sdk::prelude::*;

use crate::engine::Engine;
use crate::path::{Folder, Path};
use crate::secret::State;

/// Lists the paths of the secrets and folders in one folder, never their values. A folder's path
/// ends in `/`. A secret whose versions are all deleted is still listed.
#[derive(Deserialize, JsonSchema)]
pub struct List {
    /// The folder, such as `app`. Leave it out for the top of the mount.
    #[serde(default)]
    path: Folder,
    /// Only names within the folder that start with this.
    #[serde(default)]
    prefix: String,
    #[serde(flatten)]
    paging: Paging,
}

impl ReadTool for List {
    const NAME: &str = "list";
    type Output = Page<String>;

    fn query(self) -> Result<Page<String>> {
        let mut names = Engine::open()?.names(&self.path)?;
        names.retain(|name| name.starts_with(&self.prefix));
        names.sort_unstable();
        self.paging.cut(names.iter().map(|name| format!("{}{name}", self.path)))
    }
}

/// Shows a secret's metadata and a page of its versions, newest first, never its value.
#[derive(Deserialize, JsonSchema)]
pub struct Metadata {
    path: Path,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
pub struct Described {
    path: String,
    created_time: String,
    updated_time: String,
    current_version: u64,
    /// 0 leaves it to the mount.
    max_versions: u64,
    cas_required: bool,
    /// `0s` leaves it to the mount.
    delete_version_after: String,
    custom_metadata: BTreeMap<String, String>,
    versions: Page<Listed>,
}

#[derive(Serialize, JsonSchema)]
struct Listed {
    version: u64,
    /// A deleted version can be undeleted, and a destroyed one cannot.
    state: State,
    created_time: String,
    /// When it was deleted or, if it is live, will be.
    #[serde(skip_serializing_if = "String::is_empty")]
    deletion_time: String,
}

impl ReadTool for Metadata {
    const NAME: &str = "metadata";
    type Output = Described;

    fn query(self) -> Result<Described> {
        let engine = Engine::open()?;
        let secret = engine.secret(&self.path)?.ok_or_else(|| Error::invalid(engine.no_secret(&self.path)))?;
        let versions = secret.versions.into_iter().rev().map(|(number, version)| Listed {
            version: number,
            state: version.state,
            created_time: version.created_time,
            deletion_time: version.deletion_time,
        });
        Ok(Described {
            path: self.path.to_string(),
            created_time: secret.created_time,
            updated_time: secret.updated_time,
            current_version: secret.current_version,
            max_versions: secret.max_versions,
            cas_required: secret.cas_required,
            delete_version_after: secret.delete_version_after,
            custom_metadata: secret.custom_metadata.unwrap_or_default(),
            versions: self.paging.cut(versions)?,
        })
    }
}

/// Checks the namespace and the engine, for `pawl doctor`.
#[derive(Deserialize, JsonSchema)]
#[schemars(extend("x-pawl-doctor" = true))]
pub struct Check {}

impl ReadTool for Check {
    const NAME: &str = "engine";
    type Output = String;

    fn query(self) -> Result<String> {
        Ok(Engine::open()?.describe())
    }
}

//! Turning a `[plugins.NAME]` table into something that can be called.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OnceCell, watch};

use super::bundled::{Bundled, GUARD};
use super::{manifest, settings};
use crate::backend::Target;
use crate::config::{Config, InstanceConfig};
use crate::error::Error;
use crate::files::resolve;
use crate::sandbox::contract::{Auth, Manifest};
use crate::sandbox::{Cache, Component, Origin, Sandbox};
use crate::{crypto, json};

/// A plugin, and its one target.
pub struct Instance {
    pub name: String,
    /// Its tools are those that agents are offered.
    pub manifest: Manifest,
    /// The names of the read tools that only `pawl doctor` calls.
    pub doctor_tools: Vec<String>,
    pub sandbox: Sandbox,
    /// A JSON object.
    pub settings: String,
    /// Identifies the target. Instances with the same target share it, so that their plans contend for resources.
    pub place: String,
    /// A digest of the plugin's bytes, target and settings. An approval is valid only while this stays the same.
    pub binding: String,
}

/// Why an instance did not load.
pub enum LoadError {
    /// The configuration is wrong, which stops everything.
    Misconfigured(Error),
    /// This plugin cannot run, and the others can.
    Broken(String),
}

impl From<String> for LoadError {
    fn from(why: String) -> Self {
        Self::Broken(why)
    }
}

/// Loads instances, sharing each component among those that use it.
pub struct Loader {
    pub(super) cache: Cache,
    /// Changes when a server's tool is withheld or is offered again.
    pub tool_changes: watch::Sender<()>,
    bundled_guard: OnceCell<(Arc<Component>, Manifest)>,
    components: Mutex<HashMap<(String, PathBuf), Weak<Component>>>,
}

impl Loader {
    pub fn new(home: &Path) -> Self {
        let (tool_changes, bundled_guard, components) = Default::default();
        Self { cache: Cache::in_home(home), tool_changes, bundled_guard, components }
    }

    pub(super) async fn bundled_guard(&self) -> Result<&(Arc<Component>, Manifest), String> {
        let load = async || {
            let component =
                Arc::new(Component::new(Origin::Bundled(GUARD.bytes), GUARD.digest().into(), self.cache.clone()));
            manifest::of(&component, GUARD.name, &self.cache).await.map(|manifest| (component, manifest))
        };
        self.bundled_guard.get_or_try_init(load).await
    }

    pub async fn instance(&self, name: &str, table: &InstanceConfig, config: &Config) -> Result<Instance, LoadError> {
        let component = self.component(table, config)?;
        let mut manifest = manifest::of(&component, name, &self.cache).await?;
        let doctor_tools = manifest::take_doctor_tools(&mut manifest);
        if let Auth::Header(header) = &manifest.auth {
            table.refuse_credential_header(header, &config.source).map_err(LoadError::Misconfigured)?;
        }
        let settings = settings::of(table, &manifest).map_err(|why| {
            let why = format!("the settings of `{name}` are wrong: {why}");
            let error = match &table.settings {
                Some(settings) => config.source.error(settings, why),
                None => config.source.error(&table.source, why),
            };
            LoadError::Misconfigured(error.help("correct `settings`, as the plugin's documentation describes them"))
        })?;
        let target = Target::new(name, table, &config.home, manifest.needs(), &settings)?;
        let (url, headers) = table.address();
        let place = crypto::digest(json::to_text(&(url, target.dirs.places(), headers)));
        let binding = crypto::digest(json::to_text(&(&component.digest, &place, &settings)));
        let sandbox = Sandbox::new(component, Arc::new(target), table.limits);
        Ok(Instance {
            name: name.into(),
            manifest,
            doctor_tools,
            sandbox,
            settings: json::to_text(&settings),
            place,
            binding,
        })
    }

    /// The digest and manifest of a component that no configuration names yet.
    pub async fn describe(&self, source: &str, name: &str) -> Result<(String, Manifest), String> {
        let (origin, digest) = match source.strip_prefix("bundled:") {
            Some(name) => {
                Bundled::named(name).map(|plugin| (Origin::Bundled(plugin.bytes), plugin.digest().to_owned()))?
            }
            None => (Origin::File(source.into()), crypto::digest(crate::sandbox::read_component(source.as_ref())?)),
        };
        let component = Arc::new(Component::new(origin, digest.clone(), self.cache.clone()));
        let mut manifest = manifest::of(&component, name, &self.cache).await?;
        manifest::take_doctor_tools(&mut manifest);
        // A manifest may be cached when the machine code no longer is.
        component.prepare().await?;
        Ok((digest, manifest))
    }

    pub(super) fn component(&self, table: &InstanceConfig, config: &Config) -> Result<Arc<Component>, LoadError> {
        let pin = table.sha256.as_ref().map(|pin| pin.0.as_str());
        let path = resolve(&config.home, table.source.get_ref());
        let (origin, digest) = match table.bundled().map(Bundled::named) {
            None => (Origin::File(path.clone()), pin.unwrap_or_default()),
            Some(Ok(plugin)) if pin.is_none_or(|pin| pin == plugin.digest()) => {
                (Origin::Bundled(plugin.bytes), plugin.digest())
            }
            Some(Ok(plugin)) => return Err(format!("its `sha256` is now {}", plugin.digest()).into()),
            Some(Err(why)) => {
                let error = config.source.error(&table.source, why).help("name one of those, or a file");
                return Err(LoadError::Misconfigured(error));
            }
        };
        let mut components = self.components.lock();
        let shared = components.entry((digest.into(), path)).or_default();
        Ok(shared.upgrade().unwrap_or_else(|| {
            let component = Arc::new(Component::new(origin, digest.into(), self.cache.clone()));
            *shared = Arc::downgrade(&component);
            component
        }))
    }
}

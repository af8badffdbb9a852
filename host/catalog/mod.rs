//! The tools that a configuration offers.

mod built_in;
mod bundled;
mod instance;
mod loaded;
mod manifest;
mod schema;
mod settings;
mod tool;

use std::collections::BTreeMap;
use std::sync::Arc;

use instance::LoadError;
pub use instance::{Instance, Loader};
pub use loaded::LoadedConfig;
pub use schema::Schema;
pub use tool::{Action, Arguments, Export, TOKEN, Tool};

use crate::config::{Config, ToolPattern};
use crate::error::{Error, Result};

/// The longest name that every client accepts.
const MAX_TOOL_NAME: usize = 64;

#[derive(Default)]
pub struct Catalog {
    pub tools: BTreeMap<String, Arc<Tool>>,
    pub instances: BTreeMap<String, Arc<Instance>>,
    /// The plugins that did not load, and why.
    pub refused: BTreeMap<String, String>,
}

impl Catalog {
    /// An instance whose table is as it was in `earlier` is kept, with its connections and its count of calls.
    pub async fn load(config: &Config, loader: &Loader, earlier: Option<(&Config, &Self)>) -> Result<Self> {
        let mut catalog = Self::default();
        catalog.extend(built_in::tools());
        for (name, table) in &config.plugins {
            let instance = match earlier
                .filter(|(old, _)| old.agrees_on(name, config))
                .and_then(|(_, old)| old.instances.get(name))
            {
                Some(kept) => Ok(Arc::clone(kept)),
                None => loader.instance(name, table, config).await.map(Arc::new),
            };
            match instance.and_then(|instance| Ok(catalog.admit(instance)?)) {
                Ok(()) => {}
                Err(LoadError::Misconfigured(error)) => return Err(error),
                Err(LoadError::Broken(why)) => {
                    catalog.refused.insert(name.clone(), why);
                }
            }
        }
        catalog.check_patterns(config)?;
        Ok(catalog)
    }

    /// Says why an instance did not load, if it did not.
    pub fn require(&self, name: &str) -> Result<()> {
        self.refused.get(name).map_or(Ok(()), |why| Err(Error::new(format!("the plugin `{name}` is refused: {why}"))))
    }

    /// The instance that this tool name would belong to, if that instance failed to load.
    pub fn refused_owner(&self, tool: &str) -> Option<&String> {
        self.refused.keys().find(|instance| tool.strip_prefix(*instance).is_some_and(|rest| rest.starts_with('_')))
    }

    fn admit(&mut self, instance: Arc<Instance>) -> Result<(), String> {
        let tools = instance.manifest.tools.iter().map(|tool| Tool::of_plugin(&instance, tool));
        let tools = tools.collect::<Result<Vec<_>, _>>()?;
        for Tool { name, .. } in &tools {
            if self.tools.contains_key(name) {
                return Err(format!("its tool `{name}` clashes with another plugin's; rename one of the instances"));
            } else if name.len() > MAX_TOOL_NAME {
                return Err(format!("`{name}` is longer than {MAX_TOOL_NAME} characters; shorten the instance's name"));
            }
        }
        self.extend(tools);
        self.instances.insert(instance.name.clone(), instance);
        Ok(())
    }

    fn extend(&mut self, tools: impl IntoIterator<Item = Tool>) {
        self.tools.extend(tools.into_iter().map(|tool| (tool.name.clone(), Arc::new(tool))));
    }

    /// Refuses a pattern that matches no tool. It is probably a typo, which would leave a rule unenforced.
    fn check_patterns(&self, config: &Config) -> Result<()> {
        for ToolPattern { pattern, writes } in &config.tool_patterns {
            // Rules apply to an undo under the name of the inverse tool that it runs.
            let tools = || {
                self.tools
                    .values()
                    .filter(|tool| !writes || matches!(tool.action, Action::Write(..)))
                    .map(|tool| &tool.name)
            };
            if !tools().any(|tool| pattern.get_ref().matches(tool)) {
                let error = config
                    .source
                    .error(pattern, format!("`{pattern}` matches no {}tool", if *writes { "write " } else { "" }));
                // It may be meant for a plugin that did not load.
                if self.refused.keys().any(|instance| pattern.get_ref().may_match_under(&format!("{instance}_"))) {
                    tracing::warn!("{error}");
                    continue;
                }
                return Err(error.help(nearest(&pattern.to_string(), tools())));
            }
        }
        Ok(())
    }
}

/// The help text for an unknown tool name.
pub fn nearest<'a>(name: &str, tools: impl Iterator<Item = &'a String>) -> String {
    let name: String = name.chars().take(MAX_TOOL_NAME).collect();
    match tools.min_by_key(|tool| strsim::levenshtein(tool, &name)) {
        Some(tool) => format!("the nearest is `{tool}`"),
        None => "there are no tools".into(),
    }
}

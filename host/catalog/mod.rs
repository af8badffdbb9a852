//! The tools that a configuration offers.

mod built_in;
mod bundled;
mod instance;
mod lenient;
mod loaded;
mod manifest;
mod portable;
mod schema;
pub mod server;
mod settings;
mod tool;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use built_in::{CONTINUE, UNDO};
use instance::LoadError;
pub use instance::{Instance, Loader};
pub use loaded::LoadedConfig;
pub use portable::portable;
pub use schema::Schema;
pub use server::Server;
use server::Servers;
pub use tool::{Action, Arguments, Export, Relay, TOKEN, Tool, WRITE_NOTICE, tool_name};
use tool::{MAX_TOOL_NAME, add_token_argument};

use crate::config::{Config, ToolPattern};
use crate::error::{Error, Result};
use crate::policy::Rule;

#[derive(Default)]
pub struct Catalog {
    pub tools: BTreeMap<String, Arc<Tool>>,
    pub instances: BTreeMap<String, Arc<Instance>>,
    pub servers: Servers,
    /// The plugins and servers that did not load, and why.
    pub refused: BTreeMap<String, String>,
    server_names: BTreeSet<String>,
}

impl Catalog {
    /// An instance whose table is as it was in `earlier` is kept, with its connections and its count of calls.
    pub async fn load(config: &Config, loader: &Loader, earlier: Option<(&Config, &Self)>) -> Result<Self> {
        let mut catalog = Self { server_names: config.servers.keys().cloned().collect(), ..Self::default() };
        catalog.extend(built_in::tools());
        let unchanged = |name: &str| earlier.filter(|(old, _)| old.agrees_on(name, config)).map(|(_, old)| old);
        for (name, table) in &config.plugins {
            let instance = match unchanged(name).and_then(|old| old.instances.get(name)) {
                Some(kept) => Ok(Arc::clone(kept)),
                None => loader.instance(name, table, config).await.map(Arc::new),
            };
            let added = instance.and_then(|instance| Ok(catalog.add_instance(instance)?));
            catalog.note_refusal(name, added)?;
        }
        for (name, table) in &config.servers {
            let server = match unchanged(name).and_then(|old| old.servers.get(name)) {
                Some(kept) => Ok(Arc::clone(kept)),
                None => loader.server(name, table, config).await.map(Arc::new),
            };
            let added = server.and_then(|server| Ok(catalog.add_server(server)?));
            catalog.note_refusal(name, added)?;
        }
        catalog.check_patterns(config)?;
        Ok(catalog)
    }

    /// Says why an instance did not load, if it did not.
    pub fn require(&self, name: &str) -> Result<()> {
        self.refused
            .get(name)
            .map_or(Ok(()), |why| Err(Error::new(format!("the {} `{name}` is refused: {why}", self.kind_of(name)))))
    }

    /// `plugin` or `server`.
    pub fn kind_of(&self, name: &str) -> &'static str {
        if self.server_names.contains(name) { "server" } else { "plugin" }
    }

    /// The instance that this tool name would belong to, if that instance failed to load.
    pub fn refused_owner(&self, tool: &str) -> Option<&String> {
        self.refused.keys().find(|instance| tool.strip_prefix(*instance).is_some_and(|rest| rest.starts_with('_')))
    }

    fn note_refusal(&mut self, name: &str, added: Result<(), LoadError>) -> Result<()> {
        match added {
            Ok(()) => {}
            Err(LoadError::Misconfigured(error)) => return Err(error),
            Err(LoadError::Broken(why)) => _ = self.refused.insert(name.into(), why),
        }
        Ok(())
    }

    fn add_instance(&mut self, instance: Arc<Instance>) -> Result<(), String> {
        let tools = instance.manifest.tools.iter().map(|tool| Tool::of_plugin(&instance, tool));
        self.add_tools(tools.collect::<Result<_, _>>()?)?;
        self.instances.insert(instance.name.clone(), instance);
        Ok(())
    }

    fn add_server(&mut self, server: Arc<Server>) -> Result<(), String> {
        self.add_tools(server.tools())?;
        self.servers.insert(server.name.clone(), server);
        Ok(())
    }

    fn add_tools(&mut self, tools: Vec<Tool>) -> Result<(), String> {
        for Tool { name, .. } in &tools {
            if self.tools.contains_key(name) {
                return Err(format!("its tool `{name}` clashes with another plugin's or server's; rename one of them"));
            } else if name.len() > MAX_TOOL_NAME {
                return Err(format!("`{name}` is longer than {MAX_TOOL_NAME} characters; shorten the instance's name"));
            }
        }
        self.extend(tools);
        Ok(())
    }

    /// Stops the servers that have started.
    pub async fn stop_servers(&self) {
        futures_util::future::join_all(self.servers.values().map(|server| server.target.stop())).await;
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
        match self.servers.is_empty() || !self.refused.is_empty() {
            true => Ok(()),
            false => config.policy.rules.iter().try_for_each(|rule| self.check_resources(rule)),
        }
    }

    /// Refuses a resource pattern that none of a rule's tools can match, where their recipes show that.
    fn check_resources(&self, rule: &Rule) -> Result<()> {
        let (Some(tools), Some(resources)) = (&rule.tools, &rule.resources) else { return Ok(()) };
        let mut starts = BTreeSet::new();
        for tool in self.tools.values().filter(|tool| tools.iter().any(|it| it.matches(&tool.name))) {
            let Action::Write(Export { instance, server_tool, .. }, _) = &tool.action else { continue };
            match server_tool.as_ref().and_then(|name| self.servers.get(&instance.name)?.resource_starts(name)) {
                Some(known) => starts.extend(known.iter().map(String::as_str)),
                None => return Ok(()),
            }
        }
        let Some(idle) = resources.iter().find(|it| !starts.iter().any(|start| it.may_match_under(start))) else {
            return Ok(());
        };
        Err(Error::new(format!("`{idle}` in {} matches no resource of its tools", rule.name))
            .help(format!("theirs start with: {}", Vec::from_iter(starts).join(", "))))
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

//! Turning a `[servers.NAME]` table into tools. None of it starts the server.

mod exposure;
mod input;
mod offer;
pub mod pins;
mod recipe_checks;
mod recipes;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;

use offer::Offer;
pub use recipes::RecipesFile;

use super::instance::LoadError;
use super::{Action, Export, Instance, Loader, Relay, Schema, Tool, manifest, nearest, settings, tool_name};
use crate::backend::Target;
use crate::backend::mcp::{Address, Launch, McpServer, Relayed};
use crate::config::{self, Config, ServerConfig};
use crate::error::Error;
use crate::plan::{Evidence, Risk};
use crate::sandbox::contract::{self as wit, Manifest, WriteTraits};
use crate::sandbox::{Cache, Component, Sandbox};
use crate::{crypto, json};

/// The bundled guard's one tool.
const ANY_WRITE: &str = "write";

/// A guarded server.
pub struct Server {
    pub name: String,
    pub target: Arc<McpServer>,
    pub offer: Offer,
    bundled_guard: Arc<Instance>,
    /// It takes the write tools that it names, and leaves the others to the bundled one.
    own_guard: Option<Arc<Instance>>,
}

impl From<Error> for LoadError {
    fn from(error: Error) -> Self {
        Self::Broken(error.in_full())
    }
}

impl Loader {
    pub async fn server(&self, name: &str, table: &ServerConfig, config: &Config) -> Result<Server, LoadError> {
        let (home, bundled) = (&config.home, self.bundled_guard().await?);
        let recipes = RecipesFile::read(table.recipes.as_ref().map(|it| it.get_ref().as_str()), home)?;
        let accepted = (name, &table.pins.0, &table.tools, &recipes.source.text, &bundled.0.digest);
        let key = Cache::key("server", accepted);
        let offer = match self.cache.get(&key).and_then(|entry| serde_json::from_slice(&entry).ok()) {
            Some(offer) => offer,
            None => {
                let schema = Schema::new(Schema::parse(bundled.1.settings_schema.as_deref().unwrap_or("{}"))?);
                let offer = Offer::new(name, pins::read(name, table, home)?, &table.tools, &recipes, &schema)?;
                self.cache.put(&key, json::to_text(&offer).as_bytes());
                offer
            }
        };
        let launch = Launch::new(name, table, home)?;
        exposure::check(table, &launch, home)?;
        let own = match table.has_own_guard() {
            true => Some(self.own_guard(name, table, config, &offer).await?),
            false => None,
        };
        let place = crypto::digest(json::to_text(&(&table.command, &table.cwd, table.instance.address())));
        let own_binding = own.as_ref().map(|(component, _, settings)| (&component.digest, settings));
        // Through the key, it covers the pins, the accepted tools, the recipes and the bundled guard.
        let binding = crypto::digest(json::to_text(&(&key, &place, environment_tag(&launch, config)?, own_binding)));
        let tools = offer.tools.iter().map(|(name, tool)| (name.clone(), tool.accepted.clone())).collect();
        let prompts = offer.prompts.iter().map(|(name, prompt)| (name.clone(), prompt.digest.clone()));
        let server = Arc::new(McpServer::new(launch, tools, prompts, self.tool_changes.clone()));
        let target = Arc::new(Target::of_server(name, Arc::clone(&server)));
        let instance = |(component, manifest, settings): (Arc<Component>, Manifest, String)| {
            let sandbox = Sandbox::new(component, Arc::clone(&target), table.instance.limits);
            let (name, place, binding) = (name.into(), place.clone(), binding.clone());
            Arc::new(Instance { name, manifest, doctor_tools: Vec::new(), sandbox, settings, place, binding })
        };
        let (bundled_guard, own_guard) =
            (instance((bundled.0.clone(), bundled.1.clone(), String::new())), own.map(instance));
        Ok(Server { name: name.into(), target: server, offer, bundled_guard, own_guard })
    }

    /// An author's guard, with its manifest and its settings.
    async fn own_guard(
        &self,
        name: &str,
        table: &ServerConfig,
        config: &Config,
        offer: &Offer,
    ) -> Result<(Arc<Component>, Manifest, String), LoadError> {
        let component = self.component(&table.instance, config)?;
        let manifest = manifest::of(&component, name, &self.cache).await.map_err(|why| format!("its guard: {why}"))?;
        let settings =
            settings::of(&table.instance, &manifest).map_err(|why| format!("its `settings` are wrong: {why}"))?;
        let writes: Vec<_> =
            offer.tools.iter().filter(|(_, it)| it.write.is_some()).map(|(name, _)| guard_name(name)).collect();
        if let Some(stray) = manifest.tools.iter().find(|tool| tool.write.is_none() || !writes.contains(&tool.name)) {
            let hint = nearest(&stray.name, writes.iter());
            return Err(format!("its guard's tool `{}` is not one of the server's writes; {hint}", stray.name).into());
        }
        Ok((component, manifest, json::to_text(&settings)))
    }
}

/// What a guard calls a server's tool, since a plugin's tool names have only lowercase letters, digits and `_`.
fn guard_name(tool: &str) -> String {
    tool.to_ascii_lowercase().replace(|it: char| !it.is_ascii_alphanumeric(), "_")
}

/// Changes with the values of the environment. It is keyed, because the binding that covers it is in the store.
fn environment_tag(launch: &Launch, config: &Config) -> Result<Option<String>, String> {
    let Address::Stdio { environment, .. } = &launch.address else { return Ok(None) };
    if environment.0.is_empty() {
        return Ok(None);
    }
    let missing = || format!("its `env` needs the home's {}; copy that from another replica", config::KEY_FILE);
    Ok(Some(config::read_key(&config.home)?.ok_or_else(missing)?.tag("environment", &json::to_text(&environment.0))))
}

impl Server {
    /// What its plans and grants are bound to.
    pub fn binding(&self) -> &str {
        &self.bundled_guard.binding
    }

    /// The names under which its resources and prompts are allowed, denied and recorded. No tool can have them.
    pub fn relay_name(&self, what: &Relayed) -> String {
        match what {
            Relayed::Tool(tool) => tool_name(&self.name, tool),
            Relayed::Resource => format!("{}_resources/read", self.name),
            Relayed::Prompt => format!("{}_prompts/get", self.name),
        }
    }

    fn own_tool(&self, tool: &str) -> Option<(&Arc<Instance>, &wit::Tool)> {
        let (guard, name) = (self.own_guard.as_ref()?, guard_name(tool));
        guard.manifest.tools.iter().find(|it| it.name == name).map(|tool| (guard, tool))
    }

    /// The write tools, by the server's names, of which a plan shows only the arguments.
    pub fn unpreviewed_writes(&self) -> Vec<&str> {
        let rests_on_arguments =
            |tool: &offer::OfferedTool| tool.write.as_ref().is_some_and(|it| it.evidence == Evidence::Arguments);
        let writes =
            self.offer.tools.iter().filter(|(name, tool)| rests_on_arguments(tool) && self.own_tool(name).is_none());
        writes.map(|(name, _)| name.as_str()).collect()
    }

    /// A write that follows a recipe, and not an author's guard.
    fn write_by_recipe(&self, tool: &str) -> Option<&offer::OfferedWrite> {
        self.offer.tools.get(tool)?.write.as_ref().filter(|_| self.own_tool(tool).is_none())
    }

    /// What a write's preview rests on, unless an author's guard decides that.
    pub fn evidence(&self, tool: &str) -> Option<Evidence> {
        Some(self.write_by_recipe(tool)?.evidence)
    }

    /// What a write's resources start with, unless an author's guard decides that.
    pub fn resource_starts(&self, tool: &str) -> Option<&[String]> {
        Some(&self.write_by_recipe(tool)?.resource_starts)
    }

    /// `9 reads and 4 writes, of which 1 rests on arguments alone`, and why if a bundled recipe was left out.
    pub fn summary(&self) -> String {
        use crate::text::count;
        let (writes, unpreviewed) =
            (self.offer.tools.values().filter(|it| it.write.is_some()).count(), self.unpreviewed_writes().len());
        let (reads, verb) =
            (count(self.offer.tools.len() - writes, "read"), if unpreviewed == 1 { "rests" } else { "rest" });
        let cause = self.offer.tools.keys().find_map(|name| {
            Some(format!(" (the bundled recipe for `{name}` {})", self.write_by_recipe(name)?.unfit.as_ref()?))
        });
        let (writes, cause) = (count(writes, "write"), cause.unwrap_or_default());
        format!("{reads} and {writes}, of which {unpreviewed} {verb} on arguments alone{cause}")
    }

    pub(super) fn tools(&self) -> Vec<Tool> {
        let relay = |what: Relayed| Action::Relay(Relay { server: Arc::clone(&self.target), what });
        let offered = self.offer.tools.iter().map(|(name, tool)| {
            let action =
                tool.write.as_ref().map_or_else(|| relay(Relayed::Tool(name.clone())), |it| self.write(name, it));
            Tool::of_server(tool_name(&self.name, name), action, tool.listing.get().into())
        });
        let text = json!({"type": "string", "maxLength": 8192});
        let others = [
            self.offer.resources.as_ref().map(|_| (Relayed::Resource, json!({"properties": {"uri": text}, "required": ["uri"]}))),
            self.offer.prompts.first_key_value().map(|_| {
                let names: Vec<_> = self.offer.prompts.keys().collect();
                (Relayed::Prompt, json!({"properties": {"name": {"enum": names}, "arguments": {"type": "object"}}, "required": ["name"]}))
            }),
        ];
        let others = others.into_iter().flatten().map(|(what, input)| {
            Tool::new(
                self.relay_name(&what),
                String::new(),
                relay(what),
                input.as_object().cloned().unwrap_or_default(),
            )
        });
        offered.chain(others).collect()
    }

    fn write(&self, tool: &str, write: &offer::OfferedWrite) -> Action {
        let (instance, name, settings, own) = match self.own_tool(tool) {
            Some((guard, own)) => (guard, own.name.as_str(), guard.settings.as_str(), own.write),
            None => (&self.bundled_guard, ANY_WRITE, write.settings.get(), None),
        };
        let risk = match own.map_or(write.risk, |traits| write.risk.max(traits.risk.into())) {
            Risk::Low => wit::Risk::Low,
            Risk::Medium => wit::Risk::Medium,
            Risk::High => wit::Risk::High,
        };
        let reversible = own.map_or(write.reversible, |traits| traits.reversible);
        // No server says how long a write takes, so it may take all that `limits.execute` allows.
        let traits = WriteTraits { risk, reversible, deadline_seconds: Some(u32::MAX) };
        let (instance, server_tool) = (Arc::clone(instance), Some(tool.into()));
        Action::Write(Export { instance, name: name.into(), settings: settings.into(), server_tool }, traits)
    }
}

/// The configured servers, by name.
pub type Servers = BTreeMap<String, Arc<Server>>;

//! A tool as callers see it, and the checking of their arguments.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{Instance, Schema, lenient};
use crate::backend::mcp::{Item, McpServer, Relayed};
use crate::backend::{Secrets, marker};
use crate::plan::Risk;
use crate::sandbox::contract::{self as wit, WriteTraits};

/// The argument that carries a plan's token.
pub const TOKEN: &str = "confirm_token";
/// Ends the description of each write tool.
pub const WRITE_NOTICE: &str = "Only plans, until approved.";
/// The longest name that every client accepts.
pub const MAX_TOOL_NAME: usize = 64;
/// The most JSON in a call's arguments.
const MAX_ARGUMENTS: usize = 1 << 20;

pub struct Tool {
    pub name: String,
    pub description: String,
    pub action: Action,
    pub input: Schema,
    pub output: Option<Schema>,
    /// For a server's tool, its definition in `tools/list`, as JSON.
    pub listing: Option<Arc<str>>,
}

pub enum Action {
    Read(Export),
    Write(Export, WriteTraits),
    Relay(Relay),
    Status,
    Cancel,
    Undo,
    Continue,
}

/// A read that the host passes to a server.
pub struct Relay {
    pub server: Arc<McpServer>,
    pub what: Relayed,
}

/// A tool of a plugin or a guard.
#[derive(Clone)]
pub struct Export {
    pub instance: Arc<Instance>,
    /// Its name in the manifest.
    pub name: String,
    /// A JSON object.
    pub settings: Arc<str>,
    /// For a guard, the server's name for the tool that it guards.
    pub server_tool: Option<String>,
}

/// Arguments that have passed a tool's schema.
pub struct Arguments {
    /// An object, with markers in place of the secrets.
    pub shown: Value,
    pub secrets: Secrets,
    pub token: Option<String>,
}

impl Arguments {
    /// Arguments as a plan stored them, with each secret blank.
    pub fn restored(tool: &Tool, shown: Value) -> Self {
        let blanks = tool
            .input
            .properties()
            .filter(|(_, schema)| is_secret(schema))
            .map(|(name, _)| (name.clone(), String::new()));
        Self { shown, secrets: Secrets(blanks.collect()), token: None }
    }
}

impl Export {
    pub fn of_plugin(instance: &Arc<Instance>, name: &str) -> Self {
        Self {
            instance: Arc::clone(instance),
            name: name.into(),
            settings: instance.settings.as_str().into(),
            server_tool: None,
        }
    }

    /// For a guard, its server and the tool that it guards.
    pub fn guarded(&self) -> Option<(&Arc<McpServer>, &String)> {
        self.instance.sandbox.target.server.as_ref().zip(self.server_tool.as_ref())
    }

    pub fn call(&self, arguments: &Value) -> wit::Call {
        let (tool, settings) = (self.name.clone(), self.settings.to_string());
        wit::Call { tool, arguments: crate::json::to_text(arguments), settings }
    }
}

impl Tool {
    pub fn new(name: String, description: String, action: Action, mut input: Map<String, Value>) -> Self {
        input.remove("$schema");
        input.insert("additionalProperties".into(), false.into());
        input.entry("properties").or_insert_with(|| json!({}));
        if matches!(action, Action::Write(..) | Action::Undo) {
            add_token_argument(&mut input);
        }
        Self { name, description, action, input: Schema::new(input), output: None, listing: None }
    }

    pub(super) fn of_server(name: String, action: Action, listing: Arc<str>) -> Self {
        let definition = Arc::clone(&listing);
        let input = Schema::lazily(move || {
            match serde_json::from_str::<Value>(&definition).map(|mut it| it["inputSchema"].take()) {
                Ok(Value::Object(schema)) => schema,
                // The listing was checked when it was made. Otherwise no call would be valid.
                _ => Map::from_iter([("not".into(), json!({}))]),
            }
        });
        Self { name, description: String::new(), action, input, output: None, listing: Some(listing) }
    }

    pub(super) fn of_plugin(instance: &Arc<Instance>, tool: &wit::Tool) -> Result<Self, String> {
        let export = Export::of_plugin(instance, &tool.name);
        let action = match tool.write {
            Some(traits) => Action::Write(export, traits),
            None => Action::Read(export),
        };
        let name = format!("{}_{}", instance.name, tool.name);
        let output = tool.output_schema.as_deref().filter(|_| tool.write.is_none()).map(Schema::parse).transpose()?;
        let input = Schema::parse(&tool.input_schema)?;
        Ok(Self { output: output.map(Schema::new), ..Self::new(name, tool.description.clone(), action, input) })
    }

    /// Whether it goes through the gate, and so is off in read-only mode.
    pub fn writes(&self) -> bool {
        matches!(self.action, Action::Write(..) | Action::Undo | Action::Continue)
    }

    /// Whether `tools/list` has it now. A server's tool is withheld while it differs from its pin.
    pub fn is_listed(&self) -> bool {
        let (server, tool) = match &self.action {
            Action::Relay(Relay { server, what: Relayed::Tool(tool) }) => (server, tool),
            Action::Relay(_) => return false,
            Action::Write(export, _) if let Some(guarded) = export.guarded() => guarded,
            _ => return true,
        };
        !server.is_withheld(&Item::Tool(tool.clone()))
    }

    /// Whether every plan of it needs a person's approval, with a reason.
    pub fn always_needs_reason(&self) -> bool {
        matches!(&self.action, Action::Write(export, traits) if Risk::from(traits.risk).needs_reason(traits.reversible, export.guarded().is_some()))
    }

    pub fn parse(&self, text: &str) -> Result<Arguments, String> {
        if text.len() > MAX_ARGUMENTS {
            return Err("the arguments are larger than 1 MiB".into());
        }
        self.check(crate::json::parse(text).map_err(|why| format!("the arguments are {why}"))?)
    }

    pub fn check(&self, mut arguments: Value) -> Result<Arguments, String> {
        let fields = arguments.as_object_mut().ok_or("the arguments are not a JSON object")?;
        let token = match self.writes().then(|| fields.remove(TOKEN)).flatten() {
            // Models fill optional arguments with blanks.
            None | Some(Value::Null) => None,
            Some(Value::String(token)) => Some(token).filter(|token| !token.is_empty()),
            Some(_) => return Err(format!("`{TOKEN}` is not a string")),
        };
        // The arguments are hashed, so their keys must be in a fixed order.
        arguments.sort_all_objects();
        crate::json::drop_zero_fractions(&mut arguments);
        if let Err(mistakes) = self.input.check(&arguments) {
            arguments = lenient::reading(&self.input, arguments).ok_or(mistakes)?;
        }
        let mut secrets = Secrets::default();
        for (name, _) in self.input.properties().filter(|(_, schema)| is_secret(schema)) {
            match arguments.get_mut(name) {
                None | Some(Value::Null) => {}
                Some(argument) => match std::mem::replace(argument, marker(name)) {
                    Value::String(secret) => _ = secrets.0.insert(name.clone(), secret),
                    _ => return Err(format!("`{name}` is not a string")),
                },
            }
        }
        Ok(Arguments { shown: arguments, secrets, token })
    }
}

pub fn is_secret(schema: &Value) -> bool {
    schema["writeOnly"] == true
}

pub fn add_token_argument(input: &mut Map<String, Value>) {
    if let Some(Value::Object(properties)) = input.get_mut("properties") {
        let about = "Omit at first.";
        properties.insert(TOKEN.into(), json!({"type": "string", "description": about}));
    }
}

/// What callers call a plugin's or a server's tool. One that is too long ends in a digest, so that it never changes.
pub fn tool_name(owner: &str, tool: &str) -> String {
    let name = format!("{owner}_{tool}").replace(|it: char| !it.is_ascii_alphanumeric() && it != '-', "_");
    match name.len() {
        ..=MAX_TOOL_NAME => name,
        _ => format!("{name:.55}_{:.8}", crate::crypto::digest(tool)),
    }
}

//! A tool as callers see it, and the checking of their arguments.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{Instance, Schema};
use crate::backend::{Secrets, marker};
use crate::sandbox::contract::{self as wit, WriteTraits};

/// The argument that carries a plan's token.
pub const TOKEN: &str = "confirm_token";
/// The most JSON in a call's arguments.
const MAX_ARGUMENTS: usize = 1 << 20;

pub struct Tool {
    pub name: String,
    pub description: String,
    pub action: Action,
    pub input: Schema,
    pub output: Option<Schema>,
}

pub enum Action {
    Read(Export),
    Write(Export, WriteTraits),
    Status,
    Cancel,
    Undo,
}

/// A tool of a plugin.
#[derive(Clone)]
pub struct Export {
    pub instance: Arc<Instance>,
    /// Its name in the manifest.
    pub name: String,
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
    pub fn call(&self, arguments: &Value) -> wit::Call {
        let (tool, settings) = (self.name.clone(), self.instance.settings.clone());
        wit::Call { tool, arguments: crate::json::to_text(arguments), settings }
    }
}

impl Tool {
    pub fn new(name: String, description: String, action: Action, mut input: Map<String, Value>) -> Self {
        input.remove("$schema");
        input.insert("additionalProperties".into(), false.into());
        let properties = input.entry("properties").or_insert_with(|| json!({}));
        if let (Action::Write(..) | Action::Undo, Value::Object(properties)) = (&action, properties) {
            let about = "Leave this out to get a plan. Then repeat the same call with the `token` from that answer.";
            properties.insert(TOKEN.into(), json!({"type": "string", "description": about}));
        }
        Self { name, description, action, input: Schema::new(input), output: None }
    }

    pub(super) fn of_plugin(instance: &Arc<Instance>, tool: &wit::Tool) -> Result<Self, String> {
        let export = Export { instance: Arc::clone(instance), name: tool.name.clone() };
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
        matches!(self.action, Action::Write(..) | Action::Undo)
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
        self.input.check(&arguments)?;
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

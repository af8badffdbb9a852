//! JSON Schemas, and error messages for values that do not match them.

use std::sync::{Arc, LazyLock, OnceLock};

use jsonschema::error::ValidationErrorKind;
use jsonschema::{Draft, Validator};
use serde_json::{Map, Value};

use crate::text::truncate;

/// The most mistakes named at once.
const MAX_MISTAKES: usize = 5;

type Object = Arc<Map<String, Value>>;

pub struct Schema {
    /// Parsed and compiled at first use, so that listing many tools costs nothing.
    json: LazyLock<Object, Box<dyn FnOnce() -> Object + Send>>,
    validator: OnceLock<Result<Validator, String>>,
    /// A plugin's schema is 2020-12, with its formats checked. A server's means what its own `$schema` says.
    is_plugins: bool,
}

impl Schema {
    pub fn new(json: Map<String, Value>) -> Self {
        Self { is_plugins: true, ..Self::of_server(json) }
    }

    pub fn of_server(json: Map<String, Value>) -> Self {
        Self::lazily(move || json)
    }

    /// A server's schema that is made when it is first needed.
    pub fn lazily(make: impl FnOnce() -> Map<String, Value> + Send + 'static) -> Self {
        Self { json: LazyLock::new(Box::new(|| make().into())), validator: OnceLock::new(), is_plugins: false }
    }

    pub fn json(&self) -> &Object {
        &self.json
    }

    pub fn parse(text: &str) -> Result<Map<String, Value>, String> {
        match crate::json::parse_schema(text)? {
            Value::Object(schema) => Ok(schema),
            _ => Err("not a JSON object".into()),
        }
    }

    pub fn properties(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.json.get("properties").and_then(Value::as_object).into_iter().flatten()
    }

    pub fn validator(&self) -> Result<&Validator, String> {
        let compiled = self.validator.get_or_init(|| {
            let options = jsonschema::options().should_validate_formats(self.is_plugins);
            let options = if self.is_plugins { options.with_draft(Draft::Draft202012) } else { options };
            let schema = Value::Object(Map::clone(&self.json));
            options
                .build(&schema)
                .map_err(|error| format!("not a valid schema at `{}`: {error}", error.instance_path()))
        });
        compiled.as_ref().map_err(Clone::clone)
    }

    /// The error names the fields at fault and quotes no value, since any may be a secret.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        let validator = self.validator()?;
        if validator.is_valid(value) {
            return Ok(());
        }
        let mistakes = validator.iter_errors(value).take(MAX_MISTAKES).map(|error| {
            let mistake = match error.instance_path().as_str().strip_prefix('/') {
                Some(field) => error.masked_with(format!("`{field}`")).to_string(),
                None => error.masked_with("the object").to_string(),
            };
            let field = error.instance_path().as_str().trim_start_matches('/');
            // A regular expression says little to most readers.
            let described =
                self.json.get("properties").and_then(|fields| fields.get(field)?.get("description")?.as_str());
            let mistake = match (error.kind(), described) {
                (ValidationErrorKind::Pattern { .. }, Some(about)) => format!("{mistake} ({about})"),
                _ => mistake,
            };
            truncate(if mistake.contains(field) { mistake } else { format!("`{field}`: {mistake}") }, 300)
        });
        Err(mistakes.collect::<Vec<_>>().join("; "))
    }
}

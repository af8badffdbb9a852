//! The input schema of a server's tool.

use serde_json::{Map, Value, json};

use crate::catalog::{Schema, TOKEN, add_token_argument};

/// How many references and combinations are followed to find a schema's arguments.
const MAX_DEPTH: usize = 8;

pub struct Input {
    /// As the server wrote it.
    pub pinned: Map<String, Value>,
    /// Each argument that it lists, wherever it does.
    properties: Map<String, Value>,
}

impl Input {
    /// The error completes "its input schema is".
    pub fn of(definition: &Value) -> Result<Self, String> {
        let pinned = definition["inputSchema"].as_object().ok_or("not a JSON object")?.clone();
        if pinned.get("type").is_some_and(|kind| kind != "object") {
            return Err("not of `type: object`".into());
        }
        Schema::of_server(pinned.clone()).validator()?;
        let mut properties = Map::new();
        gather(&definition["inputSchema"], &definition["inputSchema"], MAX_DEPTH, &mut properties);
        Ok(Self { pinned, properties })
    }

    pub fn unusable() -> Self {
        Self { pinned: Map::new(), properties: Map::new() }
    }

    pub fn lists(&self, name: &str) -> bool {
        self.properties.contains_key(name)
    }

    pub fn property(&self, name: &str) -> Option<&Value> {
        self.properties.get(name)
    }

    pub fn names(&self) -> Vec<&str> {
        self.properties.keys().map(String::as_str).collect()
    }

    /// The arguments that take only text.
    pub fn texts(&self) -> Vec<&str> {
        self.properties.iter().filter(|(_, it)| it["type"] == "string").map(|(name, _)| name.as_str()).collect()
    }

    /// Each argument that is also sent as a header, with that header's name.
    pub fn headers(&self) -> Vec<(String, String)> {
        self.properties
            .iter()
            .filter_map(|(name, it)| Some((name.clone(), it["x-mcp-header"].as_str()?.into())))
            .collect()
    }

    /// The flags of a dry run that a real write cannot just leave out, each turned off.
    pub fn real_run(&self, dry_run: &Map<String, Value>) -> Map<String, Value> {
        let root = Value::from(self.pinned.clone());
        let required = referent(&root, &root).unwrap_or(&root)["required"].as_array();
        let is_needed = |flag: &str| {
            required.is_some_and(|names| names.iter().any(|name| name == flag))
                || self.property(flag).is_some_and(|schema| schema["default"] == true)
        };
        let needed = dry_run.iter().filter(|(flag, value)| **value == true && is_needed(flag));
        needed.map(|(flag, _)| (flag.clone(), false.into())).collect()
    }

    /// The schema that callers of a write get. It takes a token and only the listed arguments, but not those `hidden`.
    pub fn for_write(&self, hidden: &Map<String, Value>, secrets: &[String]) -> Result<Map<String, Value>, String> {
        if self.lists(TOKEN) {
            return Err(format!("has an argument `{TOKEN}`, which is Pawl's own"));
        }
        let (root, mut schema) = (Value::from(self.pinned.clone()), self.pinned.clone());
        // Left where it is, a schema that allows no other arguments would not allow the token.
        if let Some(Value::Object(target)) = referent(&root, &root) {
            schema.remove("$ref");
            schema.extend(target.clone().into_iter().filter(|(key, _)| key != "$defs" && key != "definitions"));
        }
        let mut properties = schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
        self.properties.keys().for_each(|name| _ = properties.entry(name).or_insert(json!({})));
        properties.retain(|name, _| !hidden.contains_key(name));
        for (_, property) in properties.iter_mut().filter(|(name, _)| secrets.contains(name)) {
            // A schema can be just `true`.
            if !property.is_object() {
                *property = json!({ "allOf": [property.take()] });
            }
            property["writeOnly"] = true.into();
        }
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|name| name.as_str().is_none_or(|name| !hidden.contains_key(name)));
        }
        schema.remove("patternProperties");
        schema.extend([("type".into(), json!("object")), ("properties".into(), properties.into())]);
        schema.insert("additionalProperties".into(), false.into());
        add_token_argument(&mut schema);
        Ok(schema)
    }
}

fn referent<'a>(schema: &Value, root: &'a Value) -> Option<&'a Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

fn gather(schema: &Value, root: &Value, depth: usize, properties: &mut Map<String, Value>) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        properties.entry(name).or_insert_with(|| property.clone());
    }
    let parts = ["allOf", "anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    // A reference is followed only from the root and its direct parts, which keeps the work linear.
    let followed = referent(schema, root).filter(|_| depth + 1 >= MAX_DEPTH);
    parts.chain(followed).filter(|_| depth > 0).for_each(|part| gather(part, root, depth - 1, properties));
}

//! JSON Schemas from types, in the plain form that every MCP client accepts.

use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value};

/// Strict validators reject other formats, such as the `uint32` of a `u32`.
const KNOWN_FORMATS: [&str; 10] =
    ["date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uri", "uuid"];

/// A tool's description and the schema of its arguments.
pub(crate) fn arguments<T: JsonSchema>() -> (String, String) {
    let mut schema = input::<T>();
    let description = schema.remove("description");
    (description.as_ref().and_then(Value::as_str).unwrap_or_default().into(), schema.to_value().to_string())
}

/// The schema of an instance's settings.
pub fn settings<T: JsonSchema>() -> String {
    input::<T>().to_value().to_string()
}

pub(crate) fn output<T: JsonSchema>() -> String {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize()).to_value().to_string()
}

fn input<T: JsonSchema>() -> Schema {
    let mut schema = generate::<T>(SchemaSettings::draft2020_12().for_deserialize());
    // Some clients require `properties`, even for a tool with no arguments.
    let root = schema.ensure_object();
    root.entry("properties").or_insert_with(|| Map::new().into());
    forbid_unknown_keys(root);
    leave_out_null(&mut schema);
    schema
}

/// Some model APIs reject a list of types. The host reads a `null` that a schema rejects as an absent argument, and
/// so too the empty string that models write for one.
fn leave_out_null(schema: &mut Schema) {
    transform_subschemas(&mut leave_out_null, schema);
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    for property in properties.values_mut().filter_map(Value::as_object_mut) {
        let Some([kind, null]) = property.get("type").and_then(Value::as_array).map(Vec::as_slice) else { continue };
        if null != "null" {
            continue;
        }
        let kind = kind.clone();
        if let Some(Value::Array(choices)) = property.get_mut("enum") {
            choices.retain(|choice| !choice.is_null());
        } else if kind == "string" {
            property.entry("minLength").or_insert(1.into());
        }
        property.insert("type".into(), kind);
        property.retain(|key, value| key != "default" || !value.is_null());
    }
}

fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> Schema {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    normalize(&mut schema);
    schema
}

fn normalize(schema: &mut Schema) {
    schema.remove("title");
    // With explicit bounds the host refuses a number that overflows, and its error, unlike serde's, names the field.
    let range: Option<(i64, i64)> = match schema.get("format").and_then(Value::as_str) {
        Some("uint32" | "uint") => Some((0, u32::MAX.into())),
        Some("int32" | "int") => Some((i32::MIN.into(), i32::MAX.into())),
        _ => None,
    };
    if let Some((least, most)) = range {
        schema.ensure_object().entry("minimum").or_insert(least.into());
        schema.ensure_object().entry("maximum").or_insert(most.into());
    }
    if schema.get("format").and_then(Value::as_str).is_some_and(|format| !KNOWN_FORMATS.contains(&format)) {
        schema.remove("format");
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        *description = unwrap_lines(description);
    }
    transform_subschemas(&mut normalize, schema);
}

/// Undoes a doc comment's line wrapping, but keeps its paragraphs and lists.
fn unwrap_lines(text: &str) -> String {
    let mut unwrapped = String::new();
    for line in text.lines() {
        if line.is_empty() || line.starts_with("- ") || unwrapped.ends_with('\n') {
            unwrapped.push('\n');
        } else if !unwrapped.is_empty() {
            unwrapped.push(' ');
        }
        unwrapped.push_str(line.trim());
    }
    unwrapped
}

/// Forbids unknown keys at every depth, since serde would silently drop them.
fn forbid_unknown_keys(schema: &mut Map<String, Value>) {
    // A flattened enum lists some of the keys in its branches.
    let lists_every_key = !["allOf", "anyOf", "oneOf"].iter().any(|key| schema.contains_key(*key));
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.values_mut().filter_map(Value::as_object_mut).for_each(forbid_unknown_keys);
        if lists_every_key {
            schema.entry("additionalProperties").or_insert(false.into());
        }
    }
    for key in ["items", "additionalProperties"] {
        if let Some(Value::Object(inner)) = schema.get_mut(key) {
            forbid_unknown_keys(inner);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Secret;

    #[test]
    #[expect(dead_code, reason = "only the types are read")]
    fn schemas_are_inlined_closed_and_free_of_noise() {
        #[derive(JsonSchema)]
        struct Page {
            title: u32,
        }

        /// Publishes some
        /// pages.
        ///
        /// Either:
        /// - now
        /// - later
        #[derive(JsonSchema)]
        struct Publish {
            pages: Vec<Page>,
            /// Signs
            /// them.
            key: Secret,
        }

        let (description, schema) = arguments::<Publish>();
        assert_eq!(description, "Publishes some pages.\n\nEither:\n- now\n- later");
        let page = json!({
            "type": "object",
            "properties": {"title": {"type": "integer", "minimum": 0, "maximum": u32::MAX}},
            "required": ["title"],
            "additionalProperties": false,
        });
        let expected = json!({
            "type": "object",
            "properties": {
                "pages": {"type": "array", "items": page},
                "key": {"type": "string", "writeOnly": true, "description": "Signs them."},
            },
            "required": ["pages", "key"],
            "additionalProperties": false,
        });
        assert_eq!(serde_json::from_str::<Value>(&schema).unwrap(), expected);
    }
}

//! Input schemas in the form that every model API takes. Some fail a whole request over one list of types.

use serde_json::{Map, Value, json};

/// The keywords whose value is a schema, a list of them, or a map of them.
const NESTED: [&str; 6] = ["items", "additionalProperties", "anyOf", "oneOf", "allOf", "prefixItems"];
const NAMED: [&str; 3] = ["properties", "$defs", "definitions"];
/// Bounds that tell a model nothing. The host still holds arguments to them.
const UNLISTED: [&str; 2] = ["minLength", "maxLength"];

/// The schema to list, and where the plugin's own was not portable. A `null` is still accepted where it was.
pub fn portable(schema: &Map<String, Value>) -> (Map<String, Value>, Vec<String>) {
    let (mut listed, mut places) = (schema.clone(), Vec::new());
    rewrite(&mut listed, "", &mut places);
    (listed, places)
}

fn rewrite(schema: &mut Map<String, Value>, path: &str, places: &mut Vec<String>) {
    let mut was_portable = true;
    if let Some(Value::Array(choices)) = schema.get_mut("enum") {
        was_portable &= choices.extract_if(.., |choice| choice.is_null()).count() == 0;
    }
    if let Some(Value::Array(types)) = schema.get("type") {
        was_portable = false;
        match &types.iter().filter(|kind| *kind != "null").cloned().collect::<Vec<_>>()[..] {
            [only] => schema.insert("type".into(), only.clone()),
            several => {
                schema.entry("anyOf").or_insert(several.iter().map(|kind| json!({ "type": kind })).collect());
                schema.remove("type")
            }
        };
    }
    places.extend((!was_portable).then(|| path.to_owned()));
    schema.retain(|key, value| !UNLISTED.contains(&key.as_str()) && (key != "default" || !value.is_null()));
    // A description says more to a model than a regular expression does, and model APIs differ in their dialects.
    if schema.contains_key("description") {
        schema.remove("pattern");
    }
    for (key, value) in schema {
        let children: Vec<(String, _)> = match value {
            Value::Object(named) if NAMED.contains(&key.as_str()) => {
                named.iter_mut().map(|(name, it)| (format!("{path}/{name}"), it)).collect()
            }
            _ if !NESTED.contains(&key.as_str()) => continue,
            Value::Array(several) => several.iter_mut().map(|it| (path.into(), it)).collect(),
            one => vec![(path.into(), one)],
        };
        for (path, child) in children {
            child.as_object_mut().into_iter().for_each(|child| rewrite(child, &path, places));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn type_lists_and_null_choices_are_rewritten_and_named() {
        let kind = json!({"type": ["string", "null"], "enum": ["a", null]});
        let schema = json!({"properties": {"type": kind, "ids": {"items": {"type": ["string", "integer"]}}}});
        let (listed, mut places) = portable(schema.as_object().unwrap());
        let ids = json!({"items": {"anyOf": [{"type": "string"}, {"type": "integer"}]}});
        assert_eq!(Value::from(listed), json!({"properties": {"type": {"type": "string", "enum": ["a"]}, "ids": ids}}));
        places.sort();
        assert_eq!(places, ["/ids", "/type"]);
    }
}

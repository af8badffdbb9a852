//! Filling a recipe's `{placeholders}` from a call.

use std::borrow::Cow;

use pawl_sdk::prelude::*;
use serde_json::Map;

/// The key whose value gives a table the fields that it does not set itself.
const SPREAD: &str = "...";

/// What placeholders can name.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub arguments: &'a Map<String, Value>,
    pub item: Option<&'a Value>,
    pub before: Option<&'a Value>,
}

impl<'a> Scope<'a> {
    pub fn of(arguments: &'a Map<String, Value>) -> Self {
        Self { arguments, item: None, before: None }
    }

    /// The value of `name`, `$item` or `$before`, or of a dotted path into one.
    fn get(&self, path: &str) -> Option<&'a Value> {
        if let Some(argument) = self.arguments.get(path) {
            return Some(argument).filter(|value| !value.is_null());
        }
        let mut keys = path.split('.');
        let root = match keys.next()? {
            "$item" => self.item,
            "$before" => self.before,
            name => self.arguments.get(name),
        };
        let found = keys.try_fold(root?, |value, key| value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?)));
        found.filter(|value| !value.is_null())
    }

    /// `path%SEPARATOR` is the text before that separator, and `path|TEXT` is that text if the value is unset or empty.
    fn fill(&self, placeholder: &str) -> Option<Cow<'a, Value>> {
        if let Some((rest, fallback)) = placeholder.split_once('|') {
            return self.fill(rest).filter(|value| **value != "").or_else(|| Some(Cow::Owned(fallback.into())));
        }
        match placeholder.split_once('%') {
            Some((path, separator)) => Some(Cow::Owned(self.get(path)?.as_str()?.split(separator).next()?.into())),
            None => self.get(placeholder).map(Cow::Borrowed),
        }
    }

    /// A placeholder with no value becomes empty, and `{{` is a brace.
    pub fn text(&self, template: &str) -> String {
        let (mut filled, mut rest) = (String::new(), template);
        while let Some((literal, after)) = rest.split_once('{') {
            filled += literal;
            rest = match (after.strip_prefix('{'), after.split_once('}')) {
                (None, Some((path, after))) => {
                    filled.extend(self.fill(path).map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into)));
                    after
                }
                (escaped, _) => {
                    filled.push('{');
                    escaped.unwrap_or(after)
                }
            };
        }
        filled + rest
    }

    /// A string that is only a placeholder takes that value, with its type. If there is none, it is left out.
    pub fn value(&self, template: &Value) -> Option<Value> {
        Some(match template {
            Value::String(text) => match text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
                Some(path) if !path.contains(['{', '}']) => self.fill(path)?.into_owned(),
                _ => self.text(text).into(),
            },
            Value::Array(items) => items.iter().filter_map(|item| self.value(item)).collect(),
            Value::Object(fields) => self.object(fields).into(),
            other => other.clone(),
        })
    }

    pub fn object(&self, template: &Map<String, Value>) -> Map<String, Value> {
        let mut own: Map<_, _> =
            template.iter().filter_map(|(key, field)| Some((key.clone(), self.value(field)?))).collect();
        let Some(Value::Object(mut all)) = own.remove(SPREAD) else { return own };
        all.extend(own);
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_keeps_its_type_and_is_never_read_as_a_template() {
        let (arguments, item) = (json!({"name": "{count}", "count": 3}), json!({"to": ["b"]}));
        let scope = Scope { item: Some(&item), ..Scope::of(arguments.as_object().unwrap()) };
        let template = json!({"a": "{count}", "b": "{name}/{count} {{x}", "c": "{unset}", "d": ["{$item.to.0}"]});
        assert_eq!(scope.value(&template), Some(json!({"a": 3, "b": "{count}/3 {x}", "d": ["b"]})));
    }

    #[test]
    fn a_placeholder_can_be_cut_and_can_have_a_fallback() {
        let arguments = json!({"id": "tank/a@b@c", "empty": ""});
        let scope = Scope::of(arguments.as_object().unwrap());
        assert_eq!(scope.text("{id%@} {id%#} {empty|all} {unset|50%} {id%/|none}"), "tank/a tank/a@b@c all 50% tank");
    }

    #[test]
    fn a_tables_own_fields_replace_those_that_it_spreads() {
        let (arguments, before) = (Map::new(), json!({"on": true, "port": 22}));
        let scope = Scope { before: Some(&before), ..Scope::of(&arguments) };
        assert_eq!(scope.value(&json!({"...": "{$before}", "on": false})), Some(json!({"on": false, "port": 22})));
    }
}

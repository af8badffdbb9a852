//! JSON that may have comments and trailing commas.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::Change;

/// Only what the clients themselves accept.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Stands for the backslash in the escape of half a surrogate pair. JavaScript writes one where it has cut text in the
/// middle of an emoji, and the library refuses it. Unicode reserves this character for such internal use.
const MASK: char = '\u{fdd0}';

fn tree(text: &str) -> Result<CstRootNode, String> {
    if text.contains(MASK) {
        return Err("it has the noncharacter U+FDD0".into());
    }
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut masked, mut rest) = (String::new(), text);
    while let Some((before, escape)) = rest.find('\\').map(|at| rest.split_at(at)) {
        masked += before;
        let (first, length) = match (unit(escape), escape.get(6..).and_then(unit)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => ('\\', 12),
            (Some(0xd800..=0xdfff), _) => (MASK, 1),
            _ => ('\\', if escape.starts_with("\\\\") { 2 } else { 1 }),
        };
        masked.push(first);
        masked += escape.get(1..length).unwrap_or_default();
        rest = escape.get(length..).unwrap_or_default();
    }
    CstRootNode::parse(&(masked + rest), &SYNTAX).map_err(|error| error.to_string())
}

fn text_of(node: impl ToString) -> String {
    node.to_string().replace(MASK, "\\")
}

pub fn parse(text: &str) -> Result<Value, String> {
    let root = tree(text)?;
    root.value().map_or(Ok(json!({})), |value| value.to_serde_value().ok_or("a value is not valid".into()))
}

pub fn apply(text: &str, parents: &[&str], key: &str, change: Change) -> Option<String> {
    let root = tree(text).ok()?;
    let parent = descend(&root, parents)?;
    let set = |value| match parent.get(key) {
        Some(member) => member.set_value(value),
        None => _ = parent.append(key, value),
    };
    match change {
        Change::Set(value) => set(input(value)),
        Change::Remove => parent.get(key)?.remove(),
        Change::Push(element) => _ = parent.array_value_or_create(key)?.append(input(element)),
        Change::Pull(element) => {
            let elements = parent.array_value(key)?.elements().into_iter();
            elements.filter(|it| it.to_serde_value().as_ref() == Some(element)).for_each(|it| it.remove());
        }
        Change::CopyFrom(source) => {
            // The library inserts only values, so the text with its comments takes the place of a marker.
            let (source, marker) = (tree(source).ok()?, crate::crypto::random::<16>());
            let written = text_of(descend(&source, parents)?.get(key)?.value()?);
            set(CstInputValue::String(marker.clone()));
            return Some(text_of(&root).replacen(&format!("\"{marker}\""), &written, 1));
        }
    }
    Some(text_of(&root))
}

fn descend(root: &CstRootNode, keys: &[&str]) -> Option<CstObject> {
    keys.iter().try_fold(root.object_value_or_create()?, |object, key| object.object_value_or_create(key))
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(it) => CstInputValue::Bool(*it),
        Value::Number(it) => CstInputValue::Number(it.to_string()),
        Value::String(it) => CstInputValue::String(it.clone()),
        Value::Array(list) => CstInputValue::Array(list.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}

//! Reading a resource's state from the server's results.

use pawl_sdk::mcp::{Call, ToolResult};
use pawl_sdk::prelude::*;
use sha2::{Digest, Sha256};

use crate::recipe::{OneOrMore, Read, Settings};
use crate::template::Scope;

/// The largest state that a plan holds. An undo must be able to send it back as an argument.
const MAX_STATE: usize = 512 << 10;

/// Reads states. It keeps the last result, since the items of a list often share one read.
pub struct Reader<'a> {
    settings: &'a Settings,
    last: Option<(Call, Result<Value, String>)>,
    is_read_back: bool,
}

impl<'a> Reader<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, last: None, is_read_back: false }
    }

    /// It accepts an empty list, since the write may have removed the last item.
    pub fn for_read_back(settings: &'a Settings) -> Self {
        Self { is_read_back: true, ..Self::new(settings) }
    }

    /// The state, or none if the resource is absent. Any error that the recipe does not explain fails the call.
    pub fn state(&mut self, read: &Read, scope: Scope) -> Result<Option<Value>> {
        let arguments = Value::from(scope.object(&read.arguments));
        let call = mcp::call(&read.tool, arguments.clone());
        let (_, result) = match self.last.take().filter(|(last, _)| *last == call) {
            Some(same) => self.last.insert(same),
            None => self.last.insert((call.clone(), content(self.settings, &call.send()?))),
        };
        let failed = |why: &str| Error::failed(format!("the read `{}` failed: {}", read.tool, words::excerpt(why)));
        let whole = match (result, &read.absent) {
            (Ok(whole), _) => &*whole,
            // An error often quotes the arguments, which must not be able to supply the text.
            (Err(why), Some(absent)) if why.contains(absent) && !holds_text(&arguments, absent) => return Ok(None),
            (Err(why), _) => return Err(failed(why)),
        };
        if read.present.as_ref().is_some_and(|pointer| whole.pointer(pointer).is_none_or(Value::is_null)) {
            return Ok(None);
        }
        let at = read.at.as_deref().unwrap_or_default();
        let part = whole.pointer(at).ok_or_else(|| failed(&format!("its result has nothing at `{at}`")))?;
        let Some(pattern) = read.find.as_ref().or(read.matching.as_ref()) else { return Ok(Some(part.clone())) };
        let pattern = scope.value(pattern).unwrap_or_default();
        let items = match part {
            Value::Array(items) => items,
            // Where each item is a block of its own, a list of one looks like that item.
            Value::Object(_) if at.is_empty() && self.settings.json => std::slice::from_ref(part),
            _ => return Err(failed(&format!("its result has no list at `{at}`"))),
        };
        let kept: Vec<_> = items.iter().filter(|item| matches(item, &pattern)).cloned().collect();
        let is_truncated = read.truncated.as_ref().is_some_and(|at| whole.pointer(at) != Some(&Value::Bool(false)));
        match kept.first() {
            Some(first) if read.find.is_some() => Ok(Some(first.clone())),
            Some(_) => Ok(Some(kept.into())),
            None if is_truncated => Err(failed("its list is truncated, so it does not show what is absent")),
            None if items.is_empty() && read.distrust_empty && !self.is_read_back => {
                Err(failed("its list is empty, which is also what this server gives when it cannot read one"))
            }
            None => Ok(None),
        }
    }
}

/// What a result holds, without the parts to ignore, or else the text of its error.
pub fn content(settings: &Settings, result: &ToolResult) -> Result<Value, String> {
    let blocks = &result.json()["content"];
    let mut content = match &result.json()["structuredContent"] {
        _ if result.is_error() => return Err(result.text()),
        _ if settings.json => parse(blocks).ok_or_else(|| format!("not JSON: {}", result.text()))?,
        Value::Null if blocks.as_array().into_iter().flatten().all(|it| it["type"] == "text") => result.text().into(),
        Value::Null => blocks.clone(),
        structured => structured.clone(),
    };
    let pointers = settings.error.iter().flat_map(OneOrMore::all);
    if let Some(error) = pointers.filter_map(|at| content.pointer(at)).find(|it| !it.is_null()) {
        return Err(error.as_str().map_or_else(|| error.to_string(), Into::into));
    }
    for part in &settings.recipe.ignore {
        match part.strip_prefix('/') {
            Some(pointer) => remove_at(&mut content, &pointer.split('/').collect::<Vec<_>>()),
            None => remove_lines(&mut content, part),
        }
    }
    Ok(content)
}

/// The Python SDK writes a list as one block for each item.
fn parse(blocks: &Value) -> Option<Value> {
    let parsed = blocks.as_array()?.iter().map(|block| serde_json::from_str(block["text"].as_str()?).ok());
    let mut values: Vec<Value> = parsed.collect::<Option<_>>()?;
    if values.len() > 1 { Some(values.into()) } else { values.pop() }
}

fn children(value: &mut Value) -> Vec<(String, &mut Value)> {
    match value {
        Value::Object(fields) => fields.iter_mut().map(|(key, field)| (key.clone(), field)).collect(),
        Value::Array(items) => items.iter_mut().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        _ => Vec::new(),
    }
}

fn remove_at(value: &mut Value, keys: &[&str]) {
    match (keys, value) {
        ([last], Value::Object(fields)) => fields.retain(|key, _| key != last && *last != "*"),
        ([first, rest @ ..], value) => {
            let matching = children(value).into_iter().filter(|(key, _)| key == first || *first == "*");
            matching.for_each(|(_, child)| remove_at(child, rest));
        }
        ([], _) => {}
    }
}

fn remove_lines(value: &mut Value, start: &str) {
    match value {
        Value::String(text) => *text = text.split_inclusive('\n').filter(|line| !line.starts_with(start)).collect(),
        other => children(other).into_iter().for_each(|(_, child)| remove_lines(child, start)),
    }
}

fn matches(item: &Value, pattern: &Value) -> bool {
    match pattern {
        Value::Array(choices) => choices.iter().any(|choice| matches(item, choice)),
        Value::Object(fields) => fields.iter().all(|(key, field)| item[key] == *field),
        other => item == other,
    }
}

/// Whether any string in a value holds this text.
pub fn holds_text(value: &Value, text: &str) -> bool {
    match value {
        Value::String(string) => string.contains(text),
        Value::Array(items) => items.iter().any(|item| holds_text(item, text)),
        Value::Object(fields) => fields.values().any(|field| holds_text(field, text)),
        _ => false,
    }
}

pub fn is_too_large(state: &Value) -> bool {
    state.to_string().len() > MAX_STATE
}

pub fn digest(value: &Value) -> String {
    Sha256::digest(value.to_string()).iter().map(|byte| format!("{byte:02x}")).collect()
}

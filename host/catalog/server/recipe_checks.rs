//! Checking the calls and placeholders in a recipe against a server's tools.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::input::Input;
use crate::catalog::nearest;
use crate::config::Use;

/// A server's tools, with what each is accepted as.
pub type Tools<'a> = BTreeMap<&'a str, (Use, &'a Input)>;

/// What is wrong with a recipe, and the remedy.
pub type Flaw = (String, String);

pub fn flaw<T>(why: impl Into<String>, help: impl Into<String>) -> Result<T, Flaw> {
    Err((why.into(), help.into()))
}

/// The schema of a tool that must be accepted as a write, or as a read.
pub fn tool<'a>(name: &str, writes: bool, tools: &Tools<'a>, role: &str) -> Result<&'a Input, Flaw> {
    let kind = if writes { "write" } else { "read" };
    match tools.get(name) {
        Some((accepted, input)) if *accepted != Use::Off && accepted.risk().is_some() == writes => Ok(input),
        Some(_) => flaw(
            format!("{role} `{name}`, which is not accepted as a {kind}"),
            format!("name a {kind} tool, or correct that tool's line under `tools` in pawl.toml"),
        ),
        None => {
            let names: Vec<_> = tools.keys().map(ToString::to_string).collect();
            flaw(format!("{role} `{name}`, and the server has no such tool"), nearest(name, names.iter()))
        }
    }
}

pub fn tool_of<'a>(call: &Value, writes: bool, tools: &Tools<'a>, role: &str) -> Result<&'a Input, Flaw> {
    tool(call["tool"].as_str().unwrap_or_default(), writes, tools, role)
}

/// Takes out the calls that a preview can do without, where their tools are not accepted.
pub fn drop_unusable_calls(table: &mut Map<String, Value>, tools: &Tools) {
    table.retain(|key, call| match key.as_str() {
        "bytes" | "parent" | "inverse" => tool_of(call, key == "inverse", tools, "").is_ok(),
        _ => true,
    });
    let further = table.get_mut("also").and_then(Value::as_array_mut).into_iter().flatten();
    further.filter_map(Value::as_object_mut).for_each(|change| drop_unusable_calls(change, tools));
}

pub fn check_call(call: &Value, writes: bool, tools: &Tools, role: &str) -> Result<(), Flaw> {
    let (name, input) = (call["tool"].as_str().unwrap_or_default(), tool_of(call, writes, tools, role)?);
    match call["arguments"].as_object().into_iter().flat_map(Map::keys).find(|argument| !input.lists(argument)) {
        Some(argument) => flaw(
            format!("gives `{name}` the argument `{argument}`, which it does not take"),
            format!("its arguments are: {}", input.names().join(", ")),
        ),
        None => Ok(()),
    }
}

/// A server ignores a flag that it does not know, and its dry run would then be a real write.
pub fn check_dry_run(flags: Option<&Map<String, Value>>, input: &Input) -> Result<(), Flaw> {
    if flags.is_some_and(Map::is_empty) {
        return flaw("has an empty `dry_run`", "name the flag, as in `dry_run = { dry_run = true }`");
    }
    for (flag, value) in flags.into_iter().flatten() {
        let Some(schema) = input.property(flag) else {
            let help = format!("its arguments are: {}", input.names().join(", "));
            return flaw(format!("sets `{flag}` for a dry run, and the tool has no such argument"), help);
        };
        // A flag that is `true` by default is turned off for the real write.
        if (*value != true && schema.get("default").unwrap_or(&Value::Bool(false)) == value)
            || jsonschema::validator_for(schema).is_ok_and(|it| !it.is_valid(value))
        {
            return flaw(
                format!("sets `{flag}` to {value}, which would not make a dry run"),
                "give the value that does",
            );
        }
    }
    Ok(())
}

/// Adds the name in each `{placeholder}` of a recipe.
pub fn placeholders<'a>(template: &'a Value, names: &mut Vec<&'a str>) {
    match template {
        Value::String(text) => {
            let opened = text.split("{{").flat_map(|part| part.split('{').skip(1));
            names.extend(opened.filter_map(|rest| rest.split_once('}')?.0.split(['|', '%']).next()));
        }
        Value::Array(items) => items.iter().for_each(|item| placeholders(item, names)),
        Value::Object(fields) => {
            let templates =
                fields.iter().filter(|(key, _)| !["absent", "ignore", "dry_run", "forbid"].contains(&key.as_str()));
            templates.for_each(|(_, field)| placeholders(field, names));
        }
        _ => {}
    }
}

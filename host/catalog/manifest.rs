//! Getting a component's manifest, and checking it against what the host and strict clients accept.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use serde_json::Value;

use super::Schema;
use super::bundled::Bundled;
use super::settings::FROM_HEADER;
use super::tool::{TOKEN, is_secret};
use crate::backend::Target;
use crate::config::Limits;
use crate::json;
use crate::sandbox::contract::{Manifest, Tool};
use crate::sandbox::{Cache, Component, Origin, Sandbox};

const MAX_TOOLS: usize = 128;
const MAX_DESCRIPTION: usize = 8 << 10;
const MAX_SCHEMA: usize = 64 << 10;
/// At the top of a read tool's input schema, makes it a check for `pawl doctor`.
const FOR_DOCTOR: &str = "x-pawl-doctor";

/// A checked manifest. Only the first time that a home sees a component does this start the sandbox.
pub async fn of(component: &Arc<Component>, name: &str, cache: &Cache) -> Result<Manifest, String> {
    let path = match &component.origin {
        Origin::Bundled(bytes) => {
            let manifest = Bundled::of(bytes).map_or("", |bundled| bundled.manifest);
            return serde_json::from_str(manifest).map_err(|error| format!("its manifest is damaged: {error}"));
        }
        Origin::File(path) => path,
    };
    // No change to a file leaves all of these as they were, so a hit means that the pin still holds.
    let stamp = path.metadata().ok().map(|it| (it.dev(), it.ino(), it.len(), it.ctime(), it.ctime_nsec()));
    let verified = Cache::key("verified", (&component.digest, stamp));
    if cache.get(&verified).is_none() {
        component.bytes()?;
        cache.put(&verified, &[]);
    }
    let kept = cache.manifests();
    if let Some(manifest) = kept.get(&component.digest).and_then(|entry| serde_json::from_slice(&entry).ok()) {
        return Ok(manifest);
    }
    let manifest = describe(component, name).await?;
    kept.put(&component.digest, json::to_text(&manifest).as_bytes());
    Ok(manifest)
}

/// Compiles a component and asks it.
pub async fn describe(component: &Arc<Component>, name: &str) -> Result<Manifest, String> {
    let sandbox = Sandbox::new(Arc::clone(component), Target::none(name).into(), Limits::default());
    let manifest = async { sandbox.slot().await?.describe().await }.await.map_err(|fault| fault.to_string())?;
    check(&manifest).map(|()| manifest)
}

/// Removes the tools that are meant for `pawl doctor`, and returns their names.
pub fn take_doctor_tools(manifest: &mut Manifest) -> Vec<String> {
    // Searching the text first avoids parsing most schemas.
    let is_for_doctor = |Tool { input_schema, .. }: &mut Tool| {
        input_schema.contains(FOR_DOCTOR) && json::parse(input_schema).is_ok_and(|schema| schema[FOR_DOCTOR] == true)
    };
    manifest.tools.extract_if(.., is_for_doctor).map(|tool| tool.name).collect()
}

fn check(manifest: &Manifest) -> Result<(), String> {
    if !(1..=MAX_TOOLS).contains(&manifest.tools.len()) {
        return Err(format!("it has {} tools, and a plugin has 1 to {MAX_TOOLS}", manifest.tools.len()));
    }
    let mut names = BTreeSet::new();
    let mut flaws = Vec::new();
    for tool in &manifest.tools {
        let checked = if names.insert(&tool.name) { check_tool(tool) } else { Err("its name is used twice".into()) };
        flaws.extend(checked.err().map(|flaw| format!("tool `{}`: {flaw}", tool.name)));
    }
    flaws.extend(manifest.settings_schema.as_ref().and_then(|schema| check_settings(schema).err()));
    if flaws.is_empty() { Ok(()) } else { Err(flaws.join("; ")) }
}

fn check_settings(schema: &str) -> Result<(), String> {
    let is_unsound = |schema: &Value| schema.get(FROM_HEADER).is_some_and(|header| !header.is_string());
    match compile("settings", schema)?.properties().find(|(_, schema)| is_unsound(schema)) {
        Some((name, _)) => Err(format!("`{FROM_HEADER}` on the setting `{name}` takes the name of a header")),
        None => Ok(()),
    }
}

fn check_tool(tool: &Tool) -> Result<(), String> {
    if tool.name.is_empty() || !tool.name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')) {
        return Err("a name takes only lowercase letters, digits and `_`".into());
    }
    if !(1..=MAX_DESCRIPTION).contains(&tool.description.trim().len()) {
        return Err(format!("a description takes 1 to {MAX_DESCRIPTION} bytes"));
    }
    tool.output_schema.as_ref().map(|schema| compile("output", schema)).transpose()?;
    let input = compile("input", &tool.input_schema)?;
    let unlisted =
        ["$ref", "allOf", "anyOf", "oneOf", "patternProperties"].iter().any(|key| input.json().contains_key(*key));
    if input.json().get("type").is_none_or(|kind| kind != "object") || unlisted {
        return Err("strict clients need an input schema of `type: object` that lists its `properties` itself".into());
    }
    let is_for_doctor = input.json().get(FOR_DOCTOR).is_some_and(|flag| flag == true);
    if is_for_doctor && (tool.write.is_some() || input.properties().next().is_some()) {
        return Err(format!("only a read tool with no arguments can be `{FOR_DOCTOR}`"));
    }
    for (name, schema) in input.properties() {
        let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
        if name == TOKEN || !plain || !(1..=64).contains(&name.len()) || !schema.is_object() {
            return Err(format!("the argument `{name}` is reserved, or strict clients reject its name or schema"));
        }
    }
    // A secret anywhere else would be shown to the plugin and stored.
    let protected = input.properties().filter(|(_, schema)| tool.write.is_some() && is_secret(schema)).count();
    if input.json().values().map(secrets_in).sum::<usize>() > protected {
        return Err("only a top-level argument of a write tool can be `writeOnly`".into());
    }
    Ok(())
}

fn compile(which: &str, text: &str) -> Result<Schema, String> {
    let parsed = if text.len() > MAX_SCHEMA { Err("larger than 64 KiB".into()) } else { Schema::parse(text) };
    let compiled = parsed.map(Schema::new).and_then(|schema| schema.validator().map(drop).map(|()| schema));
    compiled.map_err(|why| format!("its {which} schema is {why}"))
}

fn secrets_in(schema: &Value) -> usize {
    match schema {
        Value::Object(fields) => usize::from(is_secret(schema)) + fields.values().map(secrets_in).sum::<usize>(),
        Value::Array(items) => items.iter().map(secrets_in).sum(),
        _ => 0,
    }
}

//! An instance's settings: checked against the plugin's schema, and filled in from its defaults and the headers.

use serde_json::{Map, Value};

use super::Schema;
use crate::config::InstanceConfig;
use crate::sandbox::contract::Manifest;

/// On a settings property, names the configured header that supplies its value.
pub const FROM_HEADER: &str = "x-pawl-header";

/// The settings, with sorted keys at every depth.
pub fn of(table: &InstanceConfig, manifest: &Manifest) -> Result<Map<String, Value>, String> {
    let mut settings = table.settings.as_ref().map(|settings| settings.get_ref().clone()).unwrap_or_default();
    let mut schema = manifest.settings_schema.as_deref().map_or_else(|| Ok(Map::new()), Schema::parse)?;
    schema.insert("additionalProperties".into(), false.into());
    schema.entry("properties").or_insert(Map::new().into());
    let schema = Schema::new(schema);
    for (name, header) in schema.properties().filter_map(|(name, schema)| Some((name, schema[FROM_HEADER].as_str()?))) {
        // The plugin relies on this setting being equal to the header that is sent, so it cannot be set directly.
        if settings.contains_key(name) {
            return Err(format!("`{name}` comes from a header, so set `{header}` in `headers` in its place"));
        }
        settings.extend(table.header(header).map(|(_, value)| (name.clone(), value.into())));
    }
    if !settings.is_empty() || schema.json().contains_key("required") {
        schema.check(&Value::Object(settings.clone()))?;
    }
    for (name, default) in schema.properties().filter_map(|(name, schema)| Some((name, schema.get("default")?))) {
        settings.entry(name).or_insert_with(|| default.clone());
    }
    settings.sort_keys();
    settings.values_mut().for_each(Value::sort_all_objects);
    Ok(settings)
}

//! One filter rule, parsed from any of the API's three formats: a search row, a legacy row or an edit form.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use pawl_sdk::prelude::*;

use crate::api;

pub const GET: &str = "/api/firewall/filter/get_rule";

/// Fields that narrow a rule by something that Pawl cannot know of its own packets.
const CONDITIONS: [&str; 7] = ["sched", "tagged", "tcpflags1", "tcpflags2", "tos", "prio", "os"];
/// Fields with which a `pass` sends packets elsewhere.
const DIVERSIONS: [&str; 2] = ["gateway", "divert-to"];
/// Prefixes of fields that exist only for display. They may hold counts, so the digest leaves them out.
const DISPLAY_FIELDS: [&str; 4] = ["%", "alias_meta_", "is_alias_", "category_colors"];

/// A comma-separated list of interfaces, addresses or aliases, which may be inverted.
pub struct Selector {
    pub list: String,
    pub negated: bool,
}

#[derive(Deserialize)]
#[serde(try_from = "Fields")]
pub struct Rule {
    pub uuid: String,
    pub enabled: bool,
    /// Made by the system or in the older editor, where the API cannot change it.
    pub legacy: bool,
    pub automatic: bool,
    pub action: String,
    pub quick: bool,
    pub direction: String,
    pub family: String,
    pub protocol: String,
    pub interface: Selector,
    pub source: Selector,
    pub source_port: String,
    pub destination: Selector,
    pub destination_port: String,
    pub description: String,
    /// Which of the [`CONDITIONS`] it has.
    pub conditions: Vec<&'static str>,
    pub diverts: bool,
    /// Its place in the order of evaluation.
    pub position: Option<(u64, u64)>,
    /// Covers every saved field but `enabled`.
    pub digest: String,
}

#[derive(Deserialize)]
struct Fields(BTreeMap<String, Value>);

impl Fields {
    fn text(&self, key: &str) -> Option<String> {
        self.0.get(key).map(saved_text)
    }

    fn required(&self, key: &str) -> Result<String, String> {
        self.text(key).ok_or_else(|| format!("a rule has no `{key}`"))
    }

    fn flag(&self, key: &str) -> Result<Option<bool>, String> {
        let value = self.0.get(key).filter(|value| !value.is_null());
        value.map(|value| api::parse_bool(value).ok_or_else(|| format!("a rule's `{key}` is not 0 or 1"))).transpose()
    }

    fn has(&self, key: &str) -> bool {
        self.text(key).is_some_and(|text| !text.is_empty())
    }

    /// Leaves out numeric fields: those are counters that a search adds, and no saved field is a number.
    fn digest(&self) -> String {
        let is_saved = |key: &str, value: &Value| {
            key != "enabled" && !value.is_number() && !DISPLAY_FIELDS.iter().any(|prefix| key.starts_with(prefix))
        };
        let saved = self.0.iter().filter(|(key, value)| is_saved(key, value));
        api::digest(&saved.map(|(key, value)| (key.as_str(), saved_text(value))).collect())
    }
}

/// A field as it is saved. A form gives a choice as all of its options, with some selected.
fn saved_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => api::unescape(text),
        Value::Array(items) => {
            let chosen = items.iter().filter(|item| api::parse_bool(&item["selected"]) != Some(false));
            chosen.map(|item| saved_text(item.get("value").unwrap_or(item))).collect::<Vec<_>>().join(",")
        }
        Value::Object(options) if options.values().all(|option| api::parse_bool(&option["selected"]).is_some()) => {
            let chosen = options.iter().filter(|(_, option)| api::parse_bool(&option["selected"]) == Some(true));
            chosen.map(|(key, _)| key.as_str()).collect::<Vec<_>>().join(",")
        }
        other => other.to_string(),
    }
}

impl TryFrom<Fields> for Rule {
    type Error = String;

    fn try_from(fields: Fields) -> Result<Self, String> {
        let text = |key| fields.text(key).unwrap_or_default();
        let is = |key| fields.flag(key).map(Option::unwrap_or_default);
        let order = text("sort_order");
        Ok(Self {
            uuid: text("uuid"),
            enabled: fields.flag("enabled")?.ok_or("a rule has no `enabled`")?,
            legacy: is("legacy")?,
            automatic: is("is_automatic")?,
            action: fields.required("action")?.to_lowercase(),
            quick: fields.flag("quick")?.unwrap_or(!is("floating")?),
            direction: text("direction").to_lowercase(),
            family: text("ipprotocol").to_lowercase(),
            protocol: text("protocol").to_lowercase(),
            interface: Selector { list: text("interface"), negated: is("interfacenot")? },
            source: Selector { list: fields.required("source_net")?, negated: is("source_not")? },
            source_port: text("source_port"),
            destination: Selector { list: fields.required("destination_net")?, negated: is("destination_not")? },
            destination_port: text("destination_port"),
            description: text("description"),
            conditions: CONDITIONS.into_iter().filter(|key| fields.has(key)).collect(),
            diverts: DIVERSIONS.iter().any(|key| fields.has(key)),
            position: order.split_once('.').and_then(|(group, place)| group.parse().ok().zip(place.parse().ok())),
            digest: fields.digest(),
        })
    }
}

impl Rule {
    /// The rule of this UUID, unless there is none or it is a legacy one.
    pub fn get(uuid: &str) -> Result<Option<Self>> {
        let mut reply: Value = http::get(format!("{GET}/{uuid}")).send()?.json()?;
        if reply == json!([]) {
            return Ok(None);
        }
        let form = reply.get_mut("rule").map(Value::take).unwrap_or_default();
        Ok(Some(Self { uuid: uuid.into(), ..Self::deserialize(form).map_err(api::malformed_reply)? }))
    }

    pub fn may_pass(&self) -> bool {
        !matches!(self.action.as_str(), "block" | "reject")
    }

    pub fn may_block(&self) -> bool {
        self.action != "pass" || self.diverts
    }
}

/// The words of a list field. An empty list matches anything.
pub fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split([',', ' ']).filter(|word| !word.is_empty())
}

fn or_any(text: &str) -> &str {
    if text.is_empty() { "any" } else { text }
}

impl Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.negated { "!" } else { "" }, or_any(&self.list))
    }
}

/// One line, in the manner of pf.conf.
impl Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { action, direction, interface, source, destination, description, .. } = self;
        let port = |port: &str| if port.is_empty() { String::new() } else { format!(" port {port}") };
        write!(f, "{action} {direction} on {interface} proto {}", or_any(&self.protocol))?;
        write!(f, " from {source}{} to {destination}{}", port(&self.source_port), port(&self.destination_port))?;
        if description.is_empty() { Ok(()) } else { write!(f, " ({description:.100})") }
    }
}

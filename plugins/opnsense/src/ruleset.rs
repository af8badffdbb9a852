//! All the rules: those that are saved, and those that pf has loaded.

use std::collections::{BTreeMap, BTreeSet};

use pawl_sdk::prelude::*;

use crate::api::{self, Search};
use crate::rule::Rule;
use crate::system::Information;

pub const SEARCH: &str = "/api/firewall/filter/search_rule";
pub const INTERFACES: &str = "/api/firewall/filter/get_interface_list";
pub const LOADED: &str = "/api/diagnostics/firewall/list_rule_ids";

/// Before this series, a search that names no interface may find only floating rules.
const SEARCHES_EVERYWHERE: (u32, u32) = (26, 7);

#[derive(Deserialize)]
struct Items<T> {
    items: Vec<T>,
}

/// An interface, or a group of them.
#[derive(Deserialize)]
pub struct Interface {
    #[serde(rename = "value")]
    pub name: String,
    /// What a legacy rule calls it.
    #[serde(deserialize_with = "api::text")]
    pub label: String,
}

pub fn interfaces() -> Result<Vec<Interface>> {
    #[derive(Deserialize)]
    struct Kinds {
        interfaces: Items<Interface>,
        groups: Items<Interface>,
    }
    let Kinds { interfaces, groups } = http::get(INTERFACES).send()?.json()?;
    Ok(interfaces.items.into_iter().chain(groups.items).collect())
}

fn search(phrase: &str) -> Search {
    Search::new(SEARCH, phrase).with("show_all", "1")
}

fn searches_everywhere() -> Result<bool> {
    Ok(Information::read()?.series()? >= SEARCHES_EVERYWHERE)
}

/// Every saved rule, in the order of evaluation.
pub fn saved() -> Result<Vec<Rule>> {
    if searches_everywhere()? { search("").all() } else { search_each_interface("") }
}

/// Searches each interface in turn. Floating rules appear under several, so duplicates are dropped.
fn search_each_interface(phrase: &str) -> Result<Vec<Rule>> {
    let each = interfaces()?.into_iter().map(|interface| search(phrase).with("interface", &interface.name));
    let mut rules = BTreeMap::new();
    for search in [search(phrase)].into_iter().chain(each) {
        rules.extend(search.all::<Rule>()?.into_iter().map(|rule| ((rule.position, rule.uuid.clone()), rule)));
    }
    Ok(rules.into_values().collect())
}

/// The descriptions of the rules that pf is running, by UUID. The API gives nothing else about them.
pub fn loaded() -> Result<BTreeMap<String, String>> {
    #[derive(Deserialize)]
    struct Label {
        id: String,
        descr: Option<String>,
    }
    let Items::<Label> { items } = http::get(LOADED).send()?.json()?;
    if items.is_empty() {
        return Err(api::malformed_reply(
            "it lists no loaded rule, not even its own; check that the packet filter is on",
        ));
    }
    let described = items.into_iter().map(|label| (label.id, api::unescape(&label.descr.unwrap_or_default())));
    Ok(described.filter(|(id, _)| is_uuid(id)).collect())
}

/// The system's own rules are labelled with a hash, and come and go with its interfaces.
fn is_uuid(label: &str) -> bool {
    label.contains('-')
}

/// The rules that loading would bring in and take out, each described, by UUID.
pub struct Pending {
    pub load: BTreeMap<String, String>,
    pub unload: BTreeMap<String, String>,
}

impl Pending {
    pub fn read(saved: &[Rule]) -> Result<Self> {
        let (mut load, mut unload) = (BTreeMap::new(), loaded()?);
        for rule in saved.iter().filter(|rule| is_uuid(&rule.uuid)) {
            let is_loaded = unload.remove(&rule.uuid).is_some();
            // A scheduled rule is loaded and unloaded by the clock.
            if rule.enabled != is_loaded && !(rule.enabled && rule.conditions.contains(&"sched")) {
                (if rule.enabled { &mut load } else { &mut unload }).insert(rule.uuid.clone(), rule.to_string());
            }
        }
        Ok(Self { load, unload })
    }

    pub fn uuids(self) -> BTreeSet<String> {
        self.load.into_keys().chain(self.unload.into_keys()).collect()
    }
}

/// Lists the saved filter rules, in the order of evaluation. They may not have been applied yet.
#[derive(Deserialize, JsonSchema)]
pub struct List {
    /// Only rules that apply on this interface, such as `lan` or `opt1`.
    #[schemars(pattern(r"^[A-Za-z0-9_]{1,32}$"))]
    interface: Option<String>,
    /// Only rules that hold these words.
    #[serde(default)]
    search: String,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
pub struct Listed {
    uuid: String,
    enabled: bool,
    /// Whether it is a system or older rule, which cannot be toggled.
    legacy: bool,
    rule: String,
}

impl ReadTool for List {
    const NAME: &str = "rules";
    type Output = Page<Listed>;

    fn query(self) -> Result<Page<Listed>> {
        let Page::<Rule> { items, next } = match &self.interface {
            Some(interface) => search(&self.search).with("interface", interface).page(&self.paging)?,
            None if searches_everywhere()? => search(&self.search).page(&self.paging)?,
            None => self.paging.cut(search_each_interface(&self.search)?)?,
        };
        let listed = |it: Rule| Listed { rule: it.to_string(), uuid: it.uuid, enabled: it.enabled, legacy: it.legacy };
        Ok(Page { items: items.into_iter().map(listed).collect(), next })
    }
}

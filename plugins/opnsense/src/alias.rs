//! Aliases: what is saved for each, and the table that pf holds for it.

use pawl_sdk::prelude::*;

use crate::api::{self, Search};

pub const SEARCH: &str = "/api/firewall/alias/search_item";
pub const TABLE: &str = "/api/firewall/alias_util/list";

/// How many of an alias's entries a list shows.
const SAMPLE: usize = 10;

/// An alias's name. Case matters.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Name(#[schemars(pattern(r"^[A-Za-z0-9_]{1,32}$"))] pub String);

#[derive(Serialize, Deserialize)]
pub struct Alias {
    pub uuid: String,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(deserialize_with = "api::flag")]
    pub enabled: bool,
    #[serde(deserialize_with = "api::text")]
    content: String,
    #[serde(default, deserialize_with = "api::text")]
    description: String,
}

impl Alias {
    pub fn find(name: &str) -> Result<Option<Self>> {
        Ok(Search::new(SEARCH, name).all::<Self>()?.into_iter().find(|alias| alias.name == name))
    }

    /// Fails if there is no such alias, which the API's table listing would show as an empty one.
    pub fn named(Name(name): &Name) -> Result<Self> {
        Self::find(name)?.ok_or_else(|| Error::invalid(format!("there is no alias `{name}`; `aliases` lists them")))
    }

    pub fn all() -> Result<Vec<Self>> {
        Search::new(SEARCH, "").all()
    }

    pub fn entries(&self) -> impl Iterator<Item = &str> {
        self.content.split(['\n', ',']).map(str::trim).filter(|entry| !entry.is_empty())
    }

    /// Whether its saved entries are addresses, names of hosts and other aliases.
    pub fn lists_addresses(&self) -> bool {
        matches!(self.kind.as_str(), "host" | "network" | "networkgroup")
    }

    /// Whether it has no saved entries, only a live table that the system or another program fills.
    pub fn is_table_only(&self) -> bool {
        matches!(self.kind.as_str(), "external" | "internal")
    }
}

#[derive(Deserialize)]
struct Row {
    ip: String,
}

/// The entries of a live table that contain `phrase`.
pub fn table(name: &str, phrase: &str) -> Result<Vec<String>> {
    Ok(search_table(name, phrase).all::<Row>()?.into_iter().map(|row| row.ip).collect())
}

fn search_table(name: &str, phrase: &str) -> Search {
    Search::new(format!("{TABLE}/{name}"), phrase)
}

/// Lists the saved aliases, each with its first entries.
#[derive(Deserialize, JsonSchema)]
pub struct List {
    /// Only aliases that hold these words.
    #[serde(default)]
    search: String,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
pub struct Listed {
    name: String,
    #[serde(rename = "type")]
    kind: String,
    enabled: bool,
    description: String,
    /// How many entries are saved.
    count: usize,
    first_entries: Vec<String>,
}

impl ReadTool for List {
    const NAME: &str = "aliases";
    type Output = Page<Listed>;

    fn query(self) -> Result<Page<Listed>> {
        let Page::<Alias> { items, next } = Search::new(SEARCH, &self.search).page(&self.paging)?;
        let listed = |alias: Alias| Listed {
            count: alias.entries().count(),
            // The address of a list to download may hold a token.
            first_entries: alias.entries().filter(|it| !it.contains("://")).take(SAMPLE).map(Into::into).collect(),
            name: alias.name,
            kind: alias.kind,
            enabled: alias.enabled,
            description: alias.description,
        };
        Ok(Page { items: items.into_iter().map(listed).collect(), next })
    }
}

/// Lists the addresses that an alias stands for now, or the ports of a port alias.
#[derive(Deserialize, JsonSchema)]
pub struct Entries {
    alias: Name,
    /// Only entries that hold this text.
    #[serde(default)]
    search: String,
    #[serde(flatten)]
    paging: Paging,
}

impl ReadTool for Entries {
    const NAME: &str = "alias_entries";
    type Output = Page<String>;

    fn query(self) -> Result<Page<String>> {
        let alias = Alias::named(&self.alias)?;
        if alias.kind == "port" {
            return self.paging.cut(alias.entries().filter(|port| port.contains(&self.search)).map(Into::into));
        }
        let Page::<Row> { items, next } = search_table(&alias.name, &self.search).page(&self.paging)?;
        Ok(Page { items: items.into_iter().map(|row| row.ip).collect(), next })
    }
}

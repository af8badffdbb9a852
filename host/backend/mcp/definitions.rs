//! What a server offers, as an admin accepts and pins it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Launch;
use super::connection::Connection;
use crate::error::Fault;
use crate::{crypto, json};

/// Each list holds the server's own objects, with sorted keys.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Definitions {
    /// What the server calls itself.
    pub name: String,
    pub tools: Vec<Value>,
    pub prompts: Vec<Value>,
    /// Absent if the server has no resources. These are not held to their pins, and are listed until it has started.
    pub resources: Option<Resources>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Resources {
    pub listed: Vec<Value>,
    pub templates: Vec<Value>,
}

/// The same for equal definitions, however they are laid out.
pub fn digest_of(definition: &impl Serialize) -> String {
    let mut definition = json::to_value(definition);
    definition.sort_all_objects();
    crypto::digest(json::to_text(&definition))
}

impl Definitions {
    /// Starts a server, lists what it offers, and stops it.
    pub async fn fetch(launch: &Launch) -> Result<Self, Fault> {
        let (connection, time_limit) = (Connection::open(launch).await?, launch.start_timeout);
        let fetched = async {
            let mut definitions = Self {
                name: connection.info["name"].as_str().unwrap_or_default().into(),
                tools: parsed_list(&connection, "tools", "tools/list", time_limit).await?,
                prompts: parsed_list(&connection, "prompts", "prompts/list", time_limit).await?,
                resources: Resources::fetch(&connection, time_limit).await?,
            };
            for list in [&mut definitions.tools, &mut definitions.prompts] {
                list.sort_by(|a, b| a["name"].as_str().cmp(&b["name"].as_str()));
            }
            Ok(definitions)
        };
        let fetched = fetched.await;
        connection.close().await;
        fetched
    }
}

impl Resources {
    pub(super) async fn fetch(connection: &Connection, time_limit: Duration) -> Result<Option<Self>, Fault> {
        if connection.capabilities["resources"].is_null() {
            return Ok(None);
        }
        let listed = parsed_list(connection, "resources", "resources/list", time_limit).await?;
        // Many servers that have resources do not know this method.
        let templates = parsed_list(connection, "resources", "resources/templates/list", time_limit).await;
        Ok(Some(Self { listed, templates: templates.unwrap_or_default() }))
    }
}

async fn parsed_list(
    connection: &Connection,
    capability: &str,
    method: &str,
    time_limit: Duration,
) -> Result<Vec<Value>, Fault> {
    connection.list(capability, method, time_limit).await?.iter().map(|item| connection.parse(item)).collect()
}

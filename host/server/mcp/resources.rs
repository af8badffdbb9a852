//! The guarded servers' resources and prompts: listing them, and finding which server has one.
//!
//! A URI stays as its server wrote it, since results link to it. Where two servers have the same one, `NAME+` goes
//! in front of it.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::backend::mcp::{Item, Relayed, Resources};
use crate::catalog::{LoadedConfig, Server, tool_name};
use crate::json::to_text;
use crate::policy::Principal;

/// A call to the gate: the name of its tool, and its arguments.
pub type Route = (String, String);

fn allowed<'a>(
    loaded: &'a LoadedConfig,
    caller: &'a Principal,
    what: Relayed,
) -> impl Iterator<Item = &'a Arc<Server>> {
    loaded.catalog.servers.values().filter(move |server| {
        let name = server.relay_name(&what);
        loaded.catalog.tools.contains_key(&name) && loaded.config.policy.admit(&name, caller).is_ok()
    })
}

pub fn list_prompts<'a>(loaded: &'a LoadedConfig, caller: &'a Principal) -> Vec<&'a str> {
    let of_server = |server: &'a Arc<Server>| {
        let offered =
            server.offer.prompts.iter().filter(|(name, _)| !server.target.is_withheld(&Item::Prompt((*name).clone())));
        offered.map(|(_, prompt)| prompt.listing.get())
    };
    allowed(loaded, caller, Relayed::Prompt).flat_map(of_server).collect()
}

/// `arguments` is the request's own JSON.
pub fn route_prompt(loaded: &LoadedConfig, name: &str, arguments: &str) -> Option<Route> {
    loaded.catalog.servers.values().find_map(|server| {
        let own = server.offer.prompts.keys().find(|own| tool_name(&server.name, own) == name)?;
        Some((server.relay_name(&Relayed::Prompt), format!(r#"{{"name":{},"arguments":{arguments}}}"#, to_text(own))))
    })
}

/// The resources, or else their templates. A server that has not started is listed from its pins.
pub async fn list(loaded: &LoadedConfig, caller: &Principal, templates: bool) -> Vec<String> {
    let servers: Vec<_> = allowed(loaded, caller, Relayed::Resource).collect();
    let current = join_all(servers.iter().map(|server| server.target.resources())).await;
    let (key, mut items) = (if templates { "uriTemplate" } else { "uri" }, Vec::new());
    for (server, current) in servers.into_iter().zip(current) {
        let resources = current.or_else(|| server.offer.resources.clone()).unwrap_or_default();
        for mut item in if templates { resources.templates } else { resources.listed } {
            let Some(uri) = item[key].as_str() else { continue };
            if owners(loaded, uri).iter().map(|owner| &owner.name).ne([&server.name]) {
                item[key] = format!("{}+{uri}", server.name).into();
            }
            items.push(to_text(&item));
        }
    }
    items
}

/// The error says why no one server has this URI.
pub fn route(loaded: &LoadedConfig, uri: &str) -> Result<Route, String> {
    let named = uri.split_once('+').and_then(|(name, uri)| Some((loaded.catalog.servers.get(name)?, uri)));
    // A scheme such as `git+ssh` can begin with a server's name.
    let named = named.filter(|_| scored(loaded, uri).iter().all(|(score, _)| *score == 0));
    let (server, uri) = match (named, &owners(loaded, uri)[..]) {
        (Some(named), _) => named,
        (None, [only]) => (*only, uri),
        (None, []) => return Err("no server has that resource".into()),
        (None, several) => {
            let names: Vec<_> = several.iter().map(|server| format!("`{}+`", server.name)).collect();
            return Err(format!("several servers may have that resource; put {} before its URI", names.join(" or ")));
        }
    };
    Ok((server.relay_name(&Relayed::Resource), json!({ "uri": uri }).to_string()))
}

/// The servers whose pinned resources come closest to a URI.
fn owners<'a>(loaded: &'a LoadedConfig, uri: &str) -> Vec<&'a Arc<Server>> {
    let scored = scored(loaded, uri);
    let best = scored.iter().map(|(score, _)| *score).max();
    scored.into_iter().filter(|(score, _)| Some(*score) == best).map(|(_, server)| server).collect()
}

/// Each server that has resources, with how close they come to a URI. At 0, not even the scheme matches.
fn scored<'a>(loaded: &'a LoadedConfig, uri: &str) -> Vec<(usize, &'a Arc<Server>)> {
    let closeness = |Resources { listed, templates }: &Resources| {
        let uris = listed.iter().map(|it| &it["uri"]).chain(templates.iter().map(|it| &it["uriTemplate"]));
        let of_one = |known: &str| match known.split_once('{') {
            None if known == uri => 3,
            Some((start, _)) if uri.starts_with(start) => 2,
            _ => usize::from(known.split(':').next() == uri.split(':').next()),
        };
        uris.filter_map(Value::as_str).map(of_one).max().unwrap_or(0)
    };
    loaded.catalog.servers.values().filter_map(|it| Some((closeness(it.offer.resources.as_ref()?), it))).collect()
}

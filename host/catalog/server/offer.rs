//! What a server's pins and recipes come to for callers. It is cached, so that a start parses no schema.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use super::input::Input;
use super::recipe_checks::Tools;
use super::recipes::{Recipe, RecipesFile};
use crate::backend::mcp::{Accepted, Definitions, Resources, digest_of};
use crate::catalog::{Schema, WRITE_NOTICE, nearest, tool_name};
use crate::config::Use;
use crate::error::{Error, Result};
use crate::plan::{Evidence, Risk};

const MAX_DEFINITION: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
pub struct Offer {
    /// By the server's own names.
    pub tools: BTreeMap<String, OfferedTool>,
    pub prompts: BTreeMap<String, OfferedPrompt>,
    pub resources: Option<Resources>,
}

#[derive(Serialize, Deserialize)]
pub struct OfferedTool {
    /// Its definition in `tools/list`. A write's lacks the output schema, which is that of every answer.
    pub listing: Box<RawValue>,
    pub accepted: Accepted,
    pub write: Option<OfferedWrite>,
}

#[derive(Serialize, Deserialize)]
pub struct OfferedWrite {
    pub risk: Risk,
    pub reversible: bool,
    /// What its recipe gives a preview to rest on.
    pub evidence: Evidence,
    /// Why its bundled recipe was left out.
    pub unfit: Option<String>,
    /// Each resource that its recipe names starts with one of these.
    pub resource_starts: Vec<String>,
    /// The bundled guard's settings.
    pub settings: Box<RawValue>,
}

#[derive(Serialize, Deserialize)]
pub struct OfferedPrompt {
    pub listing: Box<RawValue>,
    pub digest: String,
}

fn raw(value: &Value) -> Box<RawValue> {
    to_raw_value(value).expect("a JSON value can be written")
}

/// A list's definitions by name. Two that callers could not tell apart are an error.
pub fn by_name<'a>(server: &str, kind: &str, definitions: &'a [Value]) -> Result<BTreeMap<&'a str, &'a Value>> {
    let (mut offered, mut named) = (BTreeMap::new(), BTreeMap::new());
    for definition in definitions {
        let nameless = || Error::new(format!("one of its {kind}s has no name")).help("correct the server");
        let name = definition["name"].as_str().filter(|name| !name.is_empty()).ok_or_else(nameless)?;
        if let Some(other) = offered.insert(tool_name(server, name), name) {
            return Err(Error::new(format!(
                "its {kind}s `{other}` and `{name}` would both be called `{}`",
                tool_name(server, name)
            ))
            .help("rename one in the server"));
        }
        named.insert(name, definition);
    }
    Ok(named)
}

impl Offer {
    /// `guard_schema` is that of the bundled guard's settings.
    pub fn new(
        server: &str,
        pins: Definitions,
        uses: &BTreeMap<String, Use>,
        recipes: &RecipesFile,
        guard_schema: &Schema,
    ) -> Result<Self> {
        let definitions = by_name(server, "tool", &pins.tools)?;
        if let Some(unknown) = uses.keys().find(|name| !definitions.contains_key(name.as_str())) {
            let names: Vec<_> = definitions.keys().map(ToString::to_string).collect();
            return Err(Error::new(format!("`tools` names `{unknown}`, which is not pinned"))
                .help(nearest(unknown, names.iter())));
        }
        let unusable = |name: &str, why: String| {
            Error::new(format!("its tool `{name}` {why}"))
                .help(format!("correct the server, or leave the tool out with `--without {name}`"))
        };
        let mut inputs = Vec::new();
        for (&name, &definition) in &definitions {
            let accepted = uses.get(name).copied().unwrap_or(Use::Off);
            let input = if accepted == Use::Off { Ok(Input::unusable()) } else { check(definition) };
            inputs.push((name, accepted, input.map_err(|why| unusable(name, why))?));
        }
        let tools: Tools = inputs.iter().map(|(name, accepted, input)| (*name, (*accepted, input))).collect();
        let recipes = recipes.check(&tools, guard_schema)?;
        let offered =
            tools.iter().filter(|(_, (accepted, _))| *accepted != Use::Off).map(|(&name, (accepted, input))| {
                let tool = OfferedTool::new(
                    tool_name(server, name),
                    definitions[name],
                    input,
                    accepted.risk().zip(recipes.get(name)),
                );
                Ok((name.to_owned(), tool.map_err(|why| unusable(name, why))?))
            });
        let prompts = by_name(server, "prompt", &pins.prompts)?.into_iter().map(|(name, definition)| {
            let mut listing = definition.clone();
            listing["name"] = tool_name(server, name).into();
            (name.to_owned(), OfferedPrompt { listing: raw(&listing), digest: digest_of(definition) })
        });
        Ok(Self { tools: offered.collect::<Result<_>>()?, prompts: prompts.collect(), resources: pins.resources })
    }
}

/// One definition that a client rejects can cost it the whole list, with every other server's tools.
fn check(definition: &Value) -> Result<Input, String> {
    if definition.to_string().len() > MAX_DEFINITION {
        return Err("has a definition that is larger than 256 KiB".into());
    }
    if let Some(output) = definition.get("outputSchema").filter(|it| !it.is_null()) {
        let schema = output.as_object().cloned().ok_or_else(|| "not a JSON object".to_owned());
        let compiled = schema.and_then(|schema| Schema::of_server(schema).validator().map(drop));
        compiled.map_err(|why| format!("has an output schema that is {why}"))?;
    }
    Input::of(definition).map_err(|why| format!("has an input schema that is {why}"))
}

impl OfferedTool {
    fn new(name: String, definition: &Value, input: &Input, write: Option<(Risk, &Recipe)>) -> Result<Self, String> {
        let mut listing = definition.as_object().cloned().unwrap_or_default();
        // Tasks are not relayed. Before 2026-07-28, clients reject an output schema that is not of an object.
        listing.retain(|key, value| match key.as_str() {
            "outputSchema" => write.is_none() && value["type"] == "object",
            key => key != "execution" && !value.is_null(),
        });
        let mut listing = Value::from(listing);
        listing["name"] = name.into();
        listing["inputSchema"]["type"] = "object".into();
        if !listing["annotations"].is_object() {
            listing["annotations"] = json!({});
        }
        // Clients act on the hints, so they say what the admin accepted.
        listing["annotations"]["readOnlyHint"] = write.is_none().into();
        let (digest, headers) = (digest_of(definition), input.headers());
        let Some((risk, recipe)) = write else {
            let accepted = Accepted { digest, writes: false, dry_run: Map::new(), real_run: Map::new(), headers };
            return Ok(Self { listing: raw(&listing), accepted, write: None });
        };
        listing["inputSchema"] = input.for_write(&recipe.dry_run, &recipe.secrets)?.into();
        listing["description"] =
            format!("{} {WRITE_NOTICE}", definition["description"].as_str().unwrap_or_default().trim()).trim().into();
        listing["annotations"]["destructiveHint"] = (risk != Risk::Low).into();
        listing["annotations"]["idempotentHint"] = true.into();
        let evidence = match (recipe.has_before, recipe.dry_run.is_empty()) {
            (true, _) => Evidence::LiveState,
            (false, false) => Evidence::DryRun,
            (false, true) => Evidence::Arguments,
        };
        Ok(Self {
            listing: raw(&listing),
            accepted: Accepted {
                digest,
                writes: true,
                dry_run: recipe.dry_run.clone(),
                real_run: input.real_run(&recipe.dry_run),
                headers,
            },
            write: Some(OfferedWrite {
                risk,
                reversible: recipe.has_inverse,
                evidence,
                unfit: recipe.unfit.clone(),
                resource_starts: recipe.resource_starts(),
                settings: raw(&recipe.settings),
            }),
        })
    }
}

//! Showing an admin what a server offers, and pinning what they accept.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::files::NewFiles;
use crate::backend::mcp::{Definitions, digest_of};
use crate::catalog::{Catalog, Loader, Server, nearest, tool_name};
use crate::cli::shell::Shell;
use crate::config::{Config, Edit, ServerConfig, Use, pins_file};
use crate::error::{Error, Result};
use crate::plan::Evidence;
use crate::text::{count, escape};

/// What servers usually call the flag that makes a dry run.
const DRY_RUN_FLAGS: [&str; 3] = ["dry_run", "dryRun", "dry-run"];

/// Puts definitions and their uses in an edit, and loads the configuration that it would give.
pub async fn stage(
    edit: &mut Edit,
    files: &NewFiles<'_>,
    definitions: &Definitions,
    uses: &BTreeMap<String, Use>,
) -> Result<(Config, Catalog)> {
    let (name, digest) = (files.server, digest_of(definitions));
    files.write(&pins_file(files.home, name, &digest), &format!("{:#}\n", json!(definitions)))?;
    edit.set(name, &["pins"], &digest);
    edit.set_table(name, "tools", &uses.iter().map(|(tool, accepted)| (tool.clone(), accepted.to_string())).collect());
    let (config, loader) = (edit.outcome()?, Loader::new(files.home));
    let before = Catalog::load(&Config::load(files.home)?, &loader, None).await.map(|catalog| catalog.refused);
    let after = Catalog::load(&config, &loader, None).await?;
    // Of two servers whose tools clash, it is the later that is refused, which may not be this one.
    let is_new = |other: &&String| *other == name || before.as_ref().is_ok_and(|refused| !refused.contains_key(*other));
    after
        .refused
        .keys()
        .filter(is_new)
        .try_for_each(|refused| after.require(refused))
        .map_err(|it| it.help("nothing was changed"))?;
    Ok((config, after))
}

/// A mistyped `--without` would leave the tool on.
pub fn check_left_out(without: &[String], uses: &BTreeMap<String, Use>) -> Result<()> {
    match without.iter().find(|tool| !uses.contains_key(*tool)) {
        Some(tool) => Err(Error::new(format!("the server has no tool `{tool}`")).help(nearest(tool, uses.keys()))),
        None => Ok(()),
    }
}

pub async fn ask(shell: &Shell, yes: bool) -> Result<()> {
    if yes || (shell.is_interactive() && shell.agrees("\nAccept, and pin these definitions?").await?) {
        return Ok(());
    }
    Err(Error::new("the server was not accepted, so nothing was changed")
        .help("accept it at a terminal, or with --yes"))
}

pub fn address(table: &ServerConfig) -> String {
    table.instance.url.as_ref().map_or_else(|| table.command.join(" "), |url| url.get_ref().0.to_string())
}

/// `write, high risk, shows live state`.
pub fn describe_use(server: &Server, tool: &str) -> String {
    let Some(offered) = server.offer.tools.get(tool) else { return "off".into() };
    let Some(write) = &offered.write else { return "read".into() };
    let preview = match server.evidence(tool) {
        Some(Evidence::LiveState) => "shows live state",
        Some(Evidence::DryRun) => "shows a dry run",
        Some(Evidence::Arguments) => "NO PREVIEW",
        None => "previewed by its guard",
    };
    format!("write, {} risk, {preview}", write.risk)
}

/// Descriptions are shown whole, since a model will be given them as they are.
pub fn tools(server: &Server, definitions: &Definitions) -> String {
    let entry = |definition: &Value, is_tool: bool| {
        let [name, description] = ["name", "description"].map(|key| definition[key].as_str().unwrap_or_default());
        let kind = if is_tool { describe_use(server, name) } else { "prompt".into() };
        let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
        format!("  {} ({kind})\n      {}", tool_name(&server.name, name), escape(&description))
    };
    let mut tools: Vec<_> = definitions.tools.iter().collect();
    tools.sort_by_key(|tool| {
        tool["name"].as_str().and_then(|name| server.offer.tools.get(name)).map(|it| it.write.is_some())
    });
    let mut lines: Vec<_> = tools.into_iter().map(|tool| entry(tool, true)).collect();
    lines.extend(definitions.prompts.iter().map(|prompt| entry(prompt, false)));
    lines.extend(definitions.resources.iter().map(|it| {
        format!("  {} and {}", count(it.listed.len(), "resource"), count(it.templates.len(), "resource template"))
    }));
    lines.join("\n")
}

/// Recipes for the writes that have none, to be filled in.
pub fn starter_recipes(server: &Server, definitions: &Definitions) -> String {
    let unpreviewed = server.unpreviewed_writes();
    let recipes = definitions.tools.iter().filter_map(|tool| {
        let (name, schema) = (tool["name"].as_str().filter(|name| unpreviewed.contains(name))?, &tool["inputSchema"]);
        let key = |name: &str| toml_edit::Key::new(name).to_string();
        let mut lines = vec![format!("[tools.{}]", key(name))];
        let is_text = |argument: &&str| schema["properties"][argument]["type"] == "string";
        let subject = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).find(is_text);
        let placeholder = |argument: &str| toml_edit::Value::from(format!("{{{argument}}}"));
        lines.extend(subject.map(|argument| format!("resource = {}", placeholder(argument))));
        let arguments =
            subject.map(|argument| format!("{} = {} ", key(argument), placeholder(argument))).unwrap_or_default();
        lines.push(format!(
            r#"# before = {{ tool = "A_READ_TOOL", arguments = {{ {arguments}}}, absent = "not found" }}"#
        ));
        let flag = DRY_RUN_FLAGS.iter().find(|flag| schema["properties"][flag]["type"] == "boolean");
        lines.extend(flag.map(|flag| format!("dry_run = {{ {flag} = true }}")));
        Some(lines.iter().map(|line| escape(line) + "\n").collect::<String>())
    });
    recipes.collect::<Vec<_>>().join("\n")
}

pub fn json(name: &str, table: &ServerConfig, catalog: &Catalog) -> Value {
    let server = catalog.servers.get(name);
    let tools = server.iter().flat_map(|server| &server.offer.tools).map(|(tool, offered)| {
        let (risk, evidence) =
            (offered.write.as_ref().map(|it| it.risk), server.and_then(|server| server.evidence(tool)));
        json!({ "name": tool_name(name, tool), "writes": offered.write.is_some(), "risk": risk, "evidence": evidence })
    });
    json!({
        "name": name,
        "command": table.command,
        "url": table.instance.address().0,
        "recipes": table.recipes,
        "guard": table.instance.source,
        "pins": table.pins.0,
        "tools": tools.collect::<Vec<_>>(),
        "writes_on_arguments_alone": server.map(|server| server.unpreviewed_writes().len()),
        "error": catalog.refused.get(name),
    })
}

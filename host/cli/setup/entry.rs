//! Reading a client's entry for a server into what a `[servers.NAME]` table needs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::client::{Client, Installation};
use super::document::members;
use super::secrets::{hide_arguments, may_hold_secret};
use super::variables::Variables;
use crate::backend::mcp::names_a_secret;
use crate::error::{Error, Result};

/// The keys that are carried over, here or as restrictions, or that mean nothing once Pawl is the one that asks. Any
/// other may restrict the server, so it keeps the server in place.
const KNOWN_KEYS: &str = "type command args env env_vars cwd url httpUrl headers http_headers env_http_headers \
    bearer_token_env_var timeout tool_timeout_sec startup_timeout_sec startup_timeout_ms enabled disabled includeTools \
    excludeTools enabled_tools disabled_tools disabledTools tools default_tools_approval_mode trust autoApprove \
    alwaysAllow required description gallery version";
const LOGIN_KEYS: [&str; 5] = ["oauth", "auth", "authProviderType", "oauth_resource", "scopes"];
/// Where clients keep their logins when they do not use the system's keychain.
const LOGIN_FILES: [&str; 2] = [".credentials.json", "mcp-oauth-tokens.json"];

pub struct Portable {
    pub address: Address,
    pub call_timeout: Option<Duration>,
    pub start_timeout: Option<Duration>,
    /// The variables whose present values it holds.
    pub copied: Vec<String>,
}

pub enum Address {
    Command { command: Vec<String>, cwd: Option<PathBuf>, env: BTreeMap<String, String> },
    Url { url: String, token: Option<String>, headers: BTreeMap<String, String> },
}

impl Portable {
    /// `project` is the one project that the server is for, if there is one. The error says why it must stay.
    pub fn read(installation: &Installation, project: Option<&Path>, entry: &Value) -> Result<Self> {
        if LOGIN_KEYS.iter().any(|key| entry.get(key).is_some()) {
            return Err(has_login());
        } else if let Some((key, _)) = members(Some(entry)).find(|it| !KNOWN_KEYS.split(' ').any(|key| key == it.0)) {
            return Err(Error::new(format!("Pawl has nothing like its `{key}`")));
        }
        let mut variables = Variables::new(installation.client);
        let address = match (entry.get("httpUrl").or(entry.get("url")), entry.get("command")) {
            (Some(url), None) => remote(installation, entry, url, &mut variables)?,
            (None, Some(program)) => local(project, entry, program, &mut variables)?,
            _ => return Err(Error::new("its entry needs either a `command` or a `url`")),
        };
        let time = |key: &str, per_second: f64| Duration::try_from_secs_f64(entry[key].as_f64()? / per_second).ok();
        Ok(Self {
            address,
            call_timeout: time("tool_timeout_sec", 1.).or(time("timeout", 1000.)),
            start_timeout: time("startup_timeout_sec", 1.).or(time("startup_timeout_ms", 1000.)),
            copied: variables.used,
        })
    }
}

fn local(project: Option<&Path>, entry: &Value, program: &Value, variables: &mut Variables) -> Result<Address> {
    let mut words = Vec::new();
    for word in [program].into_iter().chain(list(entry, "args")?) {
        let word = text(word, "args")?;
        let expanded = variables.expand(&word)?;
        let is_from_variable = expanded != word;
        words.push((expanded, is_from_variable));
    }
    let mut env = BTreeMap::new();
    for name in list(entry, "env_vars")? {
        // Codex passes these on only if they are set, so one that is unset here may be set where Codex runs.
        let name = text(name, "env_vars")?;
        env.insert(name.clone(), variables.value_of(&name, None)?);
    }
    env.extend(table(entry, "env", variables)?);
    let cwd = entry.get("cwd").map(|cwd| variables.expand(&text(cwd, "cwd")?)).transpose()?;
    let cwd = cwd.map(PathBuf::from).or(project.map(Into::into));
    let is_relative = |word: &str| word.split(['=', ':']).any(|it| matches!(it.split('/').next(), Some("." | "..")));
    let mut values = words.iter().map(|(word, _)| word).chain(env.values());
    if cwd.as_ref().map_or_else(|| values.any(|it| is_relative(it)), |cwd| cwd.is_relative()) {
        return Err(Error::new("it has a relative path, which means something else in each project")
            .help("write the path in full"));
    }
    let command = hide_arguments(words, &mut env);
    for (name, value) in &env {
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return Err(Error::new(format!("Pawl cannot pass on a variable named `{name}`")));
        } else if value.is_empty() || value.trim() != value {
            return Err(Error::new(format!("its {name} is empty or has space around it, which Pawl cannot pass on")));
        }
    }
    Ok(Address::Command { command, cwd, env })
}

fn remote(installation: &Installation, entry: &Value, url: &Value, variables: &mut Variables) -> Result<Address> {
    let written = text(url, "url")?;
    let url = variables.expand(&written)?;
    let in_quotes = crate::json::to_text(&url);
    let has_url =
        |file: &&str| std::fs::read_to_string(installation.dir.join(file)).is_ok_and(|it| it.contains(&in_quotes));
    if entry["type"].as_str().is_some_and(|kind| !kind.to_lowercase().ends_with("http")) {
        return Err(Error::new(format!("Pawl does not speak its transport, {}", entry["type"])));
    } else if LOGIN_FILES.iter().any(has_url) {
        return Err(has_login());
    } else if may_hold_secret(&url) || variables.used.iter().any(|name| names_a_secret(name)) {
        return Err(Error::new("its URL may hold a secret, which would end up in pawl.toml"));
    }
    let key = if installation.client == Client::Codex { "http_headers" } else { "headers" };
    let mut headers = table(entry, key, variables)?;
    for (header, name) in table(entry, "env_http_headers", variables)? {
        headers.insert(header, variables.value_of(&name, None)?);
    }
    let named = entry["bearer_token_env_var"].as_str();
    let mut token = named.map(|name| variables.value_of(name, None)).transpose()?;
    let mut plain = BTreeMap::new();
    for (name, value) in headers {
        let is_literal = entry[key][&name] == value;
        match value.split_once(' ') {
            Some((scheme, secret))
                if name.eq_ignore_ascii_case("authorization") && scheme.eq_ignore_ascii_case("bearer") =>
            {
                token = Some(secret.into());
            }
            _ if is_literal && !names_a_secret(&name) && !may_hold_secret(&value) => _ = plain.insert(name, value),
            _ => {
                return Err(Error::new(format!(
                    "its header `{name}` may hold a secret, and the only one that Pawl sends is a bearer token"
                )));
            }
        }
    }
    Ok(Address::Url { url, token, headers: plain })
}

fn has_login() -> Error {
    Error::new("it has an OAuth login, which only the client holds")
}

fn misshapen(key: &str) -> Error {
    Error::new(format!("its `{key}` is not of a form that Pawl knows"))
}

fn text(value: &Value, key: &str) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(misshapen(key)),
    }
}

fn list<'a>(entry: &'a Value, key: &str) -> Result<&'a [Value]> {
    entry.get(key).map_or(Ok(&[][..]), |list| list.as_array().map(Vec::as_slice).ok_or_else(|| misshapen(key)))
}

fn table(entry: &Value, key: &str, variables: &mut Variables) -> Result<BTreeMap<String, String>> {
    if entry.get(key).is_some_and(|it| !it.is_object()) {
        return Err(misshapen(key));
    }
    members(entry.get(key)).map(|(name, value)| Ok((name.clone(), variables.expand(&text(value, key)?)?))).collect()
}

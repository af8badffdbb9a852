//! Filling in the references to variables that a client's entry may hold, each client in its own syntax.

use super::client::Client;
use crate::error::{Error, Result};

/// A client sets these anew for each project.
const PER_PROJECT: [&str; 3] = ["PWD", "CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR"];

pub struct Variables {
    client: Client,
    /// The variables whose values have been taken.
    pub used: Vec<String>,
}

impl Variables {
    pub fn new(client: Client) -> Self {
        Self { client, used: Vec::new() }
    }

    pub fn expand(&mut self, mut text: &str) -> Result<String> {
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once('$') {
            expanded += before;
            let braced = rest.strip_prefix('{').and_then(|it| it.split_once('}'));
            let bare =
                rest.split_at(rest.find(|it: char| !it.is_ascii_alphanumeric() && it != '_').unwrap_or(rest.len()));
            let (value, after) = match (self.client, braced) {
                (Client::Codex | Client::ClaudeDesktop, _) => ("$".into(), rest),
                (_, Some((reference, after))) => (self.resolve(reference)?, after),
                (Client::Gemini, None) if !bare.0.is_empty() => (self.value_of(bare.0, None)?, bare.1),
                _ => ("$".into(), rest),
            };
            expanded += &value;
            text = after;
        }
        Ok(expanded + text)
    }

    fn resolve(&mut self, reference: &str) -> Result<String> {
        match (self.client, reference.split_once(':')) {
            (Client::Cursor | Client::Vscode, Some(("env", name))) => self.value_of(name, None),
            (Client::Cursor | Client::Vscode, None) if reference == "userHome" => self.value_of("HOME", None),
            (Client::Cursor | Client::Vscode, _) => Err(only_the_client_knows(reference)),
            (_, Some((name, default))) if default.starts_with('-') => self.value_of(name, default.strip_prefix('-')),
            _ => self.value_of(reference, None),
        }
    }

    pub fn value_of(&mut self, name: &str, default: Option<&str>) -> Result<String> {
        if PER_PROJECT.contains(&name) {
            return Err(only_the_client_knows(name));
        }
        let value = std::env::var(name).ok().filter(|it| !it.is_empty());
        if value.is_some() && !self.used.iter().any(|it| it == name) {
            self.used.push(name.into());
        }
        value.or(default.map(Into::into)).ok_or_else(|| {
            Error::new(format!("it needs the variable {name}, which is not set here"))
                .help("set it, and run setup again")
        })
    }
}

fn only_the_client_knows(reference: &str) -> Error {
    Error::new(format!("it uses `${{{reference}}}`, which only the client can fill in"))
}

//! A client's file as text, and edits that keep the rest of it as it was written.

mod json;
mod toml;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::{Error, Result};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// JSON with comments, or TOML, according to the file's name.
#[derive(Clone)]
pub struct Document {
    pub path: PathBuf,
    /// None if there is no such file.
    pub text: Option<String>,
    /// An object.
    pub value: Value,
}

/// What to do at a key.
#[derive(Clone, Copy)]
enum Change<'a> {
    Set(&'a Value),
    Remove,
    /// Adds an element to a list.
    Push(&'a Value),
    /// Takes an element out of a list.
    Pull(&'a Value),
    /// Copies the key from this text, with its comments.
    CopyFrom(&'a str),
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let unread = |why: String, help| Err(Error::new(format!("{} {why}", path.display())).help(help));
        match std::fs::read_to_string(path) {
            Ok(text) => Self::parse(path, Some(text)),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Self::parse(path, None)
            }
            Err(error) if error.kind() == ErrorKind::InvalidData => unread("is not UTF-8".into(), "save it as UTF-8"),
            Err(error) => unread(format!("cannot be read: {error}"), "check its owner and its mode"),
        }
    }

    pub fn parse(path: &Path, text: Option<String>) -> Result<Self> {
        let mut document = Self { path: path.into(), text, value: Value::Null };
        let value = if document.is_toml() { toml::parse(document.body()) } else { json::parse(document.body()) };
        document.value = value.map_err(|why| document.error(&format!("does not parse: {why}")))?;
        if !document.value.is_object() {
            return Err(document.error("does not hold an object"));
        }
        Ok(document)
    }

    pub fn get(&self, keys: &[&str]) -> Option<&Value> {
        keys.iter().try_fold(&self.value, |value, key| value.get(key))
    }

    /// The strings in a list. One string counts as a list of one.
    pub fn strings(&self, keys: &[&str]) -> Vec<&str> {
        self.get(keys).map(strings).unwrap_or_default()
    }

    pub fn set(&mut self, keys: &[&str], value: &Value) -> Result<()> {
        self.change(keys, Change::Set(value), |now| now == Some(value))
    }

    pub fn remove(&mut self, keys: &[&str]) -> Result<()> {
        self.change(keys, Change::Remove, |now| now.is_none())
    }

    pub fn push(&mut self, keys: &[&str], element: &Value) -> Result<()> {
        self.change(keys, Change::Push(element), |now| has_element(now, element))
    }

    pub fn pull(&mut self, keys: &[&str], element: &Value) -> Result<()> {
        self.change(keys, Change::Pull(element), |now| !has_element(now, element))
    }

    /// Makes a key what it is in `other`.
    pub fn restore(&mut self, keys: &[&str], other: &Self) -> Result<()> {
        match other.get(keys) {
            Some(wanted) => self.change(keys, Change::CopyFrom(other.body()), |now| now == Some(wanted)),
            None => self.remove(keys),
        }
    }

    /// The result is parsed again and checked, because a client reads the last of two equal keys and an edit finds the
    /// first.
    fn change(&mut self, keys: &[&str], change: Change, is_done: impl Fn(Option<&Value>) -> bool) -> Result<()> {
        let Some((key, parents)) = keys.split_last().filter(|_| !is_done(self.get(keys))) else { return Ok(()) };
        let (old, apply) = (self.body(), if self.is_toml() { toml::apply } else { json::apply });
        let misshapen = || self.error(&format!("has a key twice, or of the wrong type, at `{}`", keys.join(".")));
        let mut text = apply(old, parents, key, change).ok_or_else(misshapen)?;
        if old.contains("\r\n") && old.matches("\r\n").count() == old.matches('\n').count() {
            text = text.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        if self.text.as_ref().is_some_and(|it| it.starts_with(BYTE_ORDER_MARK)) {
            text.insert_str(0, BYTE_ORDER_MARK);
        }
        *self = Self::parse(&self.path, Some(text)).ok().filter(|it| is_done(it.get(keys))).ok_or_else(misshapen)?;
        Ok(())
    }

    fn is_toml(&self) -> bool {
        self.path.extension().is_some_and(|it| it == "toml")
    }

    fn body(&self) -> &str {
        self.text.as_deref().unwrap_or_default().trim_start_matches(BYTE_ORDER_MARK)
    }

    fn error(&self, problem: &str) -> Error {
        Error::new(format!("{} {problem}", self.path.display())).help("correct it, and run the command again")
    }
}

pub fn strings(value: &Value) -> Vec<&str> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter_map(Value::as_str).collect()
}

/// The members of an object. Anything else has none.
pub fn members(value: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    value.and_then(Value::as_object).into_iter().flatten()
}

fn has_element(list: Option<&Value>, element: &Value) -> bool {
    list.and_then(Value::as_array).is_some_and(|list| list.contains(element))
}

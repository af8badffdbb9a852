//! Editing `pawl.toml` atomically, keeping its comments.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, Item, Table, Value};

use super::{Config, FILE, is_blank};
use crate::error::{Error, Result};
use anyhow::Context;

/// The top-level table that holds a named table.
#[derive(Clone, Copy)]
pub enum Section {
    Plugins,
    Servers,
}

impl Section {
    fn key(self) -> &'static str {
        match self {
            Self::Plugins => "plugins",
            Self::Servers => "servers",
        }
    }
}

pub struct Edit {
    section: Section,
    home: PathBuf,
    original: String,
    document: DocumentMut,
    /// Keeps two concurrent edits from overwriting each other.
    _lock: File,
}

impl Edit {
    pub fn begin(home: &Path, section: Section) -> Result<Self> {
        Config::load(home)?;
        let lock = File::open(home).and_then(|dir| dir.lock().map(|()| dir)).context("cannot lock the home")?;
        let Config { home, source, .. } = Config::load(home)?;
        Ok(Self {
            section,
            home,
            document: source.text.parse().context("cannot edit the configuration")?,
            original: source.text,
            _lock: lock,
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.document.get(self.section.key()).and_then(|plugins| plugins.get(name)).is_some()
    }

    /// Sets a key of an instance, which is added if it is new. `path` leads through inline tables.
    pub fn set(&mut self, name: &str, path: &[&str], value: impl Into<Value>) {
        let mut implicit = Table::new();
        implicit.set_implicit(true);
        let plugins = self.document.entry(self.section.key()).or_insert(implicit.into());
        let empty = if plugins.is_inline_table() {
            Item::Value(Value::InlineTable(Default::default()))
        } else {
            Table::new().into()
        };
        let item = path.iter().fold(plugins[name].or_insert(empty), |item, key| &mut item[key]);
        let mut value = value.into();
        if let Some(old) = item.as_value() {
            *value.decor_mut() = old.decor().clone();
        }
        *item = value.into();
    }

    /// A value that is not TOML is taken as a string.
    pub fn set_settings(&mut self, name: &str, settings: &[(String, String)]) {
        for (key, value) in settings {
            self.set(name, &["settings", key], value.parse().unwrap_or_else(|_| Value::from(value)));
        }
    }

    /// Sets a table inside a named one, with a line for each key. Keys that stay keep their comments.
    pub fn set_table(&mut self, name: &str, key: &str, entries: &BTreeMap<String, String>) {
        let item = &mut self.document[self.section.key()][name];
        let empty =
            if item.is_table() { Table::new().into() } else { Item::Value(Value::InlineTable(Default::default())) };
        if let Some(table) = item[key].or_insert(empty).as_table_like_mut() {
            let gone: Vec<_> =
                table.iter().map(|(key, _)| key.to_owned()).filter(|key| !entries.contains_key(key)).collect();
            gone.iter().for_each(|key| _ = table.remove(key));
        }
        entries.iter().for_each(|(entry, value)| self.set(name, &[key, entry], value));
    }

    pub fn remove(&mut self, name: &str) -> bool {
        let removed = self
            .document
            .get_mut(self.section.key())
            .and_then(Item::as_table_like_mut)
            .and_then(|plugins| plugins.remove(name));
        // The comments above a table are kept, since they may be about something else, such as the whole file.
        let above = removed
            .as_ref()
            .and_then(|table| table.as_table()?.decor().prefix()?.as_str())
            .filter(|it| it.contains('#'));
        if let Some(above) = above {
            self.document.set_trailing([self.document.trailing().as_str().unwrap_or_default(), above].concat());
        }
        removed.is_some()
    }

    fn text(&self) -> String {
        let text = Some(self.document.to_string()).filter(|text| !is_blank(text));
        let text = text.unwrap_or_else(|| "# No plugin is configured.\n".into());
        if self.original.contains("\r\n") { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text }
    }

    /// The configuration that committing would give.
    pub fn outcome(&self) -> Result<Config> {
        Config::parse(self.home.clone(), self.text())
    }

    pub fn commit(self) -> Result<()> {
        let path = self.home.join(FILE).canonicalize().context("cannot find the configuration")?;
        if fs::read_to_string(&path).ok().as_ref() != Some(&self.original) {
            return Err(Error::new(format!("{} was edited meanwhile, so nothing was changed", path.display()))
                .help("try again"));
        }
        Ok(crate::files::replace(&path, &self.text()).with_context(|| format!("cannot write {}", path.display()))?)
    }
}

//! Where a credential is kept. The configuration never holds one itself.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::crypto::Key;
use crate::files::resolve;

/// The file in the home whose key hashes secrets, so that the store gives no way to test a guess at one.
pub const KEY_FILE: &str = "pawl.key";
const MIN_KEY_LENGTH: usize = 32;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "toml::Value")]
pub enum SecretSource {
    Env(String),
    File(PathBuf),
}

/// Not derived, because serde's error message would quote a credential that was written inline.
impl TryFrom<toml::Value> for SecretSource {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let only = |key| value.as_table().filter(|table| table.len() == 1)?.get(key)?.as_str();
        match (only("env"), only("file")) {
            (Some(name), _) if name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') => {
                Ok(Self::Env(name.into()))
            }
            (Some(_), _) => Err("`env` takes the name of a variable, not its value"),
            (_, Some(path)) => Ok(Self::File(path.into())),
            _ => Err("say where the secret is kept: `{ env = \"NAME\" }` or `{ file = \"PATH\" }`"),
        }
    }
}

impl SecretSource {
    /// A copy with any relative path resolved against `home`.
    pub fn resolved(&self, home: &Path) -> Self {
        match self {
            Self::File(path) => Self::File(resolve(home, path)),
            Self::Env(_) => self.clone(),
        }
    }

    /// The secret, without the line end that editors and `echo` add.
    pub fn read(&self) -> Result<String, String> {
        let text = match self {
            Self::Env(name) => std::env::var(name).unwrap_or_default(),
            Self::File(path) => crate::text::read_file(path)?,
        };
        match text.trim() {
            "" => Err(format!("{self} holds no secret; put it there")),
            secret => Ok(secret.into()),
        }
    }
}

impl std::fmt::Display for SecretSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Env(name) => write!(f, "the environment variable {name}"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

/// The home's key, if it has one.
pub fn read_key(home: &Path) -> Result<Option<Key>, String> {
    let path = home.join(KEY_FILE);
    if !path.try_exists().map_err(|error| format!("cannot open {KEY_FILE}: {error}"))? {
        return Ok(None);
    }
    match SecretSource::File(path).read()? {
        text if text.len() < MIN_KEY_LENGTH => Err(format!("{KEY_FILE} has fewer than {MIN_KEY_LENGTH} characters")),
        text => Ok(Some(Key::new(text.as_bytes()))),
    }
}

//! The key with which secret arguments are hashed. It is a file in the home, so that a copy of the store gives no
//! way to test a guess at one. The store has only its fingerprint.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::backend::Secrets;
use crate::config::{self, KEY_FILE as FILE};
use crate::crypto::{self, Key};
use crate::error::{Error, Result};
use crate::plan::SecretsTag;
use crate::store::{Store, Tx};
use crate::{files, json};
use anyhow::Context;

const COPY_IT: &str = "give every replica the same pawl.key; if it is lost, make one with `openssl rand -hex 32`";

pub struct SecretKey {
    key: Key,
    pub fingerprint: String,
}

fn path(home: &Path) -> PathBuf {
    home.join(FILE)
}

impl SecretKey {
    /// The home's key, if it has one.
    pub fn read(home: &Path) -> Result<Option<Self>> {
        let key = config::read_key(home).map_err(|why| Error::new(why).help(COPY_IT))?;
        Ok(key.map(|key| Self { fingerprint: key.tag("fingerprint", ""), key }))
    }

    /// The home's key. One is made if it is missing, unless another replica may have it.
    pub async fn obtain(home: &Path, store: &Store) -> Result<Self> {
        if let Some(key) = Self::read(home)? {
            return Ok(key);
        }
        if !store.is_remote() || store.read(|view| view.secret_key()).await?.is_none() {
            Self::create(home)?;
        }
        Self::read(home)?.ok_or_else(missing)
    }

    /// Stores the fingerprint of this home's key if the store has none, so that replicas can be checked against it.
    pub async fn register(home: &Path, store: &Store) -> Result<()> {
        if store.is_remote() && store.read(|view| view.secret_key()).await?.is_none() {
            let Self { fingerprint, .. } = Self::obtain(home, store).await?;
            store.write(move |tx| tx.secret_key()?.map_or_else(|| tx.set_secret_key(&fingerprint), |_| Ok(()))).await?;
        }
        Ok(())
    }

    /// Says whether this home's key is the one that the other replicas use.
    pub async fn diagnose(home: &Path, store: &Store) -> Result<String> {
        let shared = store.read(|view| view.secret_key()).await?.filter(|_| store.is_remote());
        match (Self::read(home)?, shared) {
            (None, None) => Ok(format!("{FILE} will be made when it is first needed")),
            (None, Some(_)) => Err(missing()),
            (Some(ours), Some(shared)) if ours.fingerprint != shared => Err(differs()),
            (Some(ours), _) => Ok(format!("{FILE} has the fingerprint {}", ours.fingerprint)),
        }
    }

    /// Writes a new key, unless the home has one.
    pub fn create(home: &Path) -> Result<()> {
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(home)?;
            files::inherit_owner(file.as_file(), &path(home));
            writeln!(file, "{}", crypto::random::<32>()).and_then(|()| file.as_file().sync_all())?;
            file.persist_noclobber(path(home)).map(drop).map_err(io::Error::from)
        };
        match write() {
            Err(_) if path(home).exists() => Ok(()),
            written => written
                .with_context(|| format!("cannot write {}", path(home).display()))
                .map_err(|it| Error::from(it).help(COPY_IT)),
        }
    }

    pub fn tag(&self, call: &str, secrets: &Secrets) -> SecretsTag {
        SecretsTag { key: self.fingerprint.clone(), tag: self.key.tag("secrets", &json::to_text(&(call, &secrets.0))) }
    }
}

/// Makes this key the store's, unless an open plan was made with another. Under two keys at once, one call could
/// have two open plans.
pub fn adopt(tx: &Tx, fingerprint: &str) -> Result<()> {
    match tx.secret_key()? {
        Some(current) if current == fingerprint => Ok(()),
        Some(_) if tx.has_open_secrets()? => Err(differs()),
        _ => tx.set_secret_key(fingerprint),
    }
}

fn missing() -> Error {
    Error::new(format!("this home has no {FILE}, so it cannot take secret arguments")).help(COPY_IT)
}

pub fn differs() -> Error {
    Error::new(format!("this home's {FILE} is not the one that the store was last used with")).help(COPY_IT)
}

//! Where the store is.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::{SecretSource, Source};
use crate::error::{Error, Result};

/// The top-level keys that name the store. Without them, it is a SQLite file in the home.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct StoreConfig {
    pub store: Option<Spanned<String>>,
    pub store_password: Option<SecretSource>,
    pub store_ca_file: Option<PathBuf>,
}

impl StoreConfig {
    /// Reads these keys and ignores the rest, so that no other mistake keeps an admin from the read-only switch.
    pub fn load(home: &Path) -> Result<Self> {
        let source = Source::read(home)?;
        match source.parse::<Self>() {
            Ok(config) => config.check(&source).map(|()| config),
            // If the file does not parse but never mentions "postgres", the store must be the default SQLite one.
            Err(_) if !source.text.contains("postgres") => Ok(Self::default()),
            Err(error) => Err(error),
        }
    }

    pub(super) fn check(&self, file: &Source) -> Result<()> {
        match &self.store {
            Some(url) => {
                self.postgres().map(drop).map_err(|error| Error { help: error.help.clone(), ..file.error(url, error) })
            }
            None if self.store_password.is_some() || self.store_ca_file.is_some() => Err(file
                .error_at(0, "`store_password` and `store_ca_file` mean nothing without `store`")
                .help("add `store`")),
            None => Ok(()),
        }
    }

    /// The server to connect to, if the store is on one. No error repeats the URL, which may hold a password.
    pub fn postgres(&self) -> Result<Option<tokio_postgres::Config>> {
        use tokio_postgres::config::{Host, SslMode};
        let Some(url) = &self.store else { return Ok(None) };
        // The driver does not accept `verify-full`. Pawl always verifies the certificate, so `require` is equivalent.
        let url = url.get_ref().replace("sslmode=verify-full", "sslmode=require");
        let parsed = url.parse::<tokio_postgres::Config>().ok().filter(|_| url.starts_with("postgres"));
        let mut server = parsed.ok_or_else(|| {
            Error::new("the store's URL is not sound")
                .help("write `postgres://USER@HOST/DATABASE`, with `?sslmode=disable` for no TLS")
        })?;
        if server.get_password().is_some() {
            return Err(Error::new("the store's URL holds a password")
                .help("move it to `store_password = { file = \"PATH\" }`"));
        }
        let is_local = |host: &Host| match host {
            Host::Tcp(name) => {
                name == "localhost" || name.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
            }
            Host::Unix(_) => true,
        };
        // `prefer`, the default, would let an attacker on the network turn TLS off.
        if server.get_ssl_mode() == SslMode::Prefer {
            let stays_here =
                server.get_hosts().iter().all(is_local) && server.get_hostaddrs().iter().all(|it| it.is_loopback());
            server.ssl_mode(if stays_here && self.store_ca_file.is_none() {
                SslMode::Disable
            } else {
                SslMode::Require
            });
        }
        Ok(Some(server))
    }
}

//! `pawl store`.

use std::path::PathBuf;

use serde_json::json;
use toml::Spanned;

use super::shell::{Shell, file_on_disk, sync_name};
use crate::clock::Clock;
use crate::config::{SecretSource, StoreConfig};
use crate::error::{Error, Result};
use crate::store::{Access, Location, Store};
use anyhow::Context;

#[derive(clap::Subcommand)]
pub enum StoreCommand {
    /// Write a copy of the store to a new SQLite file. Servers go on serving
    Backup {
        #[arg(value_parser = file_on_disk())]
        file: PathBuf,
    },
    /// Move the home's SQLite store into an empty PostgreSQL database, and seal the file
    Copy {
        /// The database, unless `store` in pawl.toml already names it
        #[arg(value_name = "URL")]
        to: Option<String>,
        /// The file that holds its password, unless `store_password` already says
        #[arg(long, value_name = "FILE")]
        password_file: Option<PathBuf>,
    },
}

impl StoreCommand {
    pub fn run(self, shell: &Shell) -> Result<()> {
        let home = shell.home()?;
        let mut config = StoreConfig::load(&home)?;
        let open = |config: &_, access| Store::open(&home, config, Clock::default(), access);
        let (head, next) = match self {
            Self::Backup { file } => {
                if file.exists() {
                    return Err(Error::new(format!("{} exists", file.display())).help("name a new file"));
                }
                // Written under a temporary name, so that a failure leaves no partial file that looks like a backup.
                let file = std::path::absolute(file).context("the file has no name")?;
                let drafts = tempfile::tempdir_in(file.parent().unwrap_or(&file))
                    .with_context(|| format!("cannot write {}", file.display()))?;
                let draft = drafts.path().join("draft");
                let head = open(&config, Access::Read)?.back_up(&draft)?;
                std::fs::rename(draft, &file)
                    .and_then(|()| sync_name(&file))
                    .with_context(|| format!("cannot write {}", file.display()))?;
                (head, "Keep the file as private as the home.")
            }
            Self::Copy { to, password_file } => {
                let absolute =
                    |path: Option<PathBuf>| path.map(std::path::absolute).transpose().context("a path is empty");
                config.store = to.map(|url| Spanned::new(0..0, url)).or(config.store);
                config.store_password = absolute(password_file)?.map(SecretSource::File).or(config.store_password);
                config.store_ca_file = absolute(shell.remote.ca_file.clone())?.or(config.store_ca_file);
                if config.store.is_none() {
                    return Err(
                        Error::new("there is no database to copy to").help("give its URL, or set `store` in pawl.toml")
                    );
                }
                let head = open(&StoreConfig::default(), Access::Write)?.move_to(&Location::of(
                    &home,
                    &config,
                    Clock::default(),
                )?)?;
                (
                    head,
                    "The SQLite file now takes no changes. See that `store` in pawl.toml names the database, give every replica this home's pawl.key, and restart the servers.",
                )
            }
        };
        shell.report(
            json!(head),
            format!("Copied, through audit record {}, whose hash is {}.\n{next}", head.seq, head.hash),
        );
        Ok(())
    }
}

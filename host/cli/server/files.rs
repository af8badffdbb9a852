//! A server's files in the home: its pins, and the values of its environment.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::admin::make_private;
use crate::cli::shell::sync_name;
use crate::config::{Config, SERVERS_DIR, SecretSource, pins_file};
use crate::error::Result;

/// Files that pawl.toml does not name yet. Dropping this removes those that it still does not.
pub struct NewFiles<'a> {
    pub home: &'a Path,
    pub server: &'a str,
}

impl NewFiles<'_> {
    /// Where a variable's value is kept, from the home.
    pub fn variable(&self, name: &str) -> PathBuf {
        Path::new(SERVERS_DIR).join(self.server).join("env").join(name)
    }

    /// Writes an owner-only file, which is on disk before pawl.toml can name it.
    pub fn write(&self, path: &Path, text: &str) -> Result<()> {
        let path = self.home.join(path);
        path.parent().map_or(Ok(()), make_private)?;
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(self.home))?;
            crate::files::inherit_owner(file.as_file(), &path);
            file.write_all(text.as_bytes()).and_then(|()| file.as_file().sync_all())?;
            file.persist(&path)?;
            sync_name(&path)
        };
        Ok(write().with_context(|| format!("cannot write {}", path.display()))?)
    }
}

impl Drop for NewFiles<'_> {
    fn drop(&mut self) {
        if let Ok(config) = Config::load(self.home) {
            remove_unused(&config, self.server);
        }
    }
}

/// Removes the pins and values in a server's directory that no server's table names.
pub fn remove_unused(config: &Config, server: &str) {
    let (home, mut used) = (&config.home, Vec::new());
    for (name, table) in &config.servers {
        used.push(pins_file(home, name, &table.pins.0));
        used.extend(
            table
                .secrets()
                .filter_map(|it| if let SecretSource::File(path) = it { Some(home.join(path)) } else { None }),
        );
    }
    let dir = home.join(SERVERS_DIR).join(server);
    let files = |dir: &Path| dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let is_pins = |path: &PathBuf| {
        path.extension().is_some_and(|it| it == "json")
            && path.file_stem().is_some_and(|it| hex::decode(it.as_encoded_bytes()).is_ok())
    };
    files(&dir)
        .filter(is_pins)
        .chain(files(&dir.join("env")))
        .filter(|it| !used.contains(it))
        .for_each(|it| _ = fs::remove_file(it));
    // Each goes only if it is empty.
    [dir.join("env"), dir, home.join(SERVERS_DIR)].into_iter().for_each(|dir| _ = fs::remove_dir(dir));
}

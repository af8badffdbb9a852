//! Making a home.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use crate::config::{self, Config};
use crate::error::Result;
use crate::files::resolve;
use crate::store::{Location, Store};
use anyhow::Context;

/// Makes a read-only home, keeping any configuration that is there already. Returns the token of its admin.
pub fn init(home: &Path) -> Result<String> {
    make_private(home)?;
    let file = home.join(config::FILE);
    if !file.exists() {
        let written =
            fs::write(&file, config::TEMPLATE).and_then(|()| fs::set_permissions(&file, Permissions::from_mode(0o600)));
        written.with_context(|| format!("cannot write {}", file.display()))?;
    }
    let config = Config::load(home)?;
    config
        .plugins
        .values()
        .flat_map(|plugin| plugin.dirs.values())
        .try_for_each(|dir| make_private(&resolve(home, dir)))?;
    let token = Store::create(&Location::of(&config.home, &config.store, Default::default())?)?;
    // An error here would lose the admin's token, so it is ignored. A missing key is created when it is needed.
    _ = crate::gate::SecretKey::create(&config.home);
    Ok(token)
}

/// Makes a directory that only this user can reach, unless it exists.
pub fn make_private(dir: &Path) -> Result<()> {
    Ok(DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(dir)
        .with_context(|| format!("cannot create {}", dir.display()))?)
}

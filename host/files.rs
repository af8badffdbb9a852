//! Paths as people write them, and the files that Pawl keeps in its home.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::{Path, PathBuf};

/// Opens a file for reading and writing, and creates it owner-only if it is missing.
pub fn open_private(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?;
    inherit_owner(&file, path);
    Ok(file)
}

/// Under sudo, gives a file to the owner of its directory, so that the service can still use it.
pub fn inherit_owner(file: &File, path: &Path) {
    if rustix::process::geteuid().is_root()
        && let Some(Ok(dir)) = path.parent().map(Path::metadata)
    {
        _ = fchown(file, Some(dir.uid()), Some(dir.gid()));
    }
}

/// A path with a leading `~` replaced by the user's home directory. A client's JSON and a TOML file pass through no shell.
pub fn expand(path: impl AsRef<Path>) -> PathBuf {
    match (path.as_ref().strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(user)) => user.join(rest),
        _ => path.as_ref().into(),
    }
}

/// A path from the configuration. A relative one starts at Pawl's home.
pub fn resolve(home: &Path, path: impl AsRef<Path>) -> PathBuf {
    home.join(expand(path))
}

/// What a command needs in order to find this home from any shell: nothing for `~/.pawl`, and otherwise `--home`.
pub fn home_flag(home: &Path) -> String {
    match expand("~/.pawl").canonicalize() {
        Ok(usual) if usual == home => String::new(),
        _ => format!(" --home {}", quoted(home)),
    }
}

/// A path as one word of a shell command.
pub fn quoted(path: &Path) -> String {
    let path = path.display().to_string();
    if path.chars().all(|it| it.is_alphanumeric() || "/._-".contains(it)) {
        path
    } else {
        format!("'{}'", path.replace('\'', r"'\''"))
    }
}

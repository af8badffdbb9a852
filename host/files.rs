//! Making the files that Pawl keeps in its home.

use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
use std::path::Path;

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

//! Reads under the instance's directories. To write, plan an [`Effect`](crate::Effect).

#[doc(inline)]
pub use crate::host::wit::{Entry, Kind, Metadata};
use crate::host::{self, wit};
use crate::{Error, Result, Secret};

/// The names of the instance's `dirs`, sorted.
pub fn dirs() -> Vec<String> {
    host::dirs()
}

/// A path under one of the instance's directories. No path, and no symbolic
/// link, leads outside.
#[derive(Clone, Debug)]
pub struct Path(pub(crate) wit::FilePath);

impl Path {
    /// `path`, with `/` between names, under the directory that the instance calls `dir`.
    pub fn new(dir: impl Into<String>, path: impl Into<String>) -> Self {
        Self(wit::FilePath { dir: dir.into(), path: path.into() })
    }

    /// The directory that the instance calls `dir`.
    pub fn root(dir: impl Into<String>) -> Self {
        Self::new(dir, "")
    }

    /// A directory's entries, sorted by name. Names that are not UTF-8 are left out.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        host::entries(&self.0).map_err(Error::from_wit)
    }

    /// The metadata, or none if nothing is here. A symbolic link is not followed.
    pub fn stat(&self) -> Result<Option<Metadata>> {
        host::stat(&self.0).map_err(Error::from_wit)
    }

    /// A file's contents, if the instance lists its directory in `readable`.
    pub fn read(&self) -> Result<Vec<u8>> {
        host::read(&self.0).map_err(Error::from_wit)
    }
}

/// The contents to write to a file: text, or the value of a [`Secret`].
#[derive(Clone, Debug)]
pub struct Contents(pub(crate) wit::FileContents);

impl From<String> for Contents {
    fn from(text: String) -> Self {
        Self(wit::FileContents::Text(text))
    }
}

impl From<&str> for Contents {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&Secret> for Contents {
    fn from(secret: &Secret) -> Self {
        Self(wit::FileContents::Secret(secret.name.to_string()))
    }
}

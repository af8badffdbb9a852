//! One directory of secrets.

use std::cell::OnceCell;

use pawl_sdk::files::{Kind, Metadata, Path};
use pawl_sdk::prelude::*;

use crate::name::Name;

/// One of the instance's `dirs`.
pub struct Scope {
    name: String,
    /// Read at most once, and only when one `stat` cannot answer.
    secrets: OnceCell<Result<Listing>>,
}

pub struct Listing {
    /// Sorted.
    pub secrets: Vec<String>,
    /// The names that are links, directories or special files.
    pub others: Vec<String>,
}

impl Scope {
    pub fn all() -> Vec<Self> {
        files::dirs().into_iter().map(|name| Self { name, secrets: OnceCell::new() }).collect()
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::all().into_iter().find(|scope| scope.name == name).ok_or_else(|| {
            Error::invalid(match files::dirs().as_slice() {
                [] => "no `scope` exists: the instance's configuration has no `dirs`".into(),
                scopes => format!("there is no `scope` called `{name}`; use one of: {}", scopes.join(", ")),
            })
        })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn file(&self, name: &Name) -> Path {
        Path::new(&self.name, name.as_str())
    }

    /// The name that rules and grants match on.
    pub fn resource(&self, name: &Name) -> String {
        format!("{}/{name}", self.name)
    }

    /// Dot-files are skipped: they belong to other programs, or are half-written.
    pub fn listing(&self) -> Result<&Listing> {
        let listing = self.secrets.get_or_init(|| {
            let mut listing = Listing { secrets: Vec::new(), others: Vec::new() };
            for entry in Path::root(&self.name).entries()?.into_iter().filter(|entry| !entry.name.starts_with('.')) {
                if entry.kind == Kind::File { &mut listing.secrets } else { &mut listing.others }.push(entry.name);
            }
            Ok(listing)
        });
        listing.as_ref().map_err(Error::clone)
    }

    pub fn secrets(&self) -> Result<&[String]> {
        Ok(&self.listing()?.secrets)
    }

    /// The secret of exactly this name. Anything but a regular file is refused.
    pub fn find(&self, name: &Name) -> Result<Option<Metadata>> {
        let Some(found) = self.file(name).stat()? else { return Ok(None) };
        let kind = match found.kind {
            Kind::File => return Ok(self.exists_with_exact_case(name)?.then_some(found)),
            Kind::Directory => "a directory",
            Kind::Symlink => "a symbolic link",
            Kind::Other => "a special file",
        };
        Err(Error::refused(format!("`{}` is {kind}, not a secret", self.resource(name))))
    }

    /// A file system that ignores case finds `key` when asked for `KEY`, which
    /// would remove a secret under a name that no rule about it matches. If
    /// another spelling is found too, only the listing can tell.
    fn exists_with_exact_case(&self, name: &Name) -> Result<bool> {
        let (other, name) = (name.case_variants().next(), name.as_str());
        if name.is_ascii() && other.map_or(Ok(None), |other| self.file(&other).stat())?.is_none() {
            return Ok(true);
        }
        Ok(self.secrets()?.binary_search_by(|secret| secret.as_str().cmp(name)).is_ok())
    }

    /// A secret with this name in uppercase or in lowercase. Mixed case is not tried, since that needs a listing.
    pub fn find_case_variant(&self, name: &Name) -> Option<Name> {
        name.case_variants().find(|other| matches!(self.find(other), Ok(Some(_))))
    }
}

//! The plugins that are built into the binary.

use std::sync::OnceLock;

use crate::crypto;

pub struct Bundled {
    pub name: &'static str,
    pub bytes: &'static [u8],
    digest: OnceLock<String>,
}

macro_rules! bundled {
    ($name:literal) => {
        Bundled {
            name: $name,
            bytes: include_bytes!(concat!("../../components/", $name, ".wasm")),
            digest: OnceLock::new(),
        }
    };
}

static ALL: [Bundled; 5] =
    [bundled!("kubernetes"), bundled!("opnsense"), bundled!("secrets"), bundled!("truenas"), bundled!("vault")];
/// It guards a server, and cannot be a plugin's `source`.
pub static GUARD: Bundled = bundled!("guard");

impl Bundled {
    pub fn named(name: &str) -> Result<&'static Self, String> {
        ALL.iter().find(|plugin| plugin.name == name).ok_or_else(|| {
            let names: Vec<_> = ALL.iter().map(|plugin| plugin.name).collect();
            format!("no plugin `{name}` is bundled; the bundled ones are: {}", names.join(", "))
        })
    }

    pub fn digest(&self) -> &str {
        self.digest.get_or_init(|| crypto::digest(self.bytes))
    }
}

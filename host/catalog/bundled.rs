//! The plugins that are built into the binary.

use std::sync::OnceLock;

use crate::crypto;

pub struct Bundled {
    pub name: &'static str,
    pub bytes: &'static [u8],
    /// What its `describe` returns, so that listing its tools never waits for the compiler.
    pub manifest: &'static str,
    digest: OnceLock<String>,
}

macro_rules! bundled {
    ($name:literal) => {
        Bundled {
            name: $name,
            bytes: include_bytes!(concat!("../../components/", $name, ".wasm")),
            manifest: include_str!(concat!("../../components/", $name, ".json")),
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

    /// The bundled component whose bytes these are.
    pub fn of(bytes: &[u8]) -> Option<&'static Self> {
        ALL.iter().chain([&GUARD]).find(|bundled| std::ptr::eq(bundled.bytes, bytes))
    }

    pub fn digest(&self) -> &str {
        self.digest.get_or_init(|| crypto::digest(self.bytes))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::sandbox::{Cache, Component, Origin};

    #[tokio::test]
    async fn each_manifest_is_what_its_component_describes() {
        let cache = tempfile::tempdir().unwrap();
        for bundled in ALL.iter().chain([&GUARD]) {
            let component =
                Component::new(Origin::Bundled(bundled.bytes), bundled.digest().into(), Cache::in_home(cache.path()));
            let described = crate::catalog::manifest::describe(&Arc::new(component), bundled.name).await.unwrap();
            let described = serde_json::to_string_pretty(&described).unwrap() + "\n";
            if std::env::var_os("PAWL_UPDATE_MANIFESTS").is_some() {
                std::fs::write(format!("{}/components/{}.json", env!("CARGO_MANIFEST_DIR"), bundled.name), described)
                    .unwrap();
            } else {
                assert!(
                    described == bundled.manifest,
                    "components/{}.json is outdated: run `scripts/components manifests`",
                    bundled.name
                );
            }
        }
    }
}

//! The `.crate` must hold every file that `pawl plugin new` embeds, including those reached through a link.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::Run;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const RUST_SDK: &str = "guest-sdk/rust/sdk/src";
/// Cargo leaves a folder that has a `Cargo.toml` out of the package, so the sources get in only through this link.
const RUST_SDK_LINK: &str = "guest-sdk/rust/template/pawl-sdk/src";

fn resolve(path: impl AsRef<Path>) -> PathBuf {
    let path = Path::new(ROOT).join(path);
    fs::canonicalize(&path).unwrap_or_else(|error| panic!("cannot resolve {}: {error}", path.display()))
}

/// The files at or under `path`, following links. Paths are relative to the repository.
fn files(path: &Path) -> Vec<PathBuf> {
    let resolved = resolve(path);
    if resolved.is_file() {
        return vec![path.into()];
    }
    fs::read_dir(resolved).unwrap().flat_map(|entry| files(&path.join(entry.unwrap().file_name()))).collect()
}

#[test]
fn the_rust_template_links_to_the_sdks_sources() {
    assert_eq!(resolve(RUST_SDK_LINK), resolve(RUST_SDK));
}

#[test]
fn the_test_kit_links_to_the_hosts_ledger_and_path_rules() {
    for file in ["testing/ledger.rs", "testing/paths.rs"] {
        let resolved = resolve(Path::new(RUST_SDK).join(file));
        assert!(resolved.starts_with(resolve("host")), "{file} is {}", resolved.display());
    }
}

#[test]
fn the_package_holds_every_sdk_and_template() {
    let list = ["package", "--list", "--package", "pawl", "--allow-dirty", "--offline"];
    let listing = Run::of(Command::new(env!("CARGO")).args(list).current_dir(ROOT)).ok().stdout;
    let packaged: BTreeSet<_> = listing.lines().map(Path::new).collect();
    let embedded = [
        RUST_SDK_LINK,
        "guest-sdk/rust/template",
        "guest-sdk/python/sdk",
        "guest-sdk/python/template",
        "guest-sdk/js/sdk",
        "guest-sdk/js/template",
        "wit",
    ];
    let expected: BTreeSet<_> = embedded.iter().flat_map(|dir| files(Path::new(dir))).collect();
    let missing: Vec<_> = expected.iter().filter(|file| !packaged.contains(file.as_path())).collect();
    assert!(missing.is_empty(), "the package lacks {missing:#?}");
}

//! The committed components: that they are fresh, and what the bundled ones do.

mod secrets;

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Run, assert_mentions};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn check(root: &Path, names: &[&str]) -> Run {
    Run::of(Command::new("bash").arg(root.join("scripts/components")).arg("check").args(names))
}

#[test]
fn every_component_matches_its_sources() {
    let run = check(Path::new(ROOT), &[]);
    assert!(run.status.success(), "{}", run.stderr);
}

#[test]
fn an_edit_makes_stale_only_the_components_built_from_it() {
    let copy = tempfile::tempdir().unwrap();
    let sources = ["components", "guest-sdk", "plugins", "scripts", "tests/fixtures", "wit"];
    fs::create_dir(copy.path().join("tests")).unwrap();
    for source in sources {
        Run::of(Command::new("cp").arg("-R").arg(Path::new(ROOT).join(source)).arg(copy.path().join(source))).ok();
    }
    let stale = || check(copy.path(), &["echo", "secrets"]).refused().stderr;

    fs::write(copy.path().join("plugins/secrets/src/new.rs"), "").unwrap();
    assert_mentions(&stale(), &["`scripts/components build secrets`"]);
    fs::write(copy.path().join("guest-sdk/rust/sdk/src/new.rs"), "").unwrap();
    assert_mentions(&stale(), &["`scripts/components build echo secrets`"]);
}

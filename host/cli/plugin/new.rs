//! `pawl plugin new`.

use std::fs;
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};
use serde_json::json;

use super::Language;
use crate::cli::shell::{Shell, quoted};
use crate::config::check_instance_name;
use crate::error::{Error, Result};
use anyhow::Context;

// A project is a language's template and a copy of its SDK, since the SDKs are in no registry.
// The Rust template holds its SDK as the link `pawl-sdk/src`, which also gets those sources into the `.crate`.
static RUST: &[Dir] = &[include_dir!("$CARGO_MANIFEST_DIR/guest-sdk/rust/template")];
static PYTHON: &[Dir] = &[
    include_dir!("$CARGO_MANIFEST_DIR/guest-sdk/python/template"),
    include_dir!("$CARGO_MANIFEST_DIR/guest-sdk/python/sdk"),
];
static JS: &[Dir] =
    &[include_dir!("$CARGO_MANIFEST_DIR/guest-sdk/js/template"), include_dir!("$CARGO_MANIFEST_DIR/guest-sdk/js/sdk")];
const CONTRACT: &str = include_str!("../../../wit/plugin.wit");

pub fn run(shell: &Shell, dir: &Path, language: Language) -> Result<()> {
    let name = super::inspect::name_of(&std::path::absolute(dir).context("cannot find the directory")?);
    check_instance_name(&name).map_err(|why| Error::new(why).help("choose another directory"))?;
    if fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::new(format!("{} is not empty", dir.display())).help("name a new directory"));
    }
    let (embedded, contract, source) = match language {
        Language::Rust => (RUST, "pawl-sdk/wit", "src/lib.rs"),
        Language::Python => (PYTHON, "wit", "plugin.py"),
        Language::Js => (JS, "wit", "plugin.js"),
    };
    for (path, text) in project_files(embedded).into_iter().chain([(Path::new(contract).join("plugin.wit"), CONTRACT)])
    {
        let path = dir.join(path);
        let written = fs::create_dir_all(path.parent().unwrap_or(dir))
            .and_then(|()| fs::write(&path, text.replace("PLUGIN_NAME", &name)));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    let shown = quoted(dir);
    let text = format!(
        "Wrote {shown}. Its tools are in {source}. Next:\n\n  pawl plugin build {shown}\n  pawl plugin add {shown}"
    );
    shell.report(json!({ "dir": dir.display().to_string(), "name": name }), text);
    Ok(())
}

/// Each file's path in the project, and its text. A name that cargo or git would act on is stored with the
/// suffix `.in`, which is dropped here.
fn project_files(embedded: &'static [Dir]) -> Vec<(PathBuf, &'static str)> {
    let mut entries: Vec<_> = embedded.iter().flat_map(Dir::entries).collect();
    let mut files = Vec::new();
    while let Some(entry) = entries.pop() {
        entries.extend(entry.children());
        let path = entry.path();
        let path =
            if path.extension().is_some_and(|it| it == "in") { path.with_extension("") } else { path.to_owned() };
        files.extend(DirEntry::as_file(entry).and_then(|file| file.contents_utf8()).map(|text| (path, text)));
    }
    files
}

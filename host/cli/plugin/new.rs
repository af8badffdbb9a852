//! `pawl plugin new`.

use std::fs;
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, include_dir};
use serde_json::json;

use super::Language;
use crate::cli::shell::{Shell, quoted};
use crate::config::check_instance_name;
use crate::error::{Context, Error, Result};

/// A directory for each language, and the Rust SDK's sources. A name that cargo or git would act on ends in `.in`.
static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/host/cli/templates");
const CONTRACT: &str = include_str!("../../../wit/plugin.wit");

pub fn run(shell: &Shell, dir: &Path, language: Language) -> Result<()> {
    let name = super::inspect::name_of(&std::path::absolute(dir).context("cannot find the directory")?);
    check_instance_name(&name).map_err(|why| Error::new(why).help("choose another directory"))?;
    if fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Error::new(format!("{} is not empty", dir.display())).help("name a new directory"));
    }
    // The SDK is not on crates.io, so a project carries its own copy.
    let (files, contract, source) = match language {
        Language::Rust => {
            ([template("rust", ""), template("sdk", "pawl-sdk/src")].concat(), "pawl-sdk/wit", "src/lib.rs")
        }
        Language::Python => (template("python", ""), "wit", "plugin.py"),
        Language::Js => (template("js", ""), "wit", "plugin.js"),
    };
    for (path, text) in files.into_iter().chain([(Path::new(contract).join("plugin.wit"), CONTRACT)]) {
        let path = dir.join(path);
        let written = fs::create_dir_all(path.parent().unwrap_or(dir))
            .and_then(|()| fs::write(&path, text.replace("PLUGIN_NAME", &name)));
        written.context(format_args!("cannot write {}", path.display()))?;
    }
    let shown = quoted(dir);
    let text = format!(
        "Wrote {shown}. Its tools are in {source}. Next:\n\n  pawl plugin build {shown}\n  pawl plugin add {shown}"
    );
    shell.report(json!({ "dir": dir.display().to_string(), "name": name }), text);
    Ok(())
}

/// A template's files, with their paths moved `under` a directory.
fn template(name: &str, under: &str) -> Vec<(PathBuf, &'static str)> {
    let mut entries: Vec<_> = TEMPLATES.get_dir(name).iter().flat_map(|dir| dir.entries()).collect();
    let mut files = Vec::new();
    while let Some(entry) = entries.pop() {
        entries.extend(entry.children());
        let path = Path::new(under).join(entry.path().iter().skip(1).collect::<PathBuf>());
        let path = if path.extension().is_some_and(|it| it == "in") { path.with_extension("") } else { path };
        files.extend(DirEntry::as_file(entry).and_then(|file| file.contents_utf8()).map(|text| (path, text)));
    }
    files
}

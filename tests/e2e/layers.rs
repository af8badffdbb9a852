//! The host's folders depend on one another in one direction only.

use std::fs;
use std::path::{Path, PathBuf};

/// Each may use those before it. The files directly in `host/` come before them all.
const LAYERS: [&str; 12] =
    ["plan", "policy", "config", "store", "backend", "sandbox", "catalog", "gate", "admin", "service", "server", "cli"];
/// The same, for the parts of `host/server/`.
const SERVER_LAYERS: [&str; 9] =
    ["listener", "auth", "site", "origin", "probes", "api", "mcp", "console", "local_console"];

fn host() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("host")
}

/// Each Rust file under `dir`, with its code and without its comments.
fn sources(dir: &Path) -> Vec<(PathBuf, String)> {
    let read = |path: PathBuf| match path.extension() {
        None => sources(&path),
        Some(extension) if extension == "rs" => {
            let text = fs::read_to_string(&path).unwrap();
            vec![(path, text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join(" "))]
        }
        Some(_) => Vec::new(),
    };
    fs::read_dir(dir).unwrap().flat_map(|entry| read(entry.unwrap().path())).collect()
}

/// The first name of each path that follows `prefix`, also inside braces.
fn names_after<'a>(code: &'a str, prefix: &str) -> Vec<&'a str> {
    let first_name = |path: &'a str| path.trim_start().split(|it: char| !it.is_alphanumeric() && it != '_').next();
    let paths = code.split(prefix).skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(first_name).collect()
}

/// Each use, by a file under `root`, of one of `layers` that comes after its own. `module` is the root's path.
fn upward_uses(root: &Path, module: &str, layers: &[&str]) -> Vec<String> {
    let rank = |name: &str| layers.iter().position(|layer| *layer == name);
    let mut found = Vec::new();
    for (path, code) in sources(root) {
        let relative = path.strip_prefix(root).unwrap().with_extension("");
        let own = relative.iter().next().unwrap().to_str().unwrap();
        if ["lib", "main", "mod"].contains(&own) {
            continue;
        }
        let depth = relative.iter().count() - usize::from(relative.ends_with("mod"));
        // A test module is one level deeper than its file.
        let outside_tests = code.split("#[cfg(test)]").next().unwrap();
        let used = [names_after(&code, module), names_after(outside_tests, &"super::".repeat(depth))].concat();
        // What the crate's root exports comes from any layer, so it is for programs outside.
        let is_export = |name: &str| name == "init" || name.starts_with(char::is_uppercase);
        let exports = names_after(&code, "crate::").into_iter().filter(|name| is_export(name));
        let upward = used.into_iter().filter(|name| rank(name) > rank(own)).chain(exports);
        found.extend(upward.map(|name| format!("{} uses {name}", path.display())));
    }
    found
}

#[test]
fn no_folder_uses_one_below_it() {
    assert_eq!(upward_uses(&host(), "crate::", &LAYERS), [""; 0]);
    assert_eq!(upward_uses(&host().join("server"), "crate::server::", &SERVER_LAYERS), [""; 0]);
}

#[test]
fn an_upward_use_is_found_however_it_is_spelt() {
    for code in ["use crate::gate::Gate;", "use crate::{json, gate};", "use super::super::gate;", "use crate::Gate;"] {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("store")).unwrap();
        fs::write(root.path().join("store/plans.rs"), code).unwrap();
        assert_eq!(upward_uses(root.path(), "crate::", &LAYERS).len(), 1, "{code}");
    }
}

#[test]
fn every_folder_is_a_layer() {
    let folders = fs::read_dir(host()).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    let mut folders: Vec<_> = folders.map(|path| path.file_name().unwrap().to_str().unwrap().to_owned()).collect();
    folders.sort_by_key(|folder| LAYERS.iter().position(|layer| layer == folder));
    assert_eq!(folders, LAYERS);
}

#[test]
fn only_the_command_line_uses_clap() {
    let users = sources(&host()).into_iter().filter(|(_, code)| code.contains("clap::"));
    let outside: Vec<_> = users.map(|(path, _)| path).filter(|path| !path.starts_with(host().join("cli"))).collect();
    assert!(outside.is_empty(), "{outside:?}");
}

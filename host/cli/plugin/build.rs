//! `pawl plugin build`: each language's usual tool, with the flags that Pawl's sandbox needs.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::COMPONENT;
use crate::cli::shell::{Shell, quoted};
use crate::error::{Error, Result};
use anyhow::Context;

const TARGET: &str = "wasm32-wasip2";

pub fn run(shell: &Shell, dir: &Path) -> Result<()> {
    let shown = quoted(dir);
    let dir = &dir.canonicalize().with_context(|| format!("cannot open {shown}"))?;
    if dir.join("Cargo.toml").is_file() {
        rust(dir)?;
    } else if dir.join("plugin.py").is_file() {
        let mut tool = local_or_global(dir, ".venv/bin", "componentize-py");
        tool.args(["--wit-path", "wit", "--world", "plugin", "componentize", "pawl_exports", "--output", COMPONENT]);
        finish(tool.stdout(io::stderr()), "run `pip install -r requirements.txt` in the project")?;
    } else if dir.join("plugin.js").is_file() {
        let mut tool = local_or_global(dir, "node_modules/.bin", "jco");
        tool.args([
            "componentize",
            "pawl-exports.js",
            "--bundle",
            "--bundle-config",
            "bundle.config.js",
            "--wit",
            "wit",
            "--world-name",
            "plugin",
            "--out",
            COMPONENT,
        ]);
        // The sandbox has no `wasi:http`, which `fetch` would import.
        finish(
            tool.args(["--disable", "http", "fetch-event"]).stdout(io::stderr()),
            "run `npm install` in the project",
        )?;
    } else {
        return Err(Error::new(format!("{shown} has no Cargo.toml, plugin.py or plugin.js"))
            .help("name a project that `pawl plugin new` made"));
    }
    let component = dir.join(COMPONENT);
    let size = component.metadata().context("the build left no component")?.len();
    let text =
        format!("Built {} ({}). Next:\n\n  pawl plugin add {shown}", component.display(), bytesize::ByteSize(size));
    shell.report(json!({ "component": component.display().to_string(), "bytes": size }), text);
    Ok(())
}

fn rust(dir: &Path) -> Result<()> {
    const INSTALL: &str = "install Rust, from https://rustup.rs";
    let libraries =
        finish(Command::new("rustc").current_dir(dir).args(["--print", "target-libdir", "--target", TARGET]), INSTALL)?;
    if !Path::new(libraries.trim()).is_dir() {
        return Err(Error::new(format!("Rust's {TARGET} target is not installed"))
            .help(format!("run `rustup target add {TARGET}`")));
    }
    let mut cargo = Command::new("cargo");
    cargo.current_dir(dir).args([
        "build",
        "--release",
        "--target",
        TARGET,
        "--message-format",
        "json-render-diagnostics",
    ]);
    // Only cargo knows where its settings put the result. The project itself is built last.
    let messages = finish(&mut cargo, INSTALL)?;
    let artifacts = messages.lines().rev().flat_map(serde_json::from_str::<Value>);
    let built = artifacts.flat_map(|message| message["filenames"].as_array().cloned().unwrap_or_default());
    let built = built.filter_map(|file| file.as_str().map(String::from)).find(|file| file.ends_with(".wasm"));
    let built = built
        .ok_or_else(|| Error::new("cargo built no component").help("set `crate-type = [\"cdylib\"]` under [lib]"))?;
    std::fs::copy(built, dir.join(COMPONENT)).context("cannot copy the component")?;
    Ok(())
}

/// The project's own copy of a tool, or else the one on the path.
fn local_or_global(dir: &Path, local: &str, tool: &str) -> Command {
    let own = dir.join(local).join(tool);
    let mut command = Command::new(if own.exists() { &own } else { Path::new(tool) });
    command.current_dir(dir);
    command
}

/// Runs a tool with its errors shown, and returns what it printed.
fn finish(command: &mut Command, install: &str) -> Result<String> {
    let tool = command.get_program().display().to_string();
    match command.stdin(Stdio::null()).stderr(Stdio::inherit()).output() {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into()),
        Ok(_) => Err(Error::new(format!("`{tool}` failed")).help("its own messages are above")),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err(Error::new(format!("`{tool}` is not installed")).help(install))
        }
        Err(error) => Err(error).with_context(|| format!("cannot run `{tool}`"))?,
    }
}

//! `new`, `build` and `add` with the real toolchains, outside the checkout.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::{EntryPoint, Home, Run, assert_mentions};

/// A home, and an empty directory with a copy of the binary, as if it had been installed.
struct Author {
    home: Home,
    workspace: Home,
}

impl Author {
    fn new() -> Self {
        let author = Self { home: Home::new(), workspace: Home::empty() };
        Run::of(Command::new("cp").arg(env!("CARGO_BIN_EXE_pawl")).arg(author.workspace.path())).ok();
        author
    }

    fn shell(&self, line: &str) -> Run {
        let mut shell = Command::new("sh");
        shell
            .args(["-ec", &format!("PATH=$PWD:$PATH; {line}")])
            .current_dir(self.workspace.path())
            .env("PAWL_HOME", self.home.path());
        // The projects have the same dependencies, which are then built once.
        Run::of(shell.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("projects")))
    }

    fn edit(&self, file: &str, from: &str, to: &str) {
        let (path, text) = (self.workspace.join(file), fs::read_to_string(self.workspace.join(file)).unwrap());
        assert!(text.contains(from));
        fs::write(path, text.replace(from, to)).unwrap();
    }
}

/// Creates, tests, builds, adds and calls a plugin. `crash` is an edit that makes its read tool crash: the file, the
/// text to find, and the replacement.
fn build_and_use(language: &str, test: &str, crash: [&str; 3]) {
    let author = Author::new();
    let (home, note) = (&author.home, json!({"name": "todo", "text": "buy milk ✓"}));
    author.shell(&format!("pawl plugin new notes --lang {language}; (cd notes; {test})")).ok();
    author.shell("pawl plugin build notes; pawl plugin add notes --yes").ok();
    // Kept for the benchmark's `plugins` section.
    let kept = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("notes-{language}.wasm"));
    fs::copy(author.workspace.join("notes/plugin.wasm"), kept).unwrap();

    let client = home.client();
    let plan = home.approved(&client, "notes_add", note.clone());
    assert_eq!(client.call("notes_list", json!({})).is("ok")["output"], json!([]));
    client.redeem(&plan).is("executed").changed(true);
    assert_eq!(fs::read_to_string(home.join("data/notes/todo")).unwrap(), "buy milk ✓");
    client.call("notes_add", note).is("refused").says("already");
    assert!(client.call("notes_add", json!({"name": "../out", "text": ""})).says("path").is_error());

    author.edit(crash[0], crash[1], crash[2]);
    author.shell("pawl plugin build notes; pawl plugin add notes --yes").ok();
    let crashed = author.shell("pawl call notes_list").refused();
    assert_mentions(&crashed.stdout, &["crashed", "out of cheese"]);
    assert_mentions(&crashed.stderr, &["query"]);
}

#[test]
#[ignore = "needs Rust's wasm32-wasip2 target; run scripts/test-full"]
fn rust() {
    build_and_use(
        "rust",
        "cargo test",
        ["notes/src/lib.rs", "Ok(files::Path::root", "panic!(\"out of cheese\"); Ok(files::Path::root"],
    );
}

#[test]
#[ignore = "needs componentize-py; run scripts/test-full"]
fn python() {
    let test = "python3 -m venv .venv; .venv/bin/pip install -qr requirements.txt; python3 -m unittest";
    build_and_use(
        "python",
        test,
        ["notes/plugin.py", "return [entry.name", "raise ValueError('out of cheese')\n        return [entry.name"],
    );
}

#[test]
#[ignore = "needs jco; run scripts/test-full"]
fn javascript() {
    let crash = [
        "notes/plugin.js",
        "(host) => host.entries",
        "(host) => (() => { throw new Error('out of cheese'); })().entries",
    ];
    build_and_use("js", "npm install --no-audit --no-fund; npm test", crash);
}

#[test]
#[ignore = "needs Rust's wasm32-wasip2 target and Python; run scripts/test-full"]
fn the_tutorial() {
    let block = |language: &str| {
        include_str!("../../../docs/tutorial.md")
            .split(&format!("```{language}\n"))
            .nth(1)
            .unwrap()
            .split("```")
            .next()
            .unwrap()
    };
    let mut api = Command::new("python3")
        .args(["-c", block("python"), "0"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let url = BufReader::new(api.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let followed = std::panic::catch_unwind(|| {
        let author = Author::new();
        author.shell("pawl plugin new tickets").ok();
        fs::write(author.workspace.join("tickets/src/lib.rs"), block("rust")).unwrap();
        author.shell(&block("sh").replace("http://127.0.0.1:8080", &format!("{url} --yes"))).ok();
        let (home, client) = (&author.home, author.home.client());
        let count = || client.call("tickets_list", json!({})).is("ok")["output"].as_array().unwrap().len();
        client.call("tickets_delete", json!({"id": 2})).is("refused").says("locked");
        let plan = home.approved(&client, "tickets_delete", json!({"id": 1}));
        assert_eq!(count(), 2);
        client.redeem(&plan).is("executed");
        assert_eq!(count(), 1);
    });
    api.kill().and_then(|()| api.wait()).unwrap();
    followed.unwrap();
}

//! The `pawl plugin` commands that need no toolchain.

use std::fs::{self, File};

use serde_json::json;

use crate::support::{EntryPoint, Home, Run, assert_mentions, fixture, sha256};

fn add(home: &Home, source: &str, more: &[&str]) -> Run {
    home.pawl(&[&["plugin", "add", source, "--yes"], more].concat())
}

fn path_of(name: &str) -> String {
    fixture(name).display().to_string()
}

#[test]
fn add_pins_a_component_and_keeps_the_comments_and_remove_undoes_it() {
    let home = Home::new();
    home.write_config(&format!("\u{feff}{}# the end\n", home.config()).replace('\n', "\r\n"));
    let (before, file) = (home.config(), home.join("echo.wasm").display().to_string());
    fs::copy(fixture("echo"), &file).unwrap();
    assert_mentions(&home.pawl(&["plugin", "add", &file]).refused().text(), &["echo_echo (read)", "--yes"]);
    assert_eq!(home.config(), before);

    add(&home, &file, &[]).ok();
    assert!(before.lines().all(|line| home.config().contains(&format!("{}\r\n", line.trim_start_matches('\u{feff}')))));
    home.call("echo_echo", json!({"name": "hello"})).is("ok");

    fs::copy(fixture("rogue"), &file).unwrap();
    home.pawl(&["call", "echo_echo", r#"{"name": "hello"}"#]).refused();
    assert_mentions(&home.pawl(&["plugin", "list"]).ok().stdout, &["secrets", "REFUSED", "pin"]);
    add(&home, &file, &[]).ok();
    home.call("echo_counts_calls", json!({})).is("ok");

    home.pawl(&["plugin", "remove", "echo"]).ok();
    assert_eq!(home.config(), before.trim_start_matches('\u{feff}'));
}

#[test]
fn add_flags_the_reads_that_are_not_plain_gets() {
    let shown = add(&Home::new(), "bundled:opnsense", &["--url", "https://firewall.invalid"]).ok().stdout;
    let flagged = |method: &'static str| {
        shown.lines().filter(move |line| line.trim().starts_with(method)).map(|line| line.contains("not a plain GET"))
    };
    assert!(
        flagged("POST /").count() > 0 && flagged("POST /").all(|it| it) && !flagged("GET /").any(|it| it),
        "{shown}"
    );
}

#[test]
fn a_bad_component_is_named_for_what_it_is_and_changes_nothing() {
    let home = Home::new();
    let (before, echo) = (home.config(), fs::read(fixture("echo")).unwrap());
    let respelt = |from: &[u8], to: &[u8]| {
        let mut bytes = echo.clone();
        memchr::memmem::find_iter(&echo, from).for_each(|at| bytes[at..][..to.len()].copy_from_slice(to));
        bytes
    };
    for (bytes, words) in [
        (b"\0asm\x01\0\0\0".to_vec(), &["core module"][..]),
        (echo[..echo.len() / 2].to_vec(), &["truncated"]),
        (respelt(b"@0.1.0", b"@0.7.0"), &["0.7.0", "0.1.0"]),
        (respelt(b"wasi:cli/", b"wasi:gpu/"), &["forbidden import", "wasi:gpu/exit", "wasi:gpu/stderr"]),
        (b"\0asm\x0d\0\x01\0".to_vec(), &["describe", "query", "preflight", "dry-run", "execute"]),
        (fs::read(fixture("broken_schema")).unwrap(), &["schema"]),
        (Vec::new(), &["64.0 MiB"]),
    ] {
        let file = home.join("bad.wasm");
        fs::write(&file, &bytes).unwrap();
        if bytes.is_empty() {
            File::create(&file).unwrap().set_len(65 << 20).unwrap();
        }
        assert_mentions(&add(&home, file.to_str().unwrap(), &[]).refused().stderr, words);
        assert_mentions(&Home::empty().pawl(&["plugin", "check", file.to_str().unwrap()]).refused().stderr, words);
    }
    assert_mentions(&add(&home, &path_of("echo"), &["--name", "secrets"]).refused().stderr, &["clash"]);
    assert_mentions(&add(&home, &path_of("echo"), &["--setting", "typo=1"]).refused().stderr, &["typo"]);
    assert_eq!(home.config(), before);
    assert!(!home.join("data/echo").exists());
}

#[test]
fn tools_whose_full_names_would_clash_are_refused() {
    let home = Home::new();
    add(&home, "bundled:secrets", &["--name", "x_secret"]).ok();
    let before = home.config();
    assert_mentions(&add(&home, "bundled:vault", &["--name", "x"]).refused().stderr, &["x_secret_remove", "clash"]);
    assert_eq!(home.config(), before);
}

#[test]
fn check_names_the_field_that_would_go_stale_and_sends_nothing() {
    let (home, rogue) = (Home::new(), path_of("rogue"));
    add(&home, &rogue, &["--dir", &format!("data={}", home.join("data").display())]).ok();
    let check = |tool| home.pawl(&["plugin", "check", &rogue, "--instance", "rogue", "--tool", tool, "--json"]);
    assert_eq!(check("has_volatile_notes").ok().json()["unsteady"], json!([]));
    assert_mentions(&check("has_volatile_effect").refused().stdout, &["plan.effects[0].contents"]);
    assert_eq!(fs::read_dir(home.join("data")).unwrap().count(), 0);
    assert!(home.records("planned").is_empty());
}

#[test]
fn an_author_sees_a_panic_with_its_backtrace_and_the_route_that_was_missing() {
    let home = Home::new();
    add(&home, &path_of("rogue"), &["--url", "https://api.invalid"]).ok();
    let crashed = home.pawl(&["call", "rogue_panics"]).refused();
    assert_mentions(&crashed.stdout, &["the rogue panicked"]);
    assert_mentions(&crashed.stderr, &["0: ", "wasm function"]);
    let denied = home.call("rogue_gets_path", json!({"path": "/other"}));
    assert_mentions(denied["output"]["error"].as_str().unwrap(), &["Route::get(", "/other"]);
}

#[test]
fn a_corrupt_cache_is_rebuilt() {
    let home = Home::initialized();
    home.add_plugin("echo", &fixture("echo"), "");
    home.call("secrets_list", json!({})).is("ok");
    let entries = || {
        ["cache", "manifests"]
            .into_iter()
            .flat_map(|dir| fs::read_dir(home.join(dir)).unwrap())
            .map(|entry| entry.unwrap().path())
    };
    home.call("echo_echo", json!({"name": "a"})).is("ok");
    let sound: Vec<_> = entries().map(|path| (fs::read(&path).unwrap(), path)).collect();
    for (bytes, path) in &sound {
        let mut damaged = bytes.clone();
        damaged[bytes.len() / 2] ^= 1;
        fs::write(path, damaged).unwrap();
    }
    home.call("secrets_list", json!({})).is("ok");
    home.call("echo_echo", json!({"name": "a"})).is("ok");
    // The code of both plugins, and the manifest and the verified pin of the one in a file.
    assert!(sound.len() == 4 && sound.iter().all(|(bytes, path)| fs::read(path).unwrap() == *bytes));
}

#[test]
fn new_overwrites_nothing_and_build_says_what_to_install() {
    let home = Home::empty();
    for (language, remedy) in [("rust", "rustup"), ("python", "pip install"), ("js", "npm install")] {
        let project = home.join(language).display().to_string();
        home.pawl(&["plugin", "new", &project, "--lang", language]).ok();
        assert_mentions(&home.pawl(&["plugin", "new", &project]).refused().stderr, &["not empty"]);
        assert_mentions(
            &Run::of(home.command(&["plugin", "build", &project]).env("PATH", "")).refused().stderr,
            &[remedy],
        );
    }
    let source = fs::read_to_string(home.join("rust/src/lib.rs")).unwrap();
    assert!(source.lines().take_while(|line| *line != "#[test]").count() <= 40);
}

#[test]
fn adding_a_renamed_plugin_again_pins_that_instance_anew() {
    let (home, certificate) = (Home::new(), crate::support::mock::Certificate::new());
    let [file, ca] = ["built.wasm", "ca.pem"].map(|name| home.join(name).display().to_string());
    fs::write(&ca, certificate.pem).unwrap();
    fs::copy(path_of("counter"), &file).unwrap();
    add(&home, &file, &["--name", "prod", "--url", "https://api.invalid", "--ca-file", &ca]).ok();
    let rebuilt = [fs::read(&file).unwrap(), vec![0, 2, 1, b'n']].concat();
    fs::write(&file, &rebuilt).unwrap();
    add(&home, &file, &[]).ok();
    assert_mentions(&home.config(), &[&sha256(&rebuilt), "ca_file"]);
    assert!(!home.config().contains("plugins.built"));
}

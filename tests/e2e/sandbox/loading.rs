//! A broken plugin is refused by name, while the others load.

use std::fs;

use serde_json::json;

use super::bare_home;
use crate::support::{EntryPoint, fixture};

#[test]
fn a_broken_plugin_is_refused_alone() {
    let home = bare_home();
    let echo = fs::read(fixture("echo")).unwrap();
    let files: [(_, &[u8]); 5] = [
        ("exportless", b"\0asm\x0d\0\x01\0"),
        ("coremodule", b"\0asm\x01\0\0\0"),
        ("truncated", &echo[..echo.len() / 2]),
        ("prose", b"not a component"),
        ("swapped", &echo),
    ];
    for (name, bytes) in files {
        let file = home.join(format!("{name}.wasm"));
        fs::write(&file, bytes).unwrap();
        home.add_plugin(name, &file, "");
    }
    // A valid component, but not the one that was pinned.
    fs::copy(fixture("rogue"), home.join("swapped.wasm")).unwrap();
    home.add_plugin("badschema", &fixture("broken_schema"), "");
    home.add_plugin("echo", &fixture("echo"), "");

    let client = home.client();
    let mut tools = client.tool_names();
    tools.retain(|name| !name.starts_with("pawl_"));
    assert_eq!(tools, ["echo_echo"]);
    assert_eq!(client.call("echo_echo", json!({"name": "alive"})).is("ok")["output"], json!({"name": "alive"}));

    client.close();
    let log = client.stderr();
    for (name, cause) in [
        ("exportless", "describe"),
        ("coremodule", "module"),
        ("truncated", "component"),
        ("prose", "component"),
        ("swapped", "sha256"),
        ("badschema", "count"),
    ] {
        let names_both = |line: &str| line.contains(name) && line.replace(name, "").contains(cause);
        assert!(log.lines().any(names_both), "nothing about {name} and {cause} in:\n{log}");
    }
}

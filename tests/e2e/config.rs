//! No setting is accepted and ignored: a bad one names its file, its line and a remedy.

use serde_json::json;

use crate::support::{EntryPoint, Home, Run, assert_mentions, fixture};

const SECRETS: &str = r#"[plugins.secrets]
source = "bundled:secrets"
dirs = { workspace = "secrets/workspace" }
"#;

#[test]
fn a_bad_setting_stops_the_server_and_is_pointed_at() {
    let home = Home::new();
    for (config, line, words) in [
        (format!("\nreadonly = true\n{SECRETS}"), 2, &["readonly", "read_only"][..]),
        (format!("read_only = \"yes\"\n{SECRETS}"), 1, &["bool"]),
        (format!("allow = \"*\"\n{SECRETS}"), 1, &[]),
        (format!("allow = [\"secrets_[\"]\n{SECRETS}"), 1, &["secrets_["]),
        (format!("allow = [\"secrets_remov\"]\n{SECRETS}"), 1, &["secrets_remov"]),
        (format!("{SECRETS}[lifetimes]\nwiat = \"1s\"\n"), 5, &["wiat", "wait"]),
        (format!("{SECRETS}[lifetimes]\nwait = \"soon\"\n"), 5, &["soon"]),
        (format!("{SECRETS}[lifetimes]\nlease = \"0s\"\n"), 5, &[]),
        (format!("{SECRETS}[lifetimes\n"), 4, &[]),
        (format!("{SECRETS}sorce = \"x\"\n"), 4, &["sorce", "source"]),
        (format!("{SECRETS}read_only = true\n"), 4, &["read_only"]),
        (format!("{SECRETS}{SECRETS}"), 4, &["duplicate"]),
        (SECRETS.replace("plugins.secrets", "plugins.pawl"), 1, &["pawl"]),
        (SECRETS.replace("plugins.secrets", "plugins.\"my secrets\""), 1, &["my secrets"]),
    ] {
        println!("{config}");
        home.write_config(&config);
        let run = home.pawl(&["serve"]).refused();
        assert_eq!(run.stdout, "");
        assert_mentions(&run.stderr, &["error: ", &format!("pawl.toml:{line}"), "help: "]);
        assert_mentions(&run.stderr, words);
    }
}

#[test]
fn a_byte_order_mark_and_windows_line_ends_are_accepted() {
    let home = Home::new();
    home.write_config(&format!("\u{feff}{}", home.config().replace('\n', "\r\n")));
    home.call("secrets_list", json!({})).is("ok");

    home.write_config("\u{feff}# one\r\n# two\r\nalow = []\r\n");
    assert_mentions(&home.pawl(&["serve"]).refused().stderr, &["pawl.toml:3"]);
}

#[test]
fn relative_paths_start_at_the_home_and_not_the_working_directory() {
    let (home, elsewhere) = (Home::new(), Home::new());
    home.put_secret("HERE");
    elsewhere.put_secret("THERE");
    let mut list = home.command(&["call", "secrets_list", "{}", "--json"]);
    let listed = Run::of(list.current_dir(elsewhere.path())).ok().json();
    assert_eq!(listed["output"]["secrets"], json!([{"scope": "workspace", "name": "HERE"}]));
}

#[test]
fn an_unmatched_pattern_is_accepted_only_if_it_could_name_a_plugin_that_did_not_load() {
    for (pattern, starts) in [("odd_anything", true), ("o*", true), ("secrets_ad", false), ("od", false)] {
        let home = Home::new();
        home.add_plugin("odd", &fixture("broken_schema"), "");
        home.append_config(&format!("[[rules]]\ntools = [\"{pattern}\"]\ndeny = true"));
        assert_eq!(home.pawl(&["call", "secrets_list"]).status.success(), starts, "{pattern}");
    }
}

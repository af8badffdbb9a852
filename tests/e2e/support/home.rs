//! A scratch home directory, its configuration, and the commands that run in it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::postgres::shared_schema;
use super::{Client, Plan, Revision, Run};

/// An initialized home, removed on drop. As an [`EntryPoint`](super::EntryPoint) it runs `pawl call`.
pub struct Home {
    pub(super) dir: TempDir,
    /// The token of the user `admin`.
    pub admin: String,
    /// Its store, if that is on PostgreSQL.
    pub(super) postgres: Option<String>,
}

impl Home {
    /// A home that accepts writes.
    pub fn new() -> Self {
        Self::initialized().writable()
    }

    /// The same, with its store in this PostgreSQL schema.
    pub fn on(postgres: &str) -> Self {
        Self::initialized_on(Some(postgres.into())).writable()
    }

    /// The same, with its store in a SQLite file whichever kind the suite is run on.
    pub fn on_sqlite() -> Self {
        Self::initialized_on(None).writable()
    }

    /// A home as `pawl init` leaves it, and so read-only.
    pub fn initialized() -> Self {
        Self::initialized_on(shared_schema())
    }

    fn initialized_on(postgres: Option<String>) -> Self {
        let mut home = Self { postgres, ..Self::empty() };
        if home.postgres.is_some() {
            home.write_config(include_str!("../../../host/config/template.toml"));
        }
        let report = home.pawl(&["init", "--json"]).ok().json();
        home.admin = report["admin_token"].as_str().unwrap().to_owned();
        home
    }

    fn writable(self) -> Self {
        self.set_read_only(false);
        self.share_cache();
        // The tests must not fill the desktop of the person who runs them.
        self.replace_in_config("notify = true", "notify = false");
        self
    }

    /// A directory in which `pawl init` has not run.
    pub fn empty() -> Self {
        Self { dir: TempDir::with_prefix("pawl-test-").unwrap(), admin: String::new(), postgres: None }
    }

    /// Shares one compile cache among the tests that are not about it.
    pub(super) fn share_cache(&self) {
        let shared = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
        fs::create_dir_all(&shared).unwrap();
        std::os::unix::fs::symlink(shared, self.join("cache")).unwrap();
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    pub fn join(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.path().join(relative)
    }

    pub fn config(&self) -> String {
        fs::read_to_string(self.join("pawl.toml")).unwrap()
    }

    pub fn write_config(&self, text: &str) {
        let store = self.postgres.iter().filter(|url| !text.contains(*url)).map(|url| format!("store = {url:?}\n"));
        fs::write(self.join("pawl.toml"), store.collect::<String>() + text).unwrap();
    }

    #[track_caller]
    pub fn replace_in_config(&self, old: &str, new: &str) {
        super::assert_mentions(&self.config(), &[old]);
        self.write_config(&self.config().replace(old, new));
    }

    /// Adds top-level keys, which TOML wants before any table.
    pub fn prepend_config(&self, keys: &str) {
        self.write_config(&format!("{keys}\n{}", self.config()));
    }

    /// Adds tables, or keys of the last table.
    pub fn append_config(&self, tables: &str) {
        self.write_config(&format!("{}\n{tables}\n", self.config()));
    }

    /// Sets one lifetime, such as `("wait", "300ms")`, for processes started from now on.
    pub fn set_lifetime(&self, name: &str, duration: &str) {
        let key = format!("lifetimes.{name} =");
        let config = self.config();
        let others: Vec<_> = config.lines().filter(|line| !line.starts_with(&key)).collect();
        self.write_config(&format!("{key} {duration:?}\n{}\n", others.join("\n")));
    }

    /// Configures `component` as an instance pinned to its digest, with any further `keys`.
    pub fn add_plugin(&self, instance: &str, component: &Path, keys: &str) {
        let digest = sha256(&fs::read(component).unwrap());
        self.append_config(&format!("[plugins.{instance}]\nsource = {component:?}\nsha256 = {digest:?}\n{keys}"));
    }

    /// Replaces the configuration with one instance of a bundled plugin, whose target is `url`. `credentials` holds the
    /// read credential and then, optionally, the write credential.
    pub fn use_bundled_plugin(&self, instance: &str, plugin: &str, url: &str, credentials: &[&str], keys: &str) {
        let mut table = format!("[plugins.{instance}]\nsource = \"bundled:{plugin}\"\nurl = {url:?}\n");
        for (key, secret) in ["credential", "write_credential"].iter().zip(credentials) {
            fs::write(self.join(key), format!("{secret}\n")).unwrap();
            table += &format!("{key} = {{ file = {key:?} }}\n");
        }
        self.write_config(&(table + keys));
    }

    /// `pawl ARGS` in this home with no token, not yet started.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_pawl"));
        command.args(args).env("PAWL_HOME", self.path()).env_remove("PAWL_TOKEN");
        command.env("DBUS_SESSION_BUS_ADDRESS", "disabled:");
        command
    }

    /// Runs `pawl ARGS` with no token.
    pub fn pawl(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }

    /// Runs `pawl ARGS` as the holder of `token`.
    pub fn pawl_as(&self, token: &str, args: &[&str]) -> Run {
        Run::of(self.command(args).env("PAWL_TOKEN", token))
    }

    /// Starts `pawl serve` and connects to it on stdio.
    pub fn client(&self) -> Client {
        self.client_speaking(Revision::November2025)
    }

    pub fn client_speaking(&self, revision: Revision) -> Client {
        Client::over_pipes(self.command(&["serve"]), revision)
    }

    #[track_caller]
    pub fn set_read_only(&self, on: bool) {
        self.pawl_as(&self.admin, &["read-only", if on { "on" } else { "off" }]).ok();
    }

    /// Adds a user and returns their token.
    #[track_caller]
    pub fn add_user(&self, name: &str, role: &str) -> String {
        let added = self.pawl_as(&self.admin, &["user", "add", name, "--role", role, "--json"]);
        added.ok().json()["token"].as_str().unwrap().to_owned()
    }

    /// Tries to approve as `admin`, with a reason.
    #[must_use = "check it with `ok` or `refused`"]
    pub fn approve(&self, plan: &Plan) -> Run {
        self.decide(&self.admin, "approve", plan)
    }

    /// Tries to deny as `admin`, with a reason.
    #[must_use = "check it with `ok` or `refused`"]
    pub fn deny(&self, plan: &Plan) -> Run {
        self.decide(&self.admin, "deny", plan)
    }

    /// Tries to `approve` or `deny` as the holder of `token`, with a reason.
    #[must_use = "check it with `ok` or `refused`"]
    pub fn decide(&self, token: &str, verb: &str, plan: &Plan) -> Run {
        self.pawl_as(token, &[verb, &plan.id, "--reason", "as discussed", "--json"])
    }

    /// The live grants.
    #[track_caller]
    pub fn grants(&self) -> Vec<Value> {
        serde_json::from_value(self.pawl(&["grant", "list", "--json"]).ok().json()).unwrap()
    }

    /// The plans that await a decision.
    #[track_caller]
    pub fn approvals(&self) -> Vec<Value> {
        serde_json::from_value(self.pawl(&["approvals", "--json"]).ok().json()).unwrap()
    }
}

/// The committed component `tests/fixtures/NAME.wasm`.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/{name}.wasm"))
}

/// A SHA-256 digest in hex, as the configuration takes it.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

//! A real Vault in development mode. Its audit device shows which requests Pawl made.

use std::fs::{self, File};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::support::{Home, eventually, poll};

/// What every secret holds.
pub const VALUE: &str = "correct-horse-battery";

const MANUAL: &str = include_str!("../../../../docs/plugins/vault.md");

/// Stopped on drop.
pub struct Vault {
    process: Child,
    dir: TempDir,
    url: String,
    root: String,
    runtime: Runtime,
    http: reqwest::Client,
    /// The tokens for the manual's read policy and write policy, in that order.
    pub tokens: [String; 2],
}

impl Vault {
    pub fn start() -> Self {
        let dir = TempDir::with_prefix("pawl-vault-").unwrap();
        let (address, root) = (format!("127.0.0.1:{}", free_ports()), format!("root-{}", fastrand::u64(..)));
        let log = File::create(dir.path().join("server.log")).unwrap();
        let process = Command::new("vault")
            .args(["server", "-dev", "-dev-no-store-token"])
            .args([format!("-dev-root-token-id={root}"), format!("-dev-listen-address={address}")])
            .env("HOME", dir.path())
            .stdout(Stdio::null())
            .stderr(log)
            .spawn()
            .expect("`vault` is on PATH; run scripts/test-full");
        let (runtime, http) = (Runtime::new().unwrap(), reqwest::Client::builder().no_proxy().build().unwrap());
        let url = format!("http://{address}");
        let mut vault = Self { process, dir, url, root, runtime, http, tokens: Default::default() };
        eventually("Vault serves its KV engine", || {
            let log = fs::read_to_string(vault.dir.path().join("server.log")).unwrap();
            assert!(vault.process.try_wait().unwrap().is_none(), "Vault has stopped:\n{log}");
            vault.send(&vault.root, Method::GET, "secret/config", Value::Null).is_ok_and(|(status, _)| status == 200)
        });
        let policies: Vec<_> = MANUAL.split("```hcl").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
        let [read, write] = policies[..] else { panic!("the manual gives two policies") };
        vault.tokens = [vault.token("read", read), vault.token("write", write)];
        let options = json!({"file_path": vault.dir.path().join("audit.log"), "log_raw": "true"});
        vault.post("sys/audit/file", json!({"type": "file", "options": options}));
        vault
    }

    fn token(&self, name: &str, policy: &str) -> String {
        self.post(&format!("sys/policies/acl/{name}"), json!({ "policy": policy }));
        let created = self.post("auth/token/create", json!({"policies": [name], "no_default_policy": true}));
        created["auth"]["client_token"].as_str().unwrap().to_owned()
    }

    /// A home that holds the two least-privilege tokens.
    pub fn home(&self) -> Home {
        self.home_with(&[&self.tokens[0], &self.tokens[1]], "")
    }

    /// A home whose token may do anything to this mount, so that any refusal comes from the plugin.
    pub fn unrestricted_home(&self, mount: &str) -> Home {
        let token = self.token("all", r#"path "*" { capabilities = ["read", "list", "update", "delete"] }"#);
        self.home_with(&[&token], &format!("settings.mount = {mount:?}"))
    }

    pub fn home_with(&self, tokens: &[&str], keys: &str) -> Home {
        let home = Home::new();
        home.use_bundled_plugin("vault", "vault", &self.url, tokens, keys);
        home.set_lifetime("wait", "100ms");
        home
    }

    fn send(&self, token: &str, method: Method, path: &str, body: Value) -> reqwest::Result<(u16, Value)> {
        let request = self.http.request(method, format!("{}/v1/{path}", self.url)).header("X-Vault-Token", token);
        self.runtime.block_on(async {
            let response = if body.is_null() { request } else { request.json(&body) }.send().await?;
            Ok((response.status().as_u16(), response.json().await.unwrap_or_default()))
        })
    }

    #[track_caller]
    fn administer(&self, method: Method, path: &str, body: Value) -> Value {
        let (status, reply) = self.send(&self.root, method, path, body).unwrap();
        assert!(status < 300, "{status} for {path}: {reply}");
        reply
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.administer(Method::POST, path, body)
    }

    /// Writes this many more versions of a secret.
    pub fn put(&self, path: &str, versions: usize) {
        for _ in 0..versions {
            self.post(&format!("secret/data/{path}"), json!({"data": {"password": VALUE}}));
        }
    }

    /// Does `delete`, `undelete` or `destroy` to one version.
    pub fn apply(&self, action: &str, path: &str, version: u64) {
        self.post(&format!("secret/{action}/{path}"), json!({"versions": [version]}));
    }

    pub fn remove(&self, path: &str) {
        self.administer(Method::DELETE, &format!("secret/metadata/{path}"), Value::Null);
    }

    /// The status of a GET.
    pub fn status(&self, token: &str, path: &str) -> u16 {
        self.send(token, Method::GET, path, Value::Null).unwrap().0
    }

    pub fn serves(&self, path: &str) -> bool {
        self.status(&self.root, path) == 200
    }

    /// Which of a secret's first five versions give their value.
    pub fn readable(&self, path: &str) -> Vec<u64> {
        (1..=5).filter(|version| self.serves(&format!("secret/data/{path}?version={version}"))).collect()
    }

    /// The audit entries for the requests of everyone but the test itself.
    fn audit(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.dir.path().join("audit.log")).unwrap();
        let entries = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let is_pawls = |entry: &Value| entry["request"]["client_token"].as_str().is_some_and(|it| it != self.root);
        entries.filter(|entry| entry["type"] == "request" && is_pawls(entry)).collect()
    }

    /// The path of each of Pawl's requests so far.
    pub fn paths(&self) -> Vec<String> {
        self.audit().iter().map(|entry| entry["request"]["path"].as_str().unwrap().to_owned()).collect()
    }

    /// Pawl's writes so far, each as `operation path versions`. Asserts that only writes used the write token.
    #[track_caller]
    pub fn writes(&self) -> Vec<String> {
        let mut writes = Vec::new();
        for entry in self.audit() {
            let request = &entry["request"];
            let (operation, path) = (request["operation"].as_str().unwrap(), request["path"].as_str().unwrap());
            let is_write = !matches!(operation, "read" | "list");
            assert_eq!(entry["auth"]["policies"] == json!(["write"]), is_write, "wrong token: {entry:#}");
            let versions = request["data"].get("versions").map(|versions| format!(" {versions}"));
            writes.extend(is_write.then(|| format!("{operation} {path}{}", versions.unwrap_or_default())));
        }
        writes
    }
}

impl Drop for Vault {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// A free port that is followed by another, which Vault takes for its cluster.
fn free_ports() -> u16 {
    poll("two ports in a row are free", || {
        let first = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = first.local_addr().unwrap().port();
        TcpListener::bind(("127.0.0.1", port.checked_add(1)?)).ok().map(|_| port)
    })
}

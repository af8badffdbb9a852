//! A real API server and its etcd, with no controllers. Its audit log shows which requests Pawl made.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command};

use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::support::{Home, eventually, poll};

const MANUAL: &str = include_str!("../../../../docs/plugins/kubernetes.md");
const RBAC: &str = "/apis/rbac.authorization.k8s.io/v1";
const JSON: &str = "application/json";

/// Pawl's service accounts, each named after the manual's role for it.
const ACCOUNTS: [&str; 2] = ["pawl-read", "pawl-write"];

fn user(account: &str) -> String {
    format!("system:serviceaccount:default:{account}")
}

/// Killed on drop.
struct Server(Child);

impl Server {
    fn start(dir: &Path, program: &str, flags: &str) -> Self {
        let log = File::create(dir.join(format!("{program}.log"))).unwrap();
        let mut command = Command::new(program);
        command.args(flags.split_whitespace()).current_dir(dir).stdout(log.try_clone().unwrap()).stderr(log);
        Self(command.spawn().unwrap_or_else(|error| panic!("cannot start {program}: {error}; run scripts/test-full")))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub struct Cluster {
    /// The API server and then etcd, which is the order in which they must stop.
    servers: [Server; 2],
    dir: TempDir,
    url: String,
    admin: String,
    runtime: Runtime,
    /// The tokens for the manual's read role and write role, in that order.
    pub tokens: [String; 2],
}

impl Cluster {
    pub fn start() -> Self {
        let (dir, admin) = (TempDir::with_prefix("pawl-k8s-").unwrap(), format!("admin-{}", fastrand::u128(..)));
        let key = rcgen::KeyPair::generate().unwrap();
        let rules = json!([{"level": "Request", "users": ACCOUNTS.map(user)}]);
        for (name, contents) in [
            ("sa.key", key.serialize_pem()),
            ("sa.pub", key.public_key_pem()),
            ("tokens.csv", format!("{admin},admin,1,system:masters\n")),
            ("audit.json", json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}).to_string()),
        ] {
            fs::write(dir.path().join(name), contents).unwrap();
        }

        let free = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [store, peer, api] = free.map(|listener| listener.local_addr().unwrap());
        let etcd = format!(
            "--data-dir=etcd --listen-client-urls=http://{store} --advertise-client-urls=http://{store}
             --listen-peer-urls=http://{peer} --initial-advertise-peer-urls=http://{peer}
             --initial-cluster=default=http://{peer}"
        );
        let apiserver = format!(
            "--etcd-servers=http://{store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={}
             --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24 --cert-dir=certs
             --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-issuer=https://{api}
             --service-account-key-file=sa.pub --service-account-signing-key-file=sa.key
             --audit-policy-file=audit.json --audit-log-path=audit.log --audit-log-mode=blocking",
            api.port()
        );
        let etcd = Server::start(dir.path(), "etcd", &etcd);
        let servers = [Server::start(dir.path(), "kube-apiserver", &apiserver), etcd];
        let (url, runtime) = (format!("https://{api}"), Runtime::new().unwrap());
        let mut cluster = Self { servers, dir, url, admin, runtime, tokens: Default::default() };
        cluster.await_readiness();

        let roles: Vec<_> = MANUAL.split("```yaml").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
        let [read, write] = roles[..] else { panic!("the manual gives two roles") };
        cluster.tokens =
            [cluster.add_service_account(ACCOUNTS[0], read), cluster.add_service_account(ACCOUNTS[1], write)];
        cluster
    }

    fn await_readiness(&mut self) {
        eventually("the API server is ready", || {
            let stopped = self.servers.iter_mut().any(|server| server.0.try_wait().unwrap().is_some());
            assert!(!stopped, "a server has stopped:\n{}\n{}", self.read("etcd.log"), self.read("kube-apiserver.log"));
            let serves =
                |path| self.send(Method::GET, path, JSON, String::new()).is_some_and(|(status, _)| status == 200);
            serves("/readyz") && serves("/api/v1/namespaces/default")
        });
    }

    /// Makes a service account that has only this role, and returns its token.
    fn add_service_account(&self, name: &str, role: &str) -> String {
        let accounts = "/api/v1/namespaces/default/serviceaccounts";
        self.administer(Method::POST, &format!("{RBAC}/clusterroles"), "application/yaml", role.into());
        self.post(accounts, json!({"metadata": {"name": name}}));
        let binding = json!({
            "metadata": {"name": name},
            "roleRef": {"kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": "default", "name": name}],
        });
        self.post(&format!("{RBAC}/clusterrolebindings"), binding);
        self.post(&format!("{accounts}/{name}/token"), json!({"spec": {}}))["status"]["token"].as_str().unwrap().into()
    }

    /// A home that holds these tokens and trusts this cluster.
    pub fn home(&self, tokens: &[&str]) -> Home {
        let home = Home::new();
        fs::write(home.join("ca.pem"), self.read("certs/apiserver.crt")).unwrap();
        home.use_bundled_plugin("k8s", "kubernetes", &self.url, tokens, "ca_file = \"ca.pem\"");
        home.set_lifetime("wait", "100ms");
        home
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.dir.path().join(file)).unwrap_or_default()
    }

    /// Sends a request as the cluster's admin. None until the server has a certificate and listens.
    pub fn send(&self, method: Method, path: &str, content_type: &str, body: String) -> Option<(u16, Value)> {
        let trusted = reqwest::Certificate::from_pem_bundle(self.read("certs/apiserver.crt").as_bytes()).ok()?;
        let http = reqwest::Client::builder().no_proxy().tls_certs_only(trusted).build().ok()?;
        let request = http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.admin);
        self.runtime.block_on(async {
            let response = request.header("content-type", content_type).body(body).send().await.ok()?;
            Some((response.status().as_u16(), response.json().await.unwrap_or_default()))
        })
    }

    #[track_caller]
    pub fn administer(&self, method: Method, path: &str, content_type: &str, body: String) -> Value {
        let (status, reply) = self.send(method, path, content_type, body).unwrap();
        assert!(status < 300, "{status} for {path}: {reply}");
        reply
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Value {
        self.administer(Method::POST, path, JSON, body.to_string())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.administer(Method::GET, path, JSON, String::new())
    }

    #[track_caller]
    pub fn edit(&self, path: &str, patch: Value) {
        self.administer(Method::PATCH, path, "application/merge-patch+json", patch.to_string());
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.administer(Method::DELETE, path, JSON, String::new());
    }

    /// The audit events of Pawl's requests. One may be logged just after its reply, so this waits for all.
    pub fn requests(&self) -> Vec<Value> {
        poll("each request that began is in the audit log", || {
            let log = self.read("audit.log");
            let events =
                log.lines().map(|line| serde_json::from_str::<Value>(line).ok()).collect::<Option<Vec<_>>>()?;
            let (begun, ended): (Vec<_>, Vec<_>) = events.into_iter().partition(|it| it["stage"] == "RequestReceived");
            (begun.len() == ended.len()).then_some(ended)
        })
    }

    /// Pawl's writes in a namespace, each as `[verb, path, body]`. Asserts that only writes used the write token.
    #[track_caller]
    pub fn writes(&self, namespace: &str) -> Vec<Value> {
        let mut writes = Vec::new();
        for event in self.requests().iter().filter(|event| event["objectRef"]["namespace"] == namespace) {
            let is_write = event["verb"] != "get" && event["verb"] != "list";
            assert_eq!(event["user"]["username"], user(ACCOUNTS[usize::from(is_write)]), "wrong token: {event:#}");
            writes.extend(is_write.then(|| json!([event["verb"], event["requestURI"], event["requestObject"]])));
        }
        writes
    }
}

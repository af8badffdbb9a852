//! A PostgreSQL server of a test's own, and schemas in one.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::Command;

use tempfile::TempDir;

use super::Run;
use super::mock::Certificate;

/// When this holds a server's URL, every new home keeps its store there.
pub const SHARED_SERVER: &str = "PAWL_TEST_POSTGRES";
/// The password of the user `guarded`, who must also use TLS. The user `pawl` needs neither.
pub const PASSWORD: &str = "marker-pg-3c9d";
const NOBODY: u32 = 65_534;

/// A PostgreSQL server in a temporary directory. It is stopped on drop.
pub struct Cluster {
    pub port: u16,
    pub certificate: Certificate,
    dir: TempDir,
}

impl Cluster {
    pub fn start() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let cluster =
            Self { port, certificate: Certificate::new(), dir: TempDir::with_prefix("pawl-postgres-").unwrap() };
        let owner = rustix::process::geteuid().is_root().then_some(NOBODY);
        chown(cluster.dir.path(), owner, owner).unwrap();
        cluster.run("initdb", &["--username=pawl", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]);
        let settings = format!(
            "port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\nmax_connections = 300\nssl = on\n"
        );
        for (name, text) in [
            ("postgresql.conf", &*settings),
            ("pg_hba.conf", "host all pawl 127.0.0.1/32 trust\nhostssl all guarded 127.0.0.1/32 scram-sha-256\n"),
            ("server.crt", &cluster.certificate.pem),
            ("server.key", &cluster.certificate.key_pem),
        ] {
            let path = cluster.dir.path().join("data").join(name);
            fs::write(&path, text).unwrap();
            fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).and(chown(&path, owner, owner)).unwrap();
        }
        cluster.run("pg_ctl", &["start", "--log=log"]);
        psql(&cluster.url(), &format!("CREATE ROLE guarded LOGIN PASSWORD '{PASSWORD}'"));
        psql(&cluster.url(), "CREATE DATABASE guarded OWNER guarded");
        cluster
    }

    pub fn url(&self) -> String {
        format!("postgres://pawl@127.0.0.1:{}/postgres", self.port)
    }

    /// Ends it as a crash would, and starts it again.
    pub fn crash(&self) {
        self.run("pg_ctl", &["restart", "--mode=immediate", "--log=log"]);
    }

    fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).env("PGDATA", "data").current_dir(self.dir.path());
        // PostgreSQL refuses to run as root.
        if rustix::process::geteuid().is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }

    fn run(&self, program: &str, args: &[&str]) {
        Run::of(&mut self.command(program, args)).ok();
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        _ = self.command("pg_ctl", &["stop", "--mode=immediate"]).output();
    }
}

pub fn psql(url: &str, statements: &str) -> String {
    Run::of(Command::new("psql").args(["-XqAt", "-v", "ON_ERROR_STOP=1", "-c", statements, url])).ok().stdout
}

/// The URL of a new, empty schema.
pub fn new_schema(server: &str) -> String {
    let schema = format!("home_{}", fastrand::u64(..));
    psql(server, &format!("CREATE SCHEMA {schema}"));
    format!("{server}?options=-csearch_path%3D{schema}")
}

/// A new schema, if the suite is being run on PostgreSQL.
pub fn shared_schema() -> Option<String> {
    std::env::var(SHARED_SERVER).ok().map(|server| new_schema(&server))
}

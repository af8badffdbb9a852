//! mcp-hangar, an approval gateway: it holds a call until someone approves, and then passes it on.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::gated::{Gateway, RawClient};
use crate::support::eventually;

pub struct Hangar {
    process: Child,
    address: SocketAddr,
    dir: TempDir,
}

impl Hangar {
    /// On SQLite, with its rate limit out of the way and its logging and tracing off.
    pub fn start(program: &Path) -> Self {
        let (dir, address) = (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
        let remover = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bench/peers/remover.py");
        let config = json!({
            "persistence": {"backend": "sqlite", "sqlite": {"data_dir": dir.path().join("data")}},
            "mcp_servers": {"files": {"mode": "subprocess", "command": ["python3", remover], "max_concurrency": 32, "tools": {"approval_list": ["remove"]}}},
        });
        std::fs::write(dir.path().join("config.yaml"), config.to_string()).unwrap();
        let mut command = Command::new(program);
        command.args([
            "serve",
            "--http",
            "--config",
            "config.yaml",
            "--log-level",
            "ERROR",
            "--port",
            &address.port().to_string(),
        ]);
        command.envs([
            ("MCP_RATE_LIMIT_RPS", "100000"),
            ("MCP_RATE_LIMIT_BURST", "100000"),
            ("MCP_TRACING_ENABLED", "false"),
        ]);
        let process = command.current_dir(dir.path()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("Hangar listens", || TcpStream::connect(address).is_ok());
        Self { process, address, dir }
    }
}

impl Gateway for Hangar {
    fn dir(&self) -> PathBuf {
        self.dir.path().into()
    }

    fn caller(&self, _: usize) -> Box<dyn FnMut(&str) + '_> {
        let (mut agent, mut approver) = (RawClient::to(self.address, ""), RawClient::to(self.address, ""));
        Box::new(move |name| {
            let arguments = json!({"path": self.dir().join(name)});
            agent.send_call(
                "hangar_call",
                &json!({"calls": [{"mcp_server": "files", "tool": "remove", "arguments": arguments}]}).to_string(),
            );
            // Hangar sends no reply while it holds a call, so the approver has to poll for the request.
            let id = loop {
                approver.send("GET /api/approvals", "");
                let pending: Vec<Value> = serde_json::from_str(&approver.expect("[")).unwrap();
                match pending.iter().find(|request| request["arguments"] == arguments) {
                    Some(request) => break request["approval_id"].as_str().unwrap().to_owned(),
                    None => std::thread::sleep(std::time::Duration::from_millis(2 + 5 * pending.len() as u64)),
                }
            };
            approver.send(&format!("POST /api/approvals/{id}/resolve"), r#"{"decision":"approve"}"#);
            approver.expect("approved");
            agent.expect("removed");
        })
    }

    fn cycles_per_round(&self) -> usize {
        96
    }
}

impl Drop for Hangar {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

//! mcp-proxy, a gateway that relays calls and has no approvals.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::relay::Relay;
use super::trivial;
use crate::gated::RawClient;
use crate::support::eventually;

pub struct Proxy {
    process: Child,
    address: SocketAddr,
    _dir: TempDir,
}

impl Proxy {
    /// With no authentication, policy or audit, and its logging turned down.
    pub fn start(program: &Path) -> Self {
        let (dir, address) = (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
        let (file, port, [command, flag]) = (dir.path().join("proxy.toml"), address.port(), trivial::command());
        let config = toml::toml! {
            [proxy]
            name = "bench"
            separator = "_"
            listen = { host = "127.0.0.1", port = port }

            [observability]
            log_level = "error"

            [[backends]]
            name = "bench"
            transport = "stdio"
            command = command
            args = [flag]
        };
        std::fs::write(&file, config.to_string()).unwrap();
        let mut process = Command::new(program).arg("--config").arg(file).stdout(Stdio::null()).spawn().unwrap();
        eventually("mcp-proxy listens", || {
            assert!(process.try_wait().unwrap().is_none(), "mcp-proxy has exited");
            TcpStream::connect(address).is_ok()
        });
        Self { process, address, _dir: dir }
    }
}

impl Relay for Proxy {
    fn client(&self, _: usize) -> RawClient {
        RawClient::to(self.address, "").initialized("POST /")
    }

    fn pid(&self) -> u32 {
        self.process.id()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

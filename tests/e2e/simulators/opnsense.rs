//! A simulated OPNsense firewall on loopback, which follows the differences between releases of the API.
//!
//! Its LAN is 127.0.0.0/8, so that Pawl is a client on it. One key may only read, and the other
//! may write but not search states, so that a request under the wrong key fails.

#[path = "opnsense/api.rs"]
mod api;
#[path = "opnsense/firewall.rs"]
mod firewall;

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

pub use self::firewall::{Fault, Firewall, Release};
use crate::support::Home;
use crate::support::mock::HttpMock;

pub const READER: &str = "r3ad-k3y:r3ad-s3cr3t";
pub const WRITER: &str = "wr1te-k3y:wr1te-s3cr3t";

pub struct Simulator {
    pub server: HttpMock,
    firewall: Arc<Mutex<Firewall>>,
}

impl Simulator {
    pub fn start(release: Release) -> Self {
        let firewall = Arc::new(Mutex::new(Firewall::new(release)));
        let served = Arc::clone(&firewall);
        let simulator = Self { server: HttpMock::start(None, move |it| served.lock().respond(it)), firewall };
        let port = simulator.port();
        simulator.firewall().add_state("127.0.0.1", "127.0.0.1", port);
        simulator
    }

    pub fn port(&self) -> u16 {
        self.server.listener.address.port()
    }

    pub fn firewall(&self) -> MutexGuard<'_, Firewall> {
        self.firewall.lock()
    }

    /// A writable home whose instance `fw` is this firewall, with any further `keys`.
    pub fn home(&self, keys: &str) -> Home {
        let home = Home::new();
        home.use_bundled_plugin("fw", "opnsense", &self.server.url, &[READER, WRITER], keys);
        home
    }
}

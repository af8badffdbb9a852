//! TrueNAS 25.04, 25.10 and 26, as far as the plugin and the vendor's client use them.

mod errors;
mod query;
mod session;
mod state;
mod storage;
mod system;

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

pub use self::state::{Nas, Version};
use crate::support::Home;
use crate::support::mock::{Certificate, Listener};

/// The credentials of users with the documented read roles, the documented write roles, and every role.
pub const READER: &str = "reader:1-ReadKey7fQ2mXw9";
pub const WRITER: &str = "writer:2-WriteKey4kLp8Zr3";
pub const ADMIN: &str = "admin:3-AdminKey6vBn1Yt5";

/// A call as it arrived, with the user that its connection had logged in as.
#[derive(Clone, Debug)]
pub struct Call {
    pub user: Option<&'static str>,
    pub method: String,
    pub params: Value,
}

impl Call {
    fn is_write(&self) -> bool {
        let reads = [".query", ".list", ".info", ".version_short"];
        !(self.method.starts_with("auth.")
            || self.method.starts_with("core.")
            || reads.iter().any(|read| self.method.ends_with(read)))
    }
}

/// What goes wrong with one call.
#[derive(Clone, Debug)]
pub enum Fault {
    /// Does nothing, and drops the connection.
    DropBefore,
    /// Does the work, and drops the connection in place of replying.
    DropAfter,
    /// Does the work, replies, and then drops the connection.
    DropLater,
    /// Does nothing, and never replies.
    Silence,
    /// Does nothing, and gives this result.
    Result(Value),
    /// Does nothing, and fails for this reason.
    Error(String),
    /// Sends this message before doing the work.
    SendFirst(String),
}

/// What the simulator has seen, and what is to go wrong next.
#[derive(Default)]
struct Traffic {
    calls: Vec<Call>,
    faults: VecDeque<(String, Fault)>,
}

pub struct TrueNas {
    pub url: String,
    pub listener: Listener,
    nas: Arc<Mutex<Nas>>,
    traffic: Arc<Mutex<Traffic>>,
}

impl TrueNas {
    /// A system with the pool `tank`, the dataset `tank/data`, and a few services and alerts.
    pub fn start(version: Version, tls: Option<&Certificate>) -> Self {
        let (nas, traffic) = (Arc::new(Mutex::new(Nas::new(version))), Arc::<Mutex<Traffic>>::default());
        let shared = (Arc::clone(&nas), Arc::clone(&traffic));
        let listener = Listener::start(tls, move |stream| _ = session::serve(stream, &shared.0, &shared.1));
        let url = format!("{}://{}/api/current", if tls.is_some() { "wss" } else { "ws" }, listener.address);
        Self { url, listener, nas, traffic }
    }

    /// A writable home whose target is this simulator, with these credentials and further keys.
    pub fn home(&self, credentials: &[&str], keys: &str) -> Home {
        let home = Home::new();
        home.use_bundled_plugin("truenas", "truenas", &self.url, credentials, keys);
        home.set_lifetime("wait", "50ms");
        home
    }

    /// Its state, for a test to read or change directly.
    pub fn state(&self) -> MutexGuard<'_, Nas> {
        self.nas.lock()
    }

    /// Applies `fault` to the next call whose method ends with `method`.
    pub fn inject_fault(&self, method: &str, fault: Fault) {
        self.traffic.lock().faults.push_back((method.into(), fault));
    }

    /// Every call so far whose method holds `part`.
    pub fn calls(&self, part: &str) -> Vec<Call> {
        self.traffic.lock().calls.iter().filter(|call| call.method.contains(part)).cloned().collect()
    }

    /// Every call so far that is not known to be a read, allowed or not.
    pub fn writes(&self) -> Vec<Call> {
        self.calls("").into_iter().filter(Call::is_write).collect()
    }

    /// How many logins have been tried.
    pub fn logins(&self) -> usize {
        self.state().logins
    }
}

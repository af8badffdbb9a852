//! Running in production: backups, restores, upgrades, replicas, monitoring and a full disk.

mod disk;
mod inspection;
mod maintenance;
mod postgres;
mod restoring;
mod secret_key;
mod serving;
mod stopping;
mod unknown;
mod upgrading;

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::mock::{HttpMock, Response};
use crate::support::{ADD, Home, eventually, fixture};

const BUMP: &str = "counter_bump";

fn bump(tag: &str) -> Value {
    json!({"key": "k", "tag": tag})
}

/// Grants `local` nine uses of `secrets_add` without approval.
fn grant_secret_adds(home: &Home) {
    let terms = ["--caller", "local", "--tool", ADD, "--resource", "*", "--for", "1h", "--uses", "9"];
    home.pawl_as(&home.admin, &[&["grant", "add"], &terms[..]].concat()).ok();
}

/// The counter plugin's backend. Its replies can be delayed by locking `hold`.
struct Backend {
    mock: HttpMock,
    hold: Arc<Mutex<()>>,
    bumps: Arc<Mutex<Vec<String>>>,
}

impl Backend {
    /// Requests whose path starts with `held` wait until `hold` is free.
    fn for_home(home: &Home, held: &'static str, keys: &str) -> Self {
        let (hold, bumps) = (Arc::new(Mutex::new(())), Arc::<Mutex<Vec<String>>>::default());
        let (blocker, seen) = (Arc::clone(&hold), Arc::clone(&bumps));
        let mock = HttpMock::start(None, move |request| {
            seen.lock().extend(request.path().strip_prefix("/bumps/").map(String::from));
            drop(request.path().starts_with(held).then(|| blocker.lock()));
            Response::json(200, json!(0))
        });
        home.add_plugin("counter", &fixture("counter"), &format!("url = {:?}\n{keys}", mock.url));
        Self { mock, hold, bumps }
    }

    fn bumps(&self) -> Vec<String> {
        self.bumps.lock().clone()
    }

    fn await_bump(&self) {
        eventually("an effect arrives", || !self.bumps.lock().is_empty());
    }
}

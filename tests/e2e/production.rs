//! What operators rely on.

mod keeping;
mod postgres;
mod serving;
mod unknown;

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::support::mock::{HttpMock, Response};
use crate::support::{Home, eventually, fixture};

const BUMP: &str = "counter_bump";

fn bump(tag: &str) -> Value {
    json!({"key": "k", "tag": tag})
}

/// The counter plugin's backend. It answers nothing while `hold` is locked.
struct Backend {
    mock: HttpMock,
    hold: Arc<Mutex<()>>,
    bumps: Arc<Mutex<Vec<String>>>,
}

impl Backend {
    /// `held` starts the paths that wait for `hold`.
    fn for_home(home: &Home, held: &'static str, keys: &str) -> Self {
        let (hold, bumps) = (Arc::new(Mutex::new(())), Arc::<Mutex<Vec<String>>>::default());
        let (gate, seen) = (Arc::clone(&hold), Arc::clone(&bumps));
        let mock = HttpMock::start(None, move |request| {
            seen.lock().extend(request.path().strip_prefix("/bumps/").map(String::from));
            drop(request.path().starts_with(held).then(|| gate.lock()));
            Response::json(200, json!(0))
        });
        home.add_plugin("counter", &fixture("counter"), &format!("url = {:?}\n{keys}", mock.url));
        Self { mock, hold, bumps }
    }

    fn await_bump(&self) {
        eventually("an effect arrives", || !self.bumps.lock().is_empty());
    }
}

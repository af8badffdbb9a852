//! The harness: a scratch [`Home`], and the [`EntryPoint`]s through which an agent calls tools.
//!
//! ```ignore
//! let home = Home::new();
//! home.put_secret("KEY");
//! let client = home.client();
//! let plan = client.request("secrets_remove", named("KEY"));
//! home.approve(&plan).ok();
//! client.redeem(&plan).is("executed");
//! assert!(!home.has_secret("KEY"));
//! ```

mod client;
mod copies;
mod desktop;
mod entry_point;
mod home;
pub mod mock;
pub mod postgres;
mod run;
mod secrets;
mod statuses;
mod store;
mod terminal;
mod web;

use std::thread::sleep;
use std::time::{Duration, Instant};

pub use client::{Client, Revision};
pub use desktop::Desktop;
pub use entry_point::{Answer, EntryPoint, Plan};
pub use home::{Home, fixture, sha256};
pub use run::Run;
pub use secrets::{ADD, REMOVE, named, valued};
pub use statuses::{check_every_status, home_for_every_status};
pub use terminal::Terminal;
pub use web::{Agent, ConsoleSession, HttpConnection, Reply, Server};

/// How long a test waits for anything before it fails. It is long, to allow for loaded machines.
pub const TIMEOUT: Duration = Duration::from_secs(120);

/// Polls until `probe` finds something.
#[track_caller]
pub fn poll<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + TIMEOUT;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        sleep(Duration::from_millis(20));
    }
}

/// Polls until `condition` holds.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    poll(what, || condition().then_some(()));
}

/// Asserts that `text` holds each of `parts`.
#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

//! What every call has: its settings, a log and a way to wait.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use crate::{Error, Level, Result, host, json};

thread_local! {
    static SETTINGS: RefCell<String> = const { RefCell::new(String::new()) };
}

pub(crate) fn set_settings(settings: String) {
    SETTINGS.set(settings);
}

/// The instance's settings, as the type that [`export!`](crate::export) names.
pub fn settings<T: DeserializeOwned>() -> Result<T> {
    SETTINGS.with_borrow(|settings| json::from_host(settings, "the instance's settings"))
}

/// Writes a line to the host's log. A call may log 16 KiB; the rest is dropped.
pub fn log(level: Level, message: impl AsRef<str>) {
    host::log(level, message.as_ref());
}

/// Waits, within the call's deadline.
pub fn sleep(duration: Duration) {
    host::sleep(duration.as_millis().try_into().unwrap_or(u32::MAX));
}

/// Calls `look` until it returns `Some`, pausing a little longer each time. After `patience`, it gives
/// up with [`Error::Unavailable`], saying that it did not see `what`.
///
/// A backend that is unavailable is asked again, since it may only be restarting.
pub fn wait_for<T>(what: &str, patience: Duration, mut look: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let (began, mut slept, mut pause) = (Instant::now(), Duration::ZERO, Duration::from_millis(25));
    loop {
        let why = match look() {
            Ok(Some(found)) => return Ok(found),
            Ok(None) => String::new(),
            Err(Error::Unavailable(why)) => format!(": {why}"),
            Err(error) => return Err(error),
        };
        if began.elapsed().max(slept) + pause > patience {
            return Err(Error::unavailable(format!("did not see {what} within {patience:?}{why}")));
        }
        sleep(pause);
        slept += pause;
        pause = (pause * 2).min(Duration::from_secs(2));
    }
}

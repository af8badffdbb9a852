//! What every call has: its settings, a log and a way to wait.

use std::cell::RefCell;
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::{Level, Result, host, json};

thread_local! {
    static SETTINGS: RefCell<String> = const { RefCell::new(String::new()) };
}

pub(crate) fn set_settings(settings: String) {
    SETTINGS.set(settings);
}

/// The instance's settings, as the type that [`export!`](crate::export) names.
pub fn settings<T: DeserializeOwned>() -> Result<T> {
    SETTINGS.with_borrow(|settings| json::own(settings, "the instance's settings"))
}

/// Writes a line to the host's log. A call may log 16 KiB; the rest is dropped.
pub fn log(level: Level, message: impl AsRef<str>) {
    host::log(level, message.as_ref());
}

/// Waits, within the call's deadline.
pub fn sleep(duration: Duration) {
    host::sleep(duration.as_millis().try_into().unwrap_or(u32::MAX));
}

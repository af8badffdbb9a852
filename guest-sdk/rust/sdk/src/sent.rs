//! Confirming a write by reading back, since its reply may be lost or wrong.

use std::time::Duration;

use crate::{Error, Result, wait_for};

/// A write that may have taken effect.
#[derive(Clone, Debug)]
#[must_use = "the write has not been confirmed"]
pub enum Sent {
    /// The backend reported success.
    Acknowledged,
    /// No usable reply came, for this reason.
    Lost(Error),
}

impl Sent {
    /// Classifies the reply to an effect. [`Error::Unavailable`] becomes [`Sent::Lost`]; any other error is returned.
    pub fn of(reply: Result<()>) -> Result<Self> {
        match reply {
            Ok(()) => Ok(Self::Acknowledged),
            Err(lost @ Error::Unavailable(_)) => Ok(Self::Lost(lost)),
            Err(error) => Err(error),
        }
    }

    /// Fails if the reply was lost. Use it for a write that a read cannot confirm.
    pub fn acknowledged(self) -> Result<Self> {
        match self {
            Self::Acknowledged => Ok(self),
            Self::Lost(lost) => Err(lost),
        }
    }

    /// Calls `look` until it sees `what`, as [`wait_for`] does. If it never does, the write has failed only if it
    /// was acknowledged and the target can be read. Otherwise its outcome is unknown.
    pub fn confirm<T>(self, what: &str, patience: Duration, mut look: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        let mut readable = false;
        let seen = wait_for(what, patience, || {
            let seen = look();
            readable = seen.is_ok();
            seen
        });
        seen.map_err(|error| match self {
            Self::Lost(lost) => lost,
            Self::Acknowledged if readable => {
                Error::failed(format!("the backend reported success, but does not show {what}"))
            }
            Self::Acknowledged => Error::unavailable(format!("the write was accepted, but not confirmed: {error}")),
        })
    }
}

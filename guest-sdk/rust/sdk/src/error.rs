//! Why a tool did not succeed.

use std::fmt::{self, Display};

use crate::host::wit;

/// The result of a tool, or of a read that it makes.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a tool did not succeed. A model reads the message, so say what to do next.
///
/// `?` turns any standard error into [`Error::Failed`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// An argument is wrong in a way that its schema cannot say.
    Invalid(String),
    /// A guard has tripped. No one is prompted.
    Refused(String),
    /// The host does not allow this: a route that is not declared, a path that
    /// leads outside, a limit.
    Denied(String),
    /// The backend is down or slow, or its reply was lost. After an effect was
    /// sent, this makes the outcome `unknown`.
    Unavailable(String),
    /// The backend returned an error or a malformed reply, or the tool itself failed.
    Failed(String),
}

impl Error {
    /// An [`Error::Invalid`].
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Invalid(message.into())
    }

    /// An [`Error::Refused`].
    pub fn refused(message: impl Into<String>) -> Self {
        Self::Refused(message.into())
    }

    /// An [`Error::Unavailable`].
    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::Unavailable(message.into())
    }

    /// An [`Error::Failed`].
    pub fn failed(message: impl Into<String>) -> Self {
        Self::Failed(message.into())
    }

    /// Puts `context` before the message, keeping the kind of error.
    #[must_use]
    pub fn context(mut self, context: impl Display) -> Self {
        let (Self::Invalid(message)
        | Self::Refused(message)
        | Self::Denied(message)
        | Self::Unavailable(message)
        | Self::Failed(message)) = &mut self;
        *message = format!("{context}: {message}");
        self
    }

    // Not `From`: the blanket conversion would make every kind `Failed`.
    pub(crate) fn from_wit(error: wit::Error) -> Self {
        match error {
            wit::Error::Invalid(message) => Self::Invalid(message),
            wit::Error::Denied(message) => Self::Denied(message),
            wit::Error::Unavailable(message) => Self::Unavailable(message),
            wit::Error::Failed(message) => Self::Failed(message),
        }
    }

    pub(crate) fn into_wit(self) -> wit::Error {
        match self {
            Self::Invalid(message) => wit::Error::Invalid(message),
            Self::Refused(message) | Self::Denied(message) => wit::Error::Denied(message),
            Self::Unavailable(message) => wit::Error::Unavailable(message),
            Self::Failed(message) => wit::Error::Failed(message),
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Invalid(message)
        | Self::Refused(message)
        | Self::Denied(message)
        | Self::Unavailable(message)
        | Self::Failed(message)) = self;
        f.write_str(message)
    }
}

// `Error` must not implement `std::error::Error`, or this would overlap with the standard `From<T> for T`.
impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::Failed(error.to_string())
    }
}

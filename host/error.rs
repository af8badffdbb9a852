//! Errors that a person reads: one line of cause, and a remedy.

/// A result whose error is Pawl's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The class of an error, from which a server picks its status code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request or the configuration is wrong, or cannot be granted.
    Refused,
    /// The token belongs to no user.
    Unauthenticated,
    /// The principal's role does not allow this.
    Forbidden,
    /// The store could not be read or written. Nothing was changed.
    Store,
}

/// Why Pawl did not do something.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The broad class.
    pub kind: ErrorKind,
    /// The cause, as one lowercase line.
    pub message: String,
    /// What to do about it.
    pub help: Option<String>,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { kind: ErrorKind::Refused, message: message.into(), help: None }
    }

    pub(crate) fn store(cause: impl std::fmt::Display) -> Self {
        Self::new(format!("the store failed: {cause}"))
            .of(ErrorKind::Store)
            .help("check that the store is reachable and writable and has free space, then try again")
    }

    pub(crate) fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    pub(crate) fn of(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn unauthenticated() -> Self {
        Self::new("the token is not that of any user, or has ended")
            .of(ErrorKind::Unauthenticated)
            .help("ask an admin for a token")
    }

    /// Cause and remedy on one line, for logs.
    pub(crate) fn in_full(&self) -> String {
        match &self.help {
            Some(help) => format!("{}; {help}", self.message),
            None => self.message.clone(),
        }
    }
}

/// An error that is only reported, with its context and causes on one line.
impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::new(format!("{error:#}"))
    }
}

/// The innermost error, which is the most specific.
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

/// Why a plugin's call, or something that it asked of the host, did not succeed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// An argument is wrong.
    #[error("{0}")]
    Invalid(String),
    /// The host does not allow it.
    #[error("{0}")]
    Denied(String),
    /// A limit on memory or concurrency has been reached.
    #[error("{0} is busy")]
    Busy(String),
    /// The backend is down or slow.
    #[error("{0}")]
    Unavailable(String),
    /// The backend or the plugin reported a failure.
    #[error("{0}")]
    Failed(String),
    /// The plugin crashed, exceeded a limit or broke the contract, so it gave no result that can be trusted.
    #[error("the plugin {0}")]
    Broke(String),
}

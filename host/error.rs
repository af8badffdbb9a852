//! Errors that a person reads: one line of cause, and a remedy.

/// A result whose error is Pawl's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a door needs to know to pick a status code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request or the configuration is wrong, or cannot be granted.
    Refused,
    /// The token names nobody.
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

    /// Cause and remedy on one line, for logs.
    pub(crate) fn in_full(&self) -> String {
        match &self.help {
            Some(help) => format!("{}; {help}", self.message),
            None => self.message.clone(),
        }
    }
}

/// Says what was being done when a library's error came up.
pub(crate) trait Context<T> {
    fn context(self, doing: impl std::fmt::Display) -> Result<T>;
}

impl<T, E: std::fmt::Display> Context<T> for Result<T, E> {
    fn context(self, doing: impl std::fmt::Display) -> Result<T> {
        self.map_err(|cause| Error::new(format!("{doing}: {cause:#}")))
    }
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
    /// There is no room for the call.
    #[error("{0} is busy")]
    Busy(String),
    /// The backend is down or slow.
    #[error("{0}")]
    Unavailable(String),
    /// The backend or the plugin said no.
    #[error("{0}")]
    Failed(String),
    /// The plugin crashed, passed a limit or broke the contract, so it vouches for nothing.
    #[error("the plugin {0}")]
    Broke(String),
}

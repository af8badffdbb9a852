//! JSON text to and from types, with errors that tell bad arguments from bad replies.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::words::excerpt;
use crate::{Error, Result};

pub(crate) fn text(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

// Every parse is from a slice, so that a component holds one copy of the parser.
pub(crate) fn arguments<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_slice(text.as_bytes()).map_err(|error| Error::invalid(reason(&error)))
}

/// Parses JSON that the host supplied, such as the settings. `what` names it in the error.
pub(crate) fn from_host<T: DeserializeOwned>(text: &str, what: &str) -> Result<T> {
    serde_json::from_slice(text.as_bytes())
        .map_err(|error| Error::failed(format!("cannot read {what}: {}", reason(&error))))
}

pub(crate) fn reply<T: DeserializeOwned>(bytes: &[u8], request: &str) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|error| {
        Error::failed(format!("the backend answered nonsense to {request}: {}", excerpt(&reason(&error))))
    })
}

/// The error without its line and column, since whoever reads it never sees the JSON text.
fn reason(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let position = format!(" at line {} column {}", error.line(), error.column());
    message.strip_suffix(&position).unwrap_or(&message).to_owned()
}

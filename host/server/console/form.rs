//! Reading forms and queries.

use axum::body::{Body, Bytes};
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};

use super::layout;
use crate::error::Error;
use crate::server::listener::read_body;

const MAX_FORM: usize = 64 << 10;

/// A request's query.
pub struct Query<T>(pub T);

/// The fields that any of the console's forms may have.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Common {
    pub proof: Vec<String>,
    #[serde(deserialize_with = "trimmed")]
    pub token: Option<String>,
    /// A single-use code from `pawl console`. Only signing in takes one.
    pub code: Option<String>,
    #[serde(deserialize_with = "trimmed")]
    pub reason: Option<String>,
    #[serde(deserialize_with = "trimmed")]
    pub finding: Option<String>,
    next: String,
}

impl Common {
    /// Where to redirect afterwards. It is always a path in the console, so that a link cannot redirect elsewhere.
    pub fn next_path(&self) -> &str {
        let is_plain = self.next.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'/');
        if is_plain && self.next.starts_with('/') && !self.next.contains("//") { &self.next } else { "/" }
    }
}

/// Reads a text field without the spaces around it. A blank one counts as absent.
pub fn trimmed<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Some(String::deserialize(deserializer)?.trim().to_owned()).filter(|text| !text.is_empty()))
}

pub async fn read(body: Body) -> Result<Bytes, Response> {
    read_body(body, MAX_FORM).await.map_err(IntoResponse::into_response)
}

pub fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T, Response> {
    serde_html_form::from_bytes(text).map_err(|error| {
        let error = Error::new(format!("the form cannot be read: {error}")).help("reload the page, and send it again");
        layout::bare_failure(StatusCode::BAD_REQUEST, &error)
    })
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Response> {
        parse(parts.uri.query().unwrap_or_default().as_bytes()).map(Self)
    }
}

//! What a form or a query sends.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use url::form_urlencoded;

use crate::web::read_body;

const MAX_FORM: usize = 64 << 10;

/// A form's or a query's fields, in order.
pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn parse(text: impl AsRef<[u8]>) -> Self {
        Self(form_urlencoded::parse(text.as_ref()).into_owned().collect())
    }

    pub async fn read(body: Body) -> Result<Self, Response> {
        read_body(body, MAX_FORM).await.map(Self::parse).map_err(IntoResponse::into_response)
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0
            .iter()
            .filter(move |(key, _)| key == name)
            .map(|(_, value)| value.trim())
            .filter(|value| !value.is_empty())
    }

    pub fn get<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.all(name).next()
    }

    /// Where to go afterwards. It is always a path of the console's own, so that no link can send someone elsewhere.
    pub fn next_path(&self) -> &str {
        let plain = |path: &&str| path.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'/');
        self.get("next").filter(plain).filter(|path| path.starts_with('/') && !path.contains("//")).unwrap_or("/")
    }
}

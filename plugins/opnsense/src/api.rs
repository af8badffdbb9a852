//! Conventions that the whole API shares: searches, flags, escaped text and one-word replies.

use std::collections::BTreeMap;

use pawl_sdk::prelude::*;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

/// Rows per request. This keeps a page of rules well under the host's limit on a reply.
const PAGE_ROWS: usize = 1000;
/// The longest list that is read whole.
const MAX_ROWS: usize = 50_000;

/// How long to wait for a write to become visible to reads.
pub const READ_BACK_TIMEOUT: Duration = Duration::from_secs(1);

/// A write with no arguments. An empty body would be a 400.
pub fn command(path: impl Into<String>) -> http::Request {
    http::post(path).body(json!({}))
}

pub fn malformed_reply(what: impl std::fmt::Display) -> Error {
    Error::failed(format!("the backend answered nonsense: {what}"))
}

/// Undoes the escaping that the API applies to every string.
pub fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// A short hash of content that is too long to show.
pub fn digest(content: &Value) -> String {
    Sha256::digest(content.to_string()).iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

/// A string of a reply, unescaped.
pub fn text<'de, D: serde::Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    String::deserialize(from).map(|text| unescape(&text))
}

/// A boolean, in any of the forms that the API uses.
pub fn parse_bool(value: &Value) -> Option<bool> {
    match (value, value.as_str(), value.as_u64()) {
        (Value::Bool(set), ..) => Some(*set),
        (_, Some("1" | "yes"), _) | (_, _, Some(1)) => Some(true),
        (_, Some("0" | ""), _) | (_, _, Some(0)) => Some(false),
        _ => None,
    }
}

/// [`parse_bool`], for a field of a reply.
pub fn flag<'de, D: serde::Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    parse_bool(&Value::deserialize(from)?).ok_or_else(|| serde::de::Error::custom("expected 0 or 1"))
}

/// Fires the next effect, whose reply must have `word` under `key`.
pub fn fire(run: &mut Run, key: &str, word: &str) -> Result<Sent> {
    let reply: BTreeMap<String, Value> = match run.fire_http().and_then(|response| response.json()) {
        Ok(reply) => reply,
        Err(error) => return Sent::of(Err(error)),
    };
    match reply.get(key).and_then(Value::as_str).map(str::trim) {
        Some(said) if said == word => Ok(Sent::Acknowledged),
        said => Err(Error::failed(format!(
            "OPNsense answered `{}` instead of `{word}`; see its system log",
            words::excerpt(said.unwrap_or_default())
        ))),
    }
}

/// A query of one of the `search` endpoints.
pub struct Search {
    path: String,
    body: Value,
}

#[derive(Deserialize)]
pub struct Rows<T> {
    pub rows: Vec<T>,
    pub total: usize,
}

impl Search {
    pub fn new(path: impl Into<String>, phrase: &str) -> Self {
        Self { path: path.into(), body: json!({"searchPhrase": phrase}) }
    }

    pub fn with(mut self, key: &str, value: &str) -> Self {
        self.body[key] = value.into();
        self
    }

    /// The page of this index, counting from 0.
    pub fn fetch<T: DeserializeOwned>(&self, index: usize, size: usize) -> Result<Rows<T>> {
        let mut body = self.body.clone();
        body["current"] = (index + 1).into();
        body["rowCount"] = size.into();
        let page: Rows<T> = http::post(&self.path).body(body).send()?.json()?;
        if page.rows.len() != page.total.saturating_sub(index * size).min(size) {
            return Err(malformed_reply(format!("the rows of {} do not add up to its total", self.path)));
        }
        Ok(page)
    }

    pub fn all<T: DeserializeOwned>(&self) -> Result<Vec<T>> {
        let Rows { mut rows, total } = self.fetch(0, PAGE_ROWS)?;
        if total > MAX_ROWS {
            return Err(Error::failed(format!("{} has {total} rows, and the limit is {MAX_ROWS}", self.path)));
        }
        for index in 1..total.div_ceil(PAGE_ROWS) {
            rows.extend(self.fetch(index, PAGE_ROWS)?.rows);
        }
        Ok(rows)
    }

    /// The page that a caller asked for, which spans at most two of the backend's.
    pub fn page<T: DeserializeOwned>(&self, paging: &Paging) -> Result<Page<T>> {
        let (offset, size) = (paging.offset()?, paging.limit + 1);
        let (index, skipped) = (offset / size, offset % size);
        let Rows { mut rows, total } = self.fetch(index, size)?;
        if skipped > 0 && total.saturating_sub(index * size) > size {
            rows.extend(self.fetch(index + 1, size)?.rows);
        }
        paging.page(rows.into_iter().skip(skipped))
    }
}

//! Values that a plugin may name but never see: spliced in on the way out, redacted on the way back.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use memchr::memmem;
use serde_json::{Value, json};

use crate::error::Fault;

const MARKER: &str = "$secret";
const REDACTED: &str = "[redacted]";

/// What stands in for the secret of this name.
pub fn marker(name: &str) -> Value {
    json!({ MARKER: name })
}

/// Secrets by name. It has no `Debug`, so that it cannot be logged.
#[derive(Clone, Default)]
pub struct Secrets(pub BTreeMap<String, String>);

impl Secrets {
    /// A copy of `payload` with each marker replaced by its secret.
    pub fn splice(&self, payload: &Value) -> Result<Value, Fault> {
        Ok(match payload {
            Value::Object(fields) if fields.contains_key(MARKER) => {
                let secret = fields[MARKER].as_str().filter(|_| fields.len() == 1).and_then(|name| self.0.get(name));
                secret.ok_or_else(|| Fault::Denied(format!("{payload} names no secret argument")))?.as_str().into()
            }
            Value::Object(fields) => fields
                .iter()
                .map(|(name, field)| Ok((name.clone(), self.splice(field)?)))
                .collect::<Result<_, Fault>>()
                .map(Value::Object)?,
            Value::Array(items) => items.iter().map(|item| self.splice(item)).collect::<Result<_, _>>()?,
            other => other.clone(),
        })
    }

    pub fn redactor(&self) -> Redactor {
        Redactor(Vec::new()).hiding(self.0.values())
    }
}

/// Finds secrets, in the spellings in which a backend is likely to echo them.
pub struct Redactor(Vec<String>);

impl Redactor {
    pub fn hiding(mut self, secrets: impl IntoIterator<Item: AsRef<str>>) -> Self {
        for secret in secrets {
            let secret = secret.as_ref();
            self.0.extend([
                secret.to_owned(),
                crate::json::to_text(&secret).trim_matches('"').to_owned(),
                url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
            ]);
            self.0.extend([STANDARD_NO_PAD, URL_SAFE_NO_PAD].iter().flat_map(|engine| in_base64(secret, engine)));
        }
        self.0.retain(|spelling| !spelling.is_empty());
        self.0.sort();
        self.0.dedup();
        self
    }

    pub fn text(&self, text: String) -> String {
        String::from_utf8(self.mask(text.into())).expect("a secret is text, and so matches whole characters")
    }

    /// All are found before any is replaced, so that one secret that overlaps another hides no part of it.
    fn mask(&self, bytes: Vec<u8>) -> Vec<u8> {
        let places =
            self.0.iter().flat_map(|secret| memmem::find_iter(&bytes, secret).map(|at| (at, at + secret.len())));
        let mut places: Vec<_> = places.collect();
        if places.is_empty() {
            return bytes;
        }
        places.sort_unstable();
        let (mut masked, mut rest) = (Vec::with_capacity(bytes.len()), 0);
        for (start, end) in places {
            if start >= rest {
                masked.extend([&bytes[rest..start], REDACTED.as_bytes()].concat());
            }
            rest = rest.max(end);
        }
        masked.extend(&bytes[rest..]);
        masked
    }

    /// Redacts a reply. JSON is decoded first, so that no escape hides a secret and the result is still JSON.
    pub fn bytes(&self, bytes: Vec<u8>) -> Vec<u8> {
        let shows = |secret: &String| memmem::find(&bytes, secret.as_bytes()).is_some();
        if self.0.is_empty() || !(self.0.iter().any(shows) || memchr::memchr(b'\\', &bytes).is_some()) {
            return bytes;
        }
        if let Ok(value) = serde_json::from_slice(&bytes) {
            return self.value(value).to_string().into();
        }
        self.mask(bytes)
    }

    fn value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(text).into(),
            Value::Number(number) if self.0.contains(&number.to_string()) => REDACTED.into(),
            Value::Array(items) => items.into_iter().map(|item| self.value(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(name, field)| (self.text(name), self.value(field))).collect()
            }
            other => other,
        }
    }
}

/// How a secret looks in base64: by itself, and at each of the three offsets that it can have in a longer text.
fn in_base64(secret: &str, engine: &impl Engine) -> impl Iterator<Item = String> {
    let inside = (0..3).filter_map(|offset| secret.as_bytes().get(offset..)).map(|rest| &rest[..rest.len() / 3 * 3]);
    // A shorter piece would turn up by chance.
    [secret.as_bytes()].into_iter().chain(inside.filter(|piece| piece.len() >= 6)).map(|piece| engine.encode(piece))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redacted(reply: &str) -> String {
        let redactor = Secrets::default().redactor().hiding(["p/ss\"wörd", "123456"]);
        String::from_utf8_lossy(&redactor.bytes(reply.into())).into_owned()
    }

    #[test]
    fn no_spelling_gets_through() {
        assert_eq!(redacted(r#"{"a":"is p\/ss\"w\u00f6rd!"}"#), r#"{"a":"is [redacted]!"}"#);
        assert_eq!(redacted("[123456,1234]"), r#"["[redacted]",1234]"#);
        assert_eq!(redacted("<p>p%2Fss%22w%C3%B6rd MTIzNDU2</p>"), "<p>[redacted] [redacted]</p>");
    }

    #[test]
    fn a_secret_that_overlaps_another_leaves_none_of_it() {
        let redactor = Secrets::default().redactor().hiding(["the rejected token was h", "hunter2"]);
        assert_eq!(redactor.text("401: the rejected token was hunter2.".into()), "401: [redacted].");
    }

    #[test]
    fn base64_hides_no_secret_at_any_offset() {
        for before in ["", "a", "ab", "Bearer "] {
            assert!(redacted(&STANDARD_NO_PAD.encode(format!("{before}p/ss\"wörd!"))).contains(REDACTED), "{before}");
        }
    }

    #[test]
    fn only_a_known_marker_is_spliced() {
        let secrets = Secrets([("value".into(), "hunter2".into())].into());
        assert_eq!(secrets.splice(&json!({"a": [marker("value")]})).ok(), Some(json!({"a": ["hunter2"]})));
        assert!(secrets.splice(&marker("credential")).is_err());
    }
}

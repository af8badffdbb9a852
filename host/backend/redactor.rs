//! Finding secrets in text and in JSON, and replacing them without altering anything else.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use memchr::{memchr, memchr2, memmem};
use serde::de::IgnoredAny;

use super::escapes::Unescaped;
use crate::json;

const REDACTED: &str = "[redacted]";
/// In text that may be truncated, a prefix of a secret is redacted if it has at least this many bytes.
const SHORTEST_PREFIX: usize = 8;

/// Secrets, in the spellings in which a backend is likely to echo them.
#[derive(Clone, Default)]
pub struct Redactor(Vec<String>);

impl Redactor {
    pub fn with_secrets(mut self, secrets: impl IntoIterator<Item: AsRef<str>>) -> Self {
        for secret in secrets {
            let secret = secret.as_ref();
            let quoted = json::to_text(&secret);
            self.0.extend([
                secret.to_owned(),
                // The SDK replaces control characters with spaces when it quotes a reply.
                secret.replace(char::is_control, " "),
                quoted.get(1..quoted.len() - 1).unwrap_or_default().to_owned(),
                url::form_urlencoded::byte_serialize(secret.as_bytes()).collect(),
            ]);
            self.0.extend([STANDARD_NO_PAD, URL_SAFE_NO_PAD].iter().flat_map(|engine| in_base64(secret, engine)));
        }
        self.0.retain(|spelling| !spelling.is_empty());
        self.0.sort();
        self.0.dedup();
        self
    }

    /// Whether [`text`](Self::text) would change this.
    pub fn finds_in_text(&self, text: &str) -> bool {
        let text = text.as_bytes();
        self.finds(text) || Unescaped::of(text).is_some_and(|unescaped| self.finds(&unescaped.bytes))
    }

    /// Whether [`body`](Self::body) would change this.
    pub fn finds_in_body(&self, body: &[u8]) -> bool {
        !self.edits(body).is_empty()
    }

    pub fn text(&self, text: String) -> String {
        self.mask_text(text, usize::MAX)
    }

    /// Redacts a plugin's message, which may quote a secret and be truncated in the middle of it.
    pub fn message(&self, text: String) -> String {
        self.mask_text(text, SHORTEST_PREFIX)
    }

    /// Redacts bytes that may be JSON. If they are, they stay so, and only the tokens that hold a secret change.
    pub fn body(&self, body: Vec<u8>) -> Vec<u8> {
        let edits = self.edits(&body);
        apply(body, edits)
    }

    /// The same, for text.
    pub fn json(&self, text: String) -> String {
        into_text(self.body(text.into()))
    }

    fn finds(&self, bytes: &[u8]) -> bool {
        self.0.iter().any(|spelling| memmem::find(bytes, spelling.as_bytes()).is_some())
    }

    fn mask_text(&self, text: String, shortest: usize) -> String {
        let edits = self.masks(text.as_bytes(), shortest);
        into_text(apply(text.into(), edits))
    }

    /// The ranges that hold a whole secret, or a prefix of one that is at least `shortest` bytes long.
    fn matches(&self, bytes: &[u8], shortest: usize) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        for spelling in self.0.iter().map(String::as_bytes) {
            let mut from = 0;
            let finder = memmem::Finder::new(&spelling[..spelling.len().min(shortest)]);
            while let Some(start) = finder.find(&bytes[from..]).map(|at| from + at) {
                from = start + spelling.iter().zip(&bytes[start..]).take_while(|(a, b)| a == b).count();
                places.push(start..from);
            }
        }
        places
    }

    /// All matches are found before any is replaced, so that overlapping secrets are both redacted in full.
    fn masks(&self, bytes: &[u8], shortest: usize) -> Vec<Edit> {
        let mut places = self.matches(bytes, shortest);
        if let Some(unescaped) = Unescaped::of(bytes) {
            places.extend(self.matches(&unescaped.bytes, shortest).into_iter().map(|it| unescaped.in_original(it)));
        }
        places.sort_unstable_by_key(|place| place.start);
        places.dedup_by(|later, earlier| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        places.into_iter().map(|place| (place, None)).collect()
    }

    fn edits(&self, body: &[u8]) -> Vec<Edit> {
        if self.0.is_empty() || !(self.finds(body) || memchr(b'\\', body).is_some()) {
            return Vec::new();
        } else if serde_json::from_slice::<IgnoredAny>(body).is_err() {
            return self.masks(body, usize::MAX);
        }
        scalars(body).filter_map(|place| Some((place.clone(), Some(self.scalar(&body[place])?)))).collect()
    }

    /// What replaces a JSON string or number, if it holds a secret. It is decoded, so that no escape hides one.
    fn scalar(&self, token: &[u8]) -> Option<String> {
        let [b'"', inner @ .., b'"'] = token else {
            return self.0.iter().any(|spelling| spelling.as_bytes() == token).then(|| json::to_text(&REDACTED));
        };
        let decoded = memchr(b'\\', inner).and_then(|_| serde_json::from_slice::<String>(token).ok());
        let text = decoded.map_or_else(|| String::from_utf8_lossy(inner), Into::into);
        self.finds_in_text(&text).then(|| json::to_text(&self.text(text.into())))
    }
}

/// A range to replace, and its replacement if that is not [`REDACTED`].
type Edit = (Range<usize>, Option<String>);

/// The edits are in order, and do not overlap.
fn apply(bytes: Vec<u8>, edits: Vec<Edit>) -> Vec<u8> {
    if edits.is_empty() {
        return bytes;
    }
    let (mut edited, mut rest) = (Vec::with_capacity(bytes.len()), 0);
    for (place, replacement) in edits {
        edited.extend(&bytes[rest..place.start]);
        edited.extend(replacement.as_deref().unwrap_or(REDACTED).as_bytes());
        rest = place.end;
    }
    edited.extend(&bytes[rest..]);
    edited
}

fn into_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
}

/// Where each string, with its quotes, and each number lies in valid JSON.
fn scalars(json: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + json[end..].iter().position(|byte| matches!(byte, b'"' | b'-' | b'0'..=b'9'))?;
        end = start + 1;
        if json[start] != b'"' {
            end += json[end..].iter().take_while(|byte| byte.is_ascii_digit() || b".eE+-".contains(byte)).count();
            return Some(start..end);
        }
        loop {
            end += memchr2(b'"', b'\\', json.get(end..)?)? + 1;
            if json[end - 1] == b'"' {
                return Some(start..end);
            }
            end += 1;
        }
    })
}

/// How a secret looks in base64: by itself, and at each of the three offsets that it can have in a longer text.
fn in_base64(secret: &str, engine: &impl Engine) -> impl Iterator<Item = String> {
    let inside = (0..3).filter_map(|offset| secret.as_bytes().get(offset..)).map(|rest| &rest[..rest.len() / 3 * 3]);
    // A shorter piece could match by chance.
    [secret.as_bytes()].into_iter().chain(inside.filter(|piece| piece.len() >= 6)).map(|piece| engine.encode(piece))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redacted(reply: &str) -> String {
        Redactor::default().with_secrets(["p/ss\"wörd", "123456"]).json(reply.into())
    }

    #[test]
    fn no_spelling_gets_through() {
        assert_eq!(redacted(r#"{"a":"is p\/ss\"w\u00f6rd!"}"#), r#"{"a":"is [redacted]!"}"#);
        assert_eq!(redacted("[123456,1234]"), r#"["[redacted]",1234]"#);
        assert_eq!(redacted("<p>p%2Fss%22w%C3%B6rd MTIzNDU2</p>"), "<p>[redacted] [redacted]</p>");
    }

    #[test]
    fn the_rest_of_a_reply_keeps_its_bytes() {
        let reply = r#"{"z": 18446744073709551617, "a": ["\u00e9\\", 1.10, -1e400, true, "\ud800"], "a": "?"}"#;
        assert_eq!(redacted(reply), reply);
        assert_eq!(redacted(&reply.replace('?', "123456")), reply.replace('?', REDACTED));
    }

    #[test]
    fn a_secret_that_overlaps_another_leaves_none_of_it() {
        let redactor = Redactor::default().with_secrets(["the rejected token was h", "hunter2"]);
        assert_eq!(redactor.text("401: the rejected token was hunter2.".into()), "401: [redacted].");
    }

    #[test]
    fn a_message_that_was_cut_within_a_secret_loses_what_is_left() {
        let redactor = Redactor::default().with_secrets(["correct-horse-battery"]);
        assert_eq!(redactor.message("correct? it said correct-horse-ba…".into()), "correct? it said [redacted]…");
    }

    #[test]
    fn no_escape_hides_a_secret_in_a_reply_that_is_quoted() {
        let redactor = Redactor::default().with_secrets(["a&b/c😀"]);
        let quote = r#"said \q\n{"old": "a\u0026b\/c\ud83d\ude00", "é": "\ud800\u00"#;
        assert_eq!(redactor.message(quote.into()), r#"said \q\n{"old": "[redacted]", "é": "\ud800\u00"#);
        assert!(redactor.finds_in_body(json::to_text(&quote).as_bytes()));
    }

    #[test]
    fn base64_hides_no_secret_at_any_offset() {
        for before in ["", "a", "ab", "Bearer "] {
            assert!(redacted(&STANDARD_NO_PAD.encode(format!("{before}p/ss\"wörd!"))).contains(REDACTED), "{before}");
        }
    }
}

//! Which HTTP paths a plugin may request, and how a read route matches them.
//!
//! The Rust SDK's test kit compiles this file too, through a link, so that it follows the same rules as the
//! host. It may therefore use only the crates that the SDK depends on, and nothing from `crate::`.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

/// One segment of a read route's path.
pub enum Segment {
    Literal(String),
    /// `*`: any one segment.
    One,
    /// `**`: all the remaining segments.
    Rest,
}

/// Splits a path, refusing any that a server could resolve to a different path.
pub fn segments(path: &str) -> Result<Vec<&str>, String> {
    let refuse = |why: &str| format!("the path `{path}` {why}");
    let inner = path.strip_prefix('/').ok_or_else(|| refuse("does not start with `/`"))?;
    let mut segments: Vec<_> = inner.split('/').collect();
    // Many APIs require a final slash, and it cannot lead outside the route, so it is allowed.
    let slash = segments.pop_if(|last| last.is_empty());
    for segment in &segments {
        // Some servers decode twice, and some drop what follows a semicolon.
        let decoded = percent_decode_str(segment).decode_utf8_lossy();
        let dots = |part: &str| matches!(part.split(';').next(), Some("" | "." | ".."));
        if decoded.split(['/', '\\']).any(dots) || decoded.contains(char::is_control) {
            return Err(refuse("has an empty, `.` or `..` segment, or a control code"));
        }
    }
    segments.extend(slash);
    Ok(segments)
}

/// Parses a read route's path, replacing each `{name}` with the value of that setting.
pub fn pattern(path: &str, settings: &Map<String, Value>) -> Result<Vec<Segment>, String> {
    let parts = segments(path).map_err(|fault| format!("a read route is unsound: {fault}"))?;
    let mut pattern = Vec::new();
    for (position, &part) in parts.iter().enumerate() {
        match (part, part.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'))) {
            ("*", _) => pattern.push(Segment::One),
            ("**", _) if position + 1 == parts.len() => pattern.push(Segment::Rest),
            ("**", _) => return Err(format!("the read route `{path}` has `**` before its end")),
            (_, Some(name)) => {
                let value = settings.get(name).and_then(Value::as_str);
                let value = value.ok_or_else(|| format!("the read route `{path}` needs `settings.{name}`"))?;
                // A setting is taken literally, so that a `*` in its value is not a wildcard.
                pattern.extend(value.trim_matches('/').split('/').map(|part| Segment::Literal(part.into())));
            }
            _ => pattern.push(Segment::Literal(part.into())),
        }
    }
    Ok(pattern)
}

pub fn matches(pattern: &[Segment], path: &[&str]) -> bool {
    match (pattern, path) {
        ([], []) | ([Segment::Rest], _) => true,
        ([Segment::One, pattern @ ..], [segment, path @ ..]) => !segment.is_empty() && matches(pattern, path),
        ([Segment::Literal(literal), pattern @ ..], [segment, path @ ..]) => {
            literal == segment && matches(pattern, path)
        }
        _ => false,
    }
}

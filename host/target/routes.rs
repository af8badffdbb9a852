//! The paths that a plugin may spell, and the reads that its manifest allows.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

use crate::contract::Route;
use crate::error::Fault;
use crate::plan::{HttpRequest, Method};

#[derive(Default)]
pub struct Routes {
    http: Vec<(Method, Vec<Segment>)>,
    rpc: Vec<String>,
}

enum Segment {
    Literal(String),
    One,
    Rest,
}

/// Splits a path, refusing any that a server could read as leading elsewhere.
pub fn segments(path: &str) -> Result<Vec<&str>, Fault> {
    let refuse = |why: &str| Fault::Denied(format!("the path `{path}` {why}"));
    let inner = path.strip_prefix('/').ok_or_else(|| refuse("does not start with `/`"))?;
    let mut segments: Vec<_> = inner.split('/').collect();
    // A final slash is part of many APIs' spelling, and leads nowhere.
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

impl Routes {
    pub fn new(reads: &[Route], settings: &Map<String, Value>) -> Result<Self, String> {
        let mut routes = Self::default();
        for read in reads {
            match read {
                Route::Http(route) => routes.http.push((route.method.into(), pattern(&route.path, settings)?)),
                Route::Rpc(method) => routes.rpc.push(method.clone()),
            }
        }
        Ok(routes)
    }

    pub fn allow_http(&self, HttpRequest { method, path, .. }: &HttpRequest) -> Result<(), Fault> {
        let segments = segments(path)?;
        if self.http.iter().any(|(allowed, pattern)| allowed == method && matches(pattern, &segments)) {
            return Ok(());
        }
        let line = match method {
            Method::Get => format!("Route::get({path:?})"),
            _ => format!("Route::http(Method::{method:?}, {path:?})"),
        };
        Err(denial(&format!("{method} {path}"), &line))
    }

    /// The first GET that has no wildcard, with which to try a credential.
    pub fn probe(&self) -> Option<HttpRequest> {
        let literal =
            |segment: &Segment| if let Segment::Literal(name) = segment { Some(format!("/{name}")) } else { None };
        let mut gets = self.http.iter().filter(|(method, _)| *method == Method::Get);
        let path = gets.find_map(|(_, pattern)| pattern.iter().map(literal).collect())?;
        Some(HttpRequest { method: Method::Get, path, query: Vec::new(), headers: Vec::new(), body: None })
    }

    pub fn allow_rpc(&self, method: &str) -> Result<(), Fault> {
        if self.rpc.iter().any(|allowed| allowed == method) {
            return Ok(());
        }
        Err(denial(method, &format!("Route::rpc({method:?})")))
    }
}

fn denial(read: &str, line: &str) -> Fault {
    Fault::Denied(format!("the manifest does not allow the read `{read}`; to allow it, add `{line}` to its routes"))
}

fn pattern(path: &str, settings: &Map<String, Value>) -> Result<Vec<Segment>, String> {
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
                // A setting is taken literally, so that a `*` in one widens nothing.
                pattern.extend(value.trim_matches('/').split('/').map(|part| Segment::Literal(part.into())));
            }
            _ => pattern.push(Segment::Literal(part.into())),
        }
    }
    Ok(pattern)
}

fn matches(pattern: &[Segment], path: &[&str]) -> bool {
    match (pattern, path) {
        ([], []) | ([Segment::Rest], _) => true,
        ([Segment::One, pattern @ ..], [segment, path @ ..]) => !segment.is_empty() && matches(pattern, path),
        ([Segment::Literal(literal), pattern @ ..], [segment, path @ ..]) => {
            literal == segment && matches(pattern, path)
        }
        _ => false,
    }
}

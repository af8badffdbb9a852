//! The reads that a plugin's manifest allows.

use serde_json::{Map, Value};

use super::paths::{Segment, matches, pattern, segments};
use crate::error::Fault;
use crate::plan::{HttpRequest, Method};

/// A read that needs no approval.
pub enum Route {
    /// A method, and a pattern for the path.
    Http(Method, String),
    Rpc(String),
}

#[derive(Default)]
pub struct Routes {
    http: Vec<(Method, Vec<Segment>)>,
    rpc: Vec<String>,
}

impl Routes {
    pub fn new(reads: &[Route], settings: &Map<String, Value>) -> Result<Self, String> {
        let mut routes = Self::default();
        for read in reads {
            match read {
                Route::Http(method, path) => routes.http.push((*method, pattern(path, settings)?)),
                Route::Rpc(method) => routes.rpc.push(method.clone()),
            }
        }
        Ok(routes)
    }

    pub fn allow_http(&self, HttpRequest { method, path, .. }: &HttpRequest) -> Result<(), Fault> {
        let segments = segments(path).map_err(Fault::Denied)?;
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

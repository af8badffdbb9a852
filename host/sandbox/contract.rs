//! The host's side of `wit/`, and the conversion of a plugin's answers to checked values.

use serde_json::Value;

pub use generated::pawl::plugin::types::*;
pub use generated::pawl::plugin::{effects, files, net, runtime, types};
pub use generated::{Plugin, PluginPre};

use crate::error::Fault;
use crate::text::truncate;
use crate::{backend, json, plan};

/// The most changes, and the most effects, in a plan.
const MAX_PLAN_ITEMS: usize = 1000;
/// The longest message taken from a plugin.
const MAX_MESSAGE: usize = 2048;
/// The longest resource name, which has to fit in a database's index.
const MAX_RESOURCE: usize = 2048;

mod generated {
    wasmtime::component::bindgen!({
        path: "wit",
        imports: { default: async | trappable },
        exports: { default: async },
        with: { "pawl:plugin/effects.approved": super::Approved },
        additional_derives: [serde::Serialize, serde::Deserialize],
    });
}

/// The right to send the effect at this position of a running plan.
pub struct Approved(pub usize);

/// A plugin's message, truncated to `MAX_MESSAGE`.
pub fn message(text: String) -> String {
    truncate(text, MAX_MESSAGE)
}

/// Parses JSON that a plugin reports, in which a number out of range becomes a string. `what` names it in the fault.
pub fn parse(what: &str, text: &str) -> Result<Value, Fault> {
    json::parse_report(text).map_err(|why| malformed(what, &why))
}

/// Parses JSON that a plugin wants sent or acted on, in which every number must keep its value.
pub fn parse_exact(what: &str, text: &str) -> Result<Value, Fault> {
    json::parse(text).map_err(|why| malformed(what, &why))
}

fn malformed(what: &str, why: &str) -> Fault {
    Fault::Broke(format!("gave {what} that is {why}"))
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(why) => Self::Invalid(message(why)),
            Error::Denied(why) => Self::Denied(message(why)),
            Error::Unavailable(why) => Self::Unavailable(message(why)),
            Error::Failed(why) => Self::Failed(message(why)),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Invalid(why) => Self::Invalid(why),
            Fault::Denied(why) | Fault::Broke(why) => Self::Denied(why),
            Fault::Unavailable(why) => Self::Unavailable(why),
            Fault::Failed(why) => Self::Failed(why),
            busy @ Fault::Busy(_) => Self::Unavailable(busy.to_string()),
        }
    }
}

impl From<Risk> for plan::Risk {
    fn from(risk: Risk) -> Self {
        match risk {
            Risk::Low => Self::Low,
            Risk::Medium => Self::Medium,
            Risk::High => Self::High,
        }
    }
}

impl From<Method> for plan::Method {
    fn from(method: Method) -> Self {
        match method {
            Method::Get => Self::Get,
            Method::Head => Self::Head,
            Method::Post => Self::Post,
            Method::Put => Self::Put,
            Method::Patch => Self::Patch,
            Method::Delete => Self::Delete,
        }
    }
}

impl From<FilePath> for plan::FilePath {
    fn from(FilePath { dir, path }: FilePath) -> Self {
        Self { dir, path }
    }
}

impl From<FileWrite> for plan::FileWrite {
    fn from(FileWrite { file, contents }: FileWrite) -> Self {
        let contents = match contents {
            FileContents::Text(text) => text.into(),
            FileContents::Secret(name) => backend::marker(&name),
        };
        Self { file: file.into(), contents }
    }
}

impl TryFrom<HttpRequest> for plan::HttpRequest {
    type Error = Fault;

    fn try_from(HttpRequest { method, path, query, headers, body }: HttpRequest) -> Result<Self, Fault> {
        let body = body.map(|body| parse_exact("a request body", &body)).transpose()?;
        Ok(Self { method: method.into(), path, query, headers, body })
    }
}

impl TryFrom<RpcRequest> for plan::RpcRequest {
    type Error = Fault;

    fn try_from(RpcRequest { method, params }: RpcRequest) -> Result<Self, Fault> {
        Ok(Self { method, params: parse_exact("a parameter list", &params)? })
    }
}

impl TryFrom<Effect> for plan::Effect {
    type Error = Fault;

    fn try_from(effect: Effect) -> Result<Self, Fault> {
        Ok(match effect {
            Effect::Http(request) => Self::Http(request.try_into()?),
            Effect::Rpc(request) => Self::Rpc(request.try_into()?),
            Effect::CreateFile(write) => Self::CreateFile(write.into()),
            Effect::ReplaceFile(write) => Self::ReplaceFile(write.into()),
            Effect::RemoveFile(file) => Self::RemoveFile(file.into()),
        })
    }
}

impl TryFrom<Change> for plan::Change {
    type Error = Fault;

    fn try_from(Change { resource, action, before, after, fingerprint }: Change) -> Result<Self, Fault> {
        if !(1..=MAX_RESOURCE).contains(&resource.len()) {
            return Err(Fault::Broke(format!("named a resource that is not 1 to {MAX_RESOURCE} bytes long")));
        }
        let state = |text: Option<String>| text.map_or(Ok(Value::Null), |text| parse("a resource's state", &text));
        Ok(Self { resource, action, before: state(before)?, after: state(after)?, fingerprint })
    }
}

impl From<&plan::Change> for Change {
    fn from(change: &plan::Change) -> Self {
        let plan::Change { resource, action, before, after, fingerprint } = change.clone();
        let state = |state: Value| (!state.is_null()).then(|| state.to_string());
        Self { resource, action, before: state(before), after: state(after), fingerprint }
    }
}

impl Plan {
    /// The preview that this plan makes for a tool with these traits.
    pub fn into_preview(self, traits: WriteTraits) -> Result<plan::Preview, Fault> {
        let Self { summary, changes, effects, notes, risk, irreversible } = self;
        for (items, count) in [("changes", changes.len()), ("effects", effects.len())] {
            if !(1..=MAX_PLAN_ITEMS).contains(&count) {
                return Err(Fault::Broke(format!("planned {count} {items}, and a plan has 1 to {MAX_PLAN_ITEMS}")));
            }
        }
        Ok(plan::Preview {
            summary,
            risk: plan::Risk::from(traits.risk).max(risk.unwrap_or(traits.risk).into()),
            reversible: traits.reversible && !irreversible,
            changes: changes.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()?,
            effects: effects.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()?,
            notes,
            identities: Vec::new(),
            evidence: plan::Evidence::LiveState,
            on_server: false,
        })
    }
}

impl Manifest {
    pub fn needs(&self) -> backend::Needs {
        let login =
            |Login { method, params, success_at, success }| backend::Login { method, params, success_at, success };
        let auth = match self.auth.clone() {
            Auth::None => backend::Auth::None,
            Auth::Bearer => backend::Auth::Bearer,
            Auth::Basic => backend::Auth::Basic,
            Auth::Header(name) => backend::Auth::Header(name),
            Auth::RpcLogin(logins) => backend::Auth::RpcLogin(logins.into_iter().map(login).collect()),
        };
        let reads = self.reads.iter().cloned().map(|route| match route {
            Route::Http(HttpRoute { method, path }) => backend::Route::Http(method.into(), path),
            Route::Rpc(method) => backend::Route::Rpc(method),
        });
        backend::Needs { auth, reads: reads.collect() }
    }
}

impl Route {
    /// Whether it is a GET or a HEAD. For any other route, only the plugin's manifest says that it is a read.
    pub fn is_safe_method(&self) -> bool {
        matches!(self, Self::Http(HttpRoute { method: Method::Get | Method::Head, .. }))
    }
}

impl std::fmt::Display for Route {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Http(HttpRoute { method, path }) => write!(f, "{} {path}", plan::Method::from(*method)),
            Self::Rpc(method) => write!(f, "call {method}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LARGE: &str = "[18446744073709551617]";

    #[test]
    fn a_request_with_a_number_that_would_be_rounded_is_refused() {
        let (path, body) = ("/".into(), Some(LARGE.into()));
        let http = HttpRequest { method: Method::Post, path, query: Vec::new(), headers: Vec::new(), body };
        for effect in [Effect::Http(http), Effect::Rpc(RpcRequest { method: "set".into(), params: LARGE.into() })] {
            assert!(matches!(plan::Effect::try_from(effect), Err(Fault::Broke(_))));
        }
    }

    #[test]
    fn a_state_carries_an_integer_out_of_range_as_a_string() {
        let (resource, action, before) = ("counter".into(), "reset".into(), Some(LARGE.into()));
        let change = Change { resource, action, before, after: None, fingerprint: String::new() };
        assert_eq!(plan::Change::try_from(change).unwrap().before[0], "18446744073709551617");
    }
}

//! The test kit's implementation of the host's imports, over scripted replies and files in memory.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use super::ledger::{self, Ledger, Receipt};
use super::paths;
use crate::Error;
use crate::host::wit;

type Imported<T> = Result<T, wit::Error>;

thread_local! {
    pub static CURRENT: RefCell<Backend> = RefCell::default();
}

pub struct Approved(pub usize);

#[derive(Clone)]
pub enum Scripted {
    Http(u16, Value),
    Rpc(Result<Value, Value>),
    Lost,
}

#[derive(Default)]
pub struct Backend {
    tools: Vec<wit::Tool>,
    reads: Vec<wit::Route>,
    pub settings: Map<String, Value>,
    /// Each reply, with how many effects must have been fired before it applies.
    replies: Vec<(usize, String, Scripted)>,
    /// That number of effects, for the next reply to be scripted.
    pub script_after_effects: usize,
    pub dirs: BTreeSet<String>,
    /// Each file's contents and version. The version is the value of `writes` when the file was last written.
    files: BTreeMap<String, (String, usize)>,
    writes: usize,
    pub path: Option<wit::Endpoints>,
    approved: Vec<wit::Effect>,
    pub fired: Vec<String>,
    pub ledger: Ledger,
}

fn properties(schema: &str) -> Map<String, Value> {
    serde_json::from_str::<Value>(schema).unwrap_or_default()["properties"].as_object().cloned().unwrap_or_default()
}

impl Backend {
    pub fn new(wit::Manifest { tools, reads, settings_schema, .. }: wit::Manifest) -> Self {
        let defaults = properties(&settings_schema.unwrap_or_default()).into_iter();
        let settings = defaults.filter_map(|(name, schema)| Some((name, schema.get("default")?.clone()))).collect();
        Self { tools, reads, settings, ..Self::default() }
    }

    pub fn tool(&self, name: &str) -> Option<&wit::Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// A call as the host would make it, with markers in place of its secrets.
    pub fn call(&self, tool: &str, mut arguments: Value) -> wit::Call {
        for (name, schema) in self.tool(tool).map(|tool| properties(&tool.input_schema)).unwrap_or_default() {
            if let Some(secret) = arguments.get_mut(&name).filter(|_| schema["writeOnly"] == true) {
                *secret = json!({ "$secret": name });
            }
        }
        wit::Call { tool: tool.into(), arguments: arguments.to_string(), settings: json!(self.settings).to_string() }
    }

    pub fn script(&mut self, request: &str, reply: Scripted) {
        self.replies.push((self.script_after_effects, request.into(), reply));
    }

    pub fn write(&mut self, path: &str, contents: &str) {
        self.writes += 1;
        self.dirs.extend(path.split('/').next().map(String::from));
        self.files.insert(path.into(), (contents.into(), self.writes));
    }

    pub fn approve(&mut self, effects: &[wit::Effect]) {
        (self.approved, self.ledger) = (effects.into(), Ledger::new(effects.len()));
    }

    /// The version of the file that an effect names, if there is such a file.
    pub fn file_version(&self, effect: &wit::Effect) -> Option<usize> {
        let file = match effect {
            wit::Effect::CreateFile(write) | wit::Effect::ReplaceFile(write) => &write.file,
            wit::Effect::RemoveFile(file) => file,
            wit::Effect::Http(_) | wit::Effect::Rpc(_) => return None,
        };
        self.files.get(&self.locate(file).ok()?).map(|&(_, version)| version)
    }

    fn reply(&self, request: &str) -> Imported<Scripted> {
        let in_force = || self.replies.iter().rev().filter(|(from, ..)| *from <= self.fired.len());
        let keys = [request, request.split('?').next().unwrap_or(request)];
        match in_force().find(|(_, scripted, _)| keys.contains(&scripted.as_str())) {
            Some((.., Scripted::Lost)) => Err(wit::Error::Unavailable("the backend dropped the connection".into())),
            Some((.., reply)) => Ok(reply.clone()),
            None => panic!("no reply is scripted for `{request}`"),
        }
    }

    fn http(&self, request: &wit::HttpRequest) -> Imported<wit::HttpResponse> {
        let Scripted::Http(status, body) = self.reply(&request_line(request))? else { panic!("that is not a method") };
        Ok(wit::HttpResponse {
            status,
            headers: Vec::new(),
            body: if body.is_null() { Vec::new() } else { body.to_string().into() },
        })
    }

    fn rpc(&self, request: &wit::RpcRequest) -> Imported<wit::RpcResponse> {
        let Scripted::Rpc(reply) = self.reply(&request.method)? else { panic!("that is not an HTTP request") };
        Ok(reply.map_or_else(
            |error| wit::RpcResponse::Failure(error.to_string()),
            |result| wit::RpcResponse::Success(result.to_string()),
        ))
    }

    fn locate(&self, wit::FilePath { dir, path }: &wit::FilePath) -> Imported<String> {
        let is_plain = path.is_empty() || !path.split('/').any(|name| matches!(name, "" | "." | ".."));
        let denied = || wit::Error::Denied(format!("`{dir}/{path}` is not in one of the `dirs`"));
        (is_plain && self.dirs.contains(dir)).then(|| format!("{dir}/{path}")).ok_or_else(denied)
    }

    fn send(&mut self, effect: &wit::Effect) -> Imported<wit::Reply> {
        let done = match effect {
            wit::Effect::Http(request) => return self.http(request).map(wit::Reply::Http),
            wit::Effect::Rpc(request) => return self.rpc(request).map(wit::Reply::Rpc),
            wit::Effect::RemoveFile(file) => {
                self.files.remove(&self.locate(file)?).map(drop).ok_or("there is no such file")
            }
            wit::Effect::CreateFile(write) if self.files.contains_key(&self.locate(&write.file)?) => {
                Err("the file exists")
            }
            wit::Effect::CreateFile(write) | wit::Effect::ReplaceFile(write) => {
                let (wit::FileContents::Text(text) | wit::FileContents::Secret(text)) = &write.contents;
                self.locate(&write.file).map(|path| self.write(&path, text)).map(Ok)?
            }
        };
        Ok(wit::Reply::File(done.map_err(Into::into)))
    }
}

fn request_line(wit::HttpRequest { method, path, query, .. }: &wit::HttpRequest) -> String {
    let method = format!("{method:?}").rsplit("::").next().unwrap_or_default().to_uppercase();
    let query: Vec<_> = query.iter().map(|(name, value)| format!("{name}={value}")).collect();
    format!("{method} {path}{}{}", if query.is_empty() { "" } else { "?" }, query.join("&"))
}

/// An effect on one line, if the host would send it.
pub fn line(effect: &wit::Effect) -> crate::Result<String> {
    Ok(match effect {
        wit::Effect::Http(request) => {
            paths::segments(&request.path).map_err(Error::Denied)?;
            request.body.iter().fold(request_line(request), |line, body| format!("{line} {body}"))
        }
        wit::Effect::Rpc(request) => format!("call {} {}", request.method, request.params),
        wit::Effect::CreateFile(write) => format!("create file {}/{}", write.file.dir, write.file.path),
        wit::Effect::ReplaceFile(write) => format!("replace file {}/{}", write.file.dir, write.file.path),
        wit::Effect::RemoveFile(file) => format!("remove file {}/{}", file.dir, file.path),
    })
}

/// Makes a read, and records it in the ledger as a read-back if `counts` accepts its reply.
fn record_read<T>(counts: impl FnOnce(&T) -> bool, read: impl FnOnce(&Backend) -> Imported<T>) -> Imported<T> {
    CURRENT.with_borrow_mut(|backend| read(backend).inspect(|reply| backend.ledger.read_back |= counts(reply)))
}

fn record_file_read<T>(read: impl FnOnce(&Backend) -> Imported<T>) -> Imported<T> {
    record_read(|_| true, read)
}

fn undeclared(read: &str) -> wit::Error {
    wit::Error::Denied(format!("the manifest does not allow the read `{read}`; add it to `routes`"))
}

pub fn http(request: &wit::HttpRequest) -> Imported<wit::HttpResponse> {
    let counts = |response: &wit::HttpResponse| ledger::http_read_counts(response.status);
    record_read(counts, |backend| {
        let path = paths::segments(&request.path).map_err(wit::Error::Denied)?;
        let allows = |route: &wit::Route| {
            matches!(route, wit::Route::Http(route) if route.method == request.method
                && paths::pattern(&route.path, &backend.settings).is_ok_and(|pattern| paths::matches(&pattern, &path)))
        };
        if backend.reads.iter().any(allows) { backend.http(request) } else { Err(undeclared(&request_line(request))) }
    })
}

pub fn rpc(request: &wit::RpcRequest) -> Imported<wit::RpcResponse> {
    let allows = |route: &wit::Route| matches!(route, wit::Route::Rpc(method) if *method == request.method);
    let counts = |response: &wit::RpcResponse| match response {
        wit::RpcResponse::Success(_) => true,
        wit::RpcResponse::Failure(error) => ledger::rpc_error_counts(error),
    };
    record_read(counts, |backend| {
        if backend.reads.iter().any(allows) { backend.rpc(request) } else { Err(undeclared(&request.method)) }
    })
}

pub fn path() -> Imported<wit::Endpoints> {
    CURRENT.with_borrow(|backend| Ok(backend.path.clone().expect("no addresses are scripted")))
}

pub fn dirs() -> Vec<String> {
    CURRENT.with_borrow(|backend| backend.dirs.iter().cloned().collect())
}

pub fn entries(directory: &wit::FilePath) -> Imported<Vec<wit::Entry>> {
    record_file_read(|backend| {
        let prefix = format!("{}/", backend.locate(directory)?.trim_end_matches('/'));
        let inside = backend.files.keys().filter_map(|path| path.strip_prefix(&prefix));
        let names: BTreeMap<_, _> = inside
            .map(|rest| rest.split_once('/').map_or((rest, wit::Kind::File), |(name, _)| (name, wit::Kind::Directory)))
            .collect();
        Ok(names.into_iter().map(|(name, kind)| wit::Entry { name: name.into(), kind }).collect())
    })
}

pub fn stat(file: &wit::FilePath) -> Imported<Option<wit::Metadata>> {
    record_file_read(|backend| {
        Ok(backend.files.get(&backend.locate(file)?).map(|(contents, version)| wit::Metadata {
            kind: wit::Kind::File,
            size: contents.len() as u64,
            modified: "2000-01-01T00:00:00.000Z".into(),
            identity: version.to_string(),
        }))
    })
}

pub fn read(file: &wit::FilePath) -> Imported<Vec<u8>> {
    record_file_read(|backend| {
        let contents = backend.files.get(&backend.locate(file)?).map(|(contents, _)| contents.clone().into());
        contents.ok_or_else(|| wit::Error::Failed("there is no such file".into()))
    })
}

impl Approved {
    pub fn fire(Self(position): Self) -> Imported<wit::Reply> {
        CURRENT.with_borrow_mut(|backend| {
            if let Err(cause) = backend.ledger.admit(position) {
                return Err(wit::Error::Denied(backend.ledger.stopped.insert(cause).clone()));
            }
            let effect = backend.approved[position].clone();
            let reply = backend.send(&effect);
            let receipt = match &reply {
                Ok(wit::Reply::Http(response)) => Receipt::of_http(response.status),
                Ok(wit::Reply::Rpc(wit::RpcResponse::Failure(error))) => Receipt::of_rpc_error(error),
                Ok(wit::Reply::File(Err(_))) => Receipt::Rejected,
                Ok(_) => Receipt::Accepted,
                Err(wit::Error::Denied(cause)) => {
                    backend.ledger.stopped = Some(cause.clone());
                    return reply;
                }
                Err(_) => Receipt::Lost,
            };
            backend.fired.extend(line(&effect));
            backend.ledger.sent.push(receipt);
            backend.ledger.read_back = false;
            reply
        })
    }
}

pub fn log(level: wit::Level, message: &str) {
    eprintln!("{level:?}: {message}");
}

/// Returns at once, so that tests do not wait.
pub fn sleep(_: u32) {}

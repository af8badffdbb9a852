//! Writes as plain data.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// One write, exactly as the approver sees it and the host sends it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Effect {
    Http(HttpRequest),
    Rpc(RpcRequest),
    CreateFile(FileWrite),
    ReplaceFile(FileWrite),
    RemoveFile(FilePath),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Method {
    Get,
    Head,
    Post,
    Put,
    Patch,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HttpRequest {
    pub method: Method,
    pub path: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub query: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub headers: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RpcRequest {
    pub method: String,
    pub params: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FilePath {
    pub dir: String,
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileWrite {
    #[serde(flatten)]
    pub file: FilePath,
    /// A string, or the marker of a secret argument.
    pub contents: Value,
}

impl Effect {
    /// The file that it acts on, if it acts on one.
    pub fn file(&self) -> Option<&FilePath> {
        match self {
            Self::CreateFile(FileWrite { file, .. })
            | Self::ReplaceFile(FileWrite { file, .. })
            | Self::RemoveFile(file) => Some(file),
            Self::Http(_) | Self::Rpc(_) => None,
        }
    }

    /// All the text that the plugin chose, apart from the [payload](Self::payload).
    pub fn texts(&self) -> Vec<&String> {
        match self {
            Self::Http(HttpRequest { path, query, headers, .. }) => {
                query.iter().chain(headers).flat_map(|(name, value)| [name, value]).chain([path]).collect()
            }
            Self::Rpc(request) => vec![&request.method],
            _ => self.file().into_iter().flat_map(|file| [&file.dir, &file.path]).collect(),
        }
    }

    /// The part in which secret arguments may be named.
    pub fn payload(&self) -> Option<&Value> {
        match self {
            Self::Http(request) => request.body.as_ref(),
            Self::Rpc(request) => Some(&request.params),
            Self::CreateFile(write) | Self::ReplaceFile(write) => Some(&write.contents),
            Self::RemoveFile(_) => None,
        }
    }
}

/// The whole effect on one line.
impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http(request) => {
                write!(f, "{} {}", request.method, request.path)?;
                if !request.query.is_empty() {
                    let mut query = url::form_urlencoded::Serializer::new(String::new());
                    write!(f, "?{}", query.extend_pairs(&request.query).finish())?;
                }
                request.headers.iter().try_for_each(|(name, value)| write!(f, " [{name}: {value}]"))?;
            }
            Self::Rpc(request) => write!(f, "call {}", request.method)?,
            Self::CreateFile(write) => write!(f, "create file {} holding", write.file)?,
            Self::ReplaceFile(write) => write!(f, "replace file {} with", write.file)?,
            Self::RemoveFile(file) => write!(f, "remove file {file}")?,
        }
        self.payload().map_or(Ok(()), |payload| write!(f, " {payload}"))
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.dir, self.path)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

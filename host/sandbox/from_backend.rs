//! What a target answers, in the types of the contract.

use super::contract::{self as wit, files, net};
use crate::backend::{Endpoints, Entry, HttpResponse, Kind, Metadata, Reply, RpcResponse};

impl From<HttpResponse> for wit::HttpResponse {
    fn from(HttpResponse { status, headers, body }: HttpResponse) -> Self {
        Self { status, headers, body }
    }
}

impl From<RpcResponse> for wit::RpcResponse {
    fn from(response: RpcResponse) -> Self {
        match response {
            RpcResponse::Success(result) => Self::Success(result),
            RpcResponse::Failure(error) => Self::Failure(error),
        }
    }
}

impl From<Reply> for wit::Reply {
    fn from(reply: Reply) -> Self {
        match reply {
            Reply::Http(response) => Self::Http(response.into()),
            Reply::Rpc(response) => Self::Rpc(response.into()),
            Reply::File(done) => Self::File(done),
        }
    }
}

impl From<Endpoints> for net::Endpoints {
    fn from(Endpoints { host, port, remote, local }: Endpoints) -> Self {
        Self { host, port, remote, local }
    }
}

impl From<Kind> for files::Kind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::File => Self::File,
            Kind::Directory => Self::Directory,
            Kind::Symlink => Self::Symlink,
            Kind::Other => Self::Other,
        }
    }
}

impl From<Entry> for files::Entry {
    fn from(Entry { name, kind }: Entry) -> Self {
        Self { name, kind: kind.into() }
    }
}

impl From<Metadata> for files::Metadata {
    fn from(Metadata { kind, size, modified, identity }: Metadata) -> Self {
        Self { kind: kind.into(), size, modified: modified.to_string(), identity }
    }
}

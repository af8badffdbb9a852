//! JSON-RPC 2.0 calls over the target's WebSocket.
//!
//! A [`Request`] is plain data. [`send`](Request::send) it to read, or add it to
//! a [`Plan`](crate::Plan) to write. The host logs in and keeps the connection.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::host::{self, wit};
use crate::{Error, Result, json, words};

/// A call of `method`, with an array or an object of parameters.
pub fn call(method: impl Into<String>, params: Value) -> Request {
    Request(wit::RpcRequest { method: method.into(), params: params.to_string() })
}

/// A call that has not been sent.
#[derive(Clone, Debug)]
#[must_use]
pub struct Request(pub(crate) wit::RpcRequest);

impl Request {
    /// Sends the call as a read, which one of the plugin's
    /// [`Route`](crate::Route)s must name. The response may be a failure.
    pub fn send(&self) -> Result<Response> {
        Response::new(host::rpc(&self.0).map_err(Error::from_wit)?, self.0.method.clone())
    }
}

/// The `error` member of a response.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Failure {
    /// The kind of error, such as -32601 for an unknown method.
    pub code: i64,
    /// The backend's description of the error.
    #[serde(default)]
    pub message: String,
    /// Details in the backend's own format, or null.
    #[serde(default)]
    pub data: Value,
}

/// The target's reply: a result or a [`Failure`].
#[derive(Clone, Debug)]
#[must_use = "the response may be a failure"]
pub struct Response {
    reply: Result<String, Failure>,
    /// How errors name the request.
    request: String,
}

impl Response {
    pub(crate) fn new(reply: wit::RpcResponse, request: String) -> Result<Self> {
        let reply = match reply {
            wit::RpcResponse::Success(result) => Ok(result),
            wit::RpcResponse::Failure(error) => Err(json::reply(error.as_bytes(), &request)?),
        };
        Ok(Self { reply, request })
    }

    /// The failure, if any, for a tool that handles particular errors itself.
    pub fn failure(&self) -> Option<&Failure> {
        self.reply.as_ref().err()
    }

    /// The result. A failure becomes [`Error::Failed`].
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        match &self.reply {
            Ok(result) => json::reply(result.as_bytes(), &self.request),
            Err(Failure { code, message, .. }) => Err(Error::failed(format!(
                "the backend said no (error {code} to {}): {}",
                self.request,
                words::excerpt(message)
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_never_read_as_a_result() {
        let error = r#"{"code": -32001, "message": "busy", "data": {"errno": 16}}"#;
        let response = Response::new(wit::RpcResponse::Failure(error.into()), "pool.query".into()).unwrap();
        assert_eq!(response.failure().unwrap().data["errno"], 16);
        assert_eq!(
            response.json::<Value>(),
            Err(Error::failed("the backend said no (error -32001 to pool.query): busy"))
        );
    }
}

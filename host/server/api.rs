//! The admin API, for a command line that was given `--server`. It takes bearer tokens only, never a cookie.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde_json::json;

use super::auth::Rejection;
use super::listener::{MAX_BODY, Peer, read_reserved_body};
use super::site::{Site, status_of};
use crate::admin::AdminRequest;
use crate::error::Error;
use crate::json::{MAX_VALUES, Shape};
use crate::memory;
use crate::policy::Role;

pub const PATH: &str = "/api/v1";

pub async fn run(State(site): State<Arc<Site>>, Extension(peer): Extension<Peer>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let by = match site.auth.bearer(&parts.headers, peer).await {
        Ok(by) if by.role == Role::Agent => return site.auth.reject(Rejection::Forbidden),
        Ok(by) => by,
        Err(why) => return site.auth.reject(why),
    };
    let (body, _reservation) = match read_reserved_body(body, MAX_BODY, &memory::ADMIN_API).await {
        Ok((body, _)) if Shape::of(&body).values > MAX_VALUES => return StatusCode::PAYLOAD_TOO_LARGE.into_response(),
        Ok(read) => read,
        Err(status) => return status.into_response(),
    };
    let request = serde_json::from_slice::<AdminRequest>(&body).map_err(|error| {
        Error::new(format!("the server does not understand the request: {error}"))
            .help("use the same version of Pawl as it does")
    });
    match async { request?.run(&site.gate.admin(), &by).await }.await {
        Ok(reply) => Json(reply).into_response(),
        Err(error) => (status_of(&error), Json(json!({ "error": error.message, "help": error.help }))).into_response(),
    }
}

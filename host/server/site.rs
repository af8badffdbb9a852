//! What every HTTP handler shares.

use std::sync::Arc;

use axum::http::StatusCode;
use tokio_util::sync::CancellationToken;

use super::auth::Authenticator;
use super::listener::Listener;
use crate::error::{Error, ErrorKind};
use crate::gate::Gate;
use crate::service::Services;

pub struct Site {
    pub gate: Arc<Gate>,
    pub services: Arc<Services>,
    pub auth: Arc<Authenticator>,
    /// Where it is reached, with no final slash.
    pub url: String,
    /// Cancelled when the process is asked to end.
    pub stop: CancellationToken,
}

impl Site {
    pub fn new(gate: Arc<Gate>, services: Arc<Services>, listener: &Listener, stop: CancellationToken) -> Arc<Self> {
        let url = listener.url.clone();
        gate.console_url.publish(&url);
        let auth = Arc::new(Authenticator::new(Arc::clone(&gate), url.clone()));
        Arc::new(Self { gate, services, auth, url, stop })
    }
}

pub fn status_of(error: &Error) -> StatusCode {
    match error.kind {
        ErrorKind::Refused => StatusCode::UNPROCESSABLE_ENTITY,
        ErrorKind::Unauthenticated => StatusCode::UNAUTHORIZED,
        ErrorKind::Forbidden => StatusCode::FORBIDDEN,
        ErrorKind::Store => StatusCode::SERVICE_UNAVAILABLE,
    }
}

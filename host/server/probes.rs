//! Health checks and metrics. They take any `Host` and no token, so they reveal nothing private.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;

use super::site::Site;

const READY_TIMEOUT: Duration = Duration::from_secs(2);

pub fn router(site: Arc<Site>) -> Router {
    Router::new()
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
        .with_state(site)
}

async fn ready(State(site): State<Arc<Site>>) -> (StatusCode, &'static str) {
    match tokio::time::timeout(READY_TIMEOUT, site.gate.admin().is_store_healthy()).await {
        _ if site.stop.is_cancelled() => (StatusCode::SERVICE_UNAVAILABLE, "stopping\n"),
        Ok(true) => (StatusCode::OK, "ready\n"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "the store is failing\n"),
    }
}

async fn metrics(State(site): State<Arc<Site>>) -> impl IntoResponse {
    (
        [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        site.services.metrics.render().await,
    )
}

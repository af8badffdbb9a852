//! Refusing requests from other sites' pages: by `Host`, against DNS rebinding, and by `Origin`.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::site::Site;

pub async fn check(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    if is_ours(request.headers(), &site.url) {
        return next.run(request).await;
    }
    tracing::debug!("refused a Host or Origin that is not {}; `url` under [http] sets that", site.url);
    (StatusCode::FORBIDDEN, "this Host or Origin is not Pawl's `url`\n").into_response()
}

fn is_ours(headers: &HeaderMap, url: &str) -> bool {
    let authority = |text: &str| text.rsplit("://").next()?.parse::<Authority>().ok();
    let Some(host) = headers.get(HOST).and_then(|host| host.to_str().ok()?.parse::<Authority>().ok()) else {
        return false;
    };
    // DNS rebinding needs a name that an attacker controls, so `localhost` and IP addresses are safe.
    let cannot_move = host.host() == "localhost" || host.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    let is_named = || authority(url).is_some_and(|ours| ours.host().eq_ignore_ascii_case(host.host()));
    let same_origin = |origin: &str| origin == url || authority(origin).is_some_and(|origin| origin == host);
    (cannot_move || is_named()) && headers.get_all(ORIGIN).iter().all(|origin| origin.to_str().is_ok_and(same_origin))
}

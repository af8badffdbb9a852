//! The approvers' pages, rendered on the server. They work without a script, which keeps them current and saves
//! typing a token into each form.

mod chain;
mod decide;
mod form;
mod grants;
mod history;
mod inbox;
mod layout;
mod plan;
mod plugins;
mod session;
mod sign_in;
mod unknown;
mod widgets;

use std::sync::Arc;

use axum::Router;
use axum::http::header::{self, HeaderValue};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

use chain::Chain;

use crate::server::site::Site;

/// Only the console's own files load, its forms go only to it, and no page can frame it.
const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

#[derive(Clone)]
struct Console {
    site: Arc<Site>,
    chain: Arc<Chain>,
}

pub fn router(site: Arc<Site>) -> Router {
    let asset =
        |kind: &'static str, body: &'static str| get(move || async move { ([(header::CONTENT_TYPE, kind)], body) });
    let script = |body| asset("text/javascript; charset=utf-8", body);
    Router::new()
        .route("/", get(inbox::page))
        .route("/plans/{id}", get(plan::page))
        .route("/decide", post(decide::decide))
        .route("/inquire", post(unknown::submit_finding))
        .route("/mode", post(decide::switch_mode))
        .route("/history", get(history::page))
        .route("/history/verify", post(history::verify))
        .route("/grants", get(grants::page))
        .route("/grants/again", post(grants::allow_again))
        .route("/grants/revoke", post(grants::revoke))
        .route("/plugins", get(plugins::page))
        .route("/sign-in", get(sign_in::page).post(sign_in::sign_in))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/console.css", asset("text/css; charset=utf-8", include_str!("assets/console.css")))
        .route("/console.js", script(include_str!("assets/console.js")))
        .route("/drafts.js", script(include_str!("assets/drafts.js")))
        .route("/elements.js", script(include_str!("assets/elements.js")))
        .route("/inbox.js", script(include_str!("assets/inbox.js")))
        .route("/proof.js", script(include_str!("assets/proof.js")))
        .route("/sign-in-code.js", script(include_str!("assets/sign-in-code.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("assets/icon.svg")))
        .fallback(async || layout::not_found())
        .layer(axum::middleware::map_response(protect))
        .with_state(Console { site, chain: Arc::default() })
}

async fn protect(response: Response) -> impl IntoResponse {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_FRAME_OPTIONS, "DENY"),
        // Under `no-referrer`, a browser would send its own forms with `Origin: null`.
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (headers.map(|(name, value)| (name, HeaderValue::from_static(value))), response)
}

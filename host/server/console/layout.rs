//! What surrounds every page.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Html, html};

use super::session::Viewer;
use super::widgets::{sentence, untrusted};
use crate::clock::Timestamp;
use crate::error::{Error, Result};
use crate::server::site::status_of;

pub type Page = axum::response::Html<String>;

const SECTIONS: [(&str, &str); 4] =
    [("Inbox", "/"), ("History", "/history"), ("Grants", "/grants"), ("Plugins", "/plugins")];

fn document(title: &str, body: Html) -> Page {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (title) " · Pawl" }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/console.css";
                // Not deferred, so that the token fields are hidden before anything is drawn.
                script src="/proof.js" {}
                script src="/console.js" type="module" {}
            }
            body data-now=(Timestamp::now().0) { (body) }
        }
    };
    axum::response::Html(page.into_string())
}

fn brand() -> Html {
    html! { a.brand href="/" { img src="/icon.svg" alt="" width="26" height="26"; "Pawl" } }
}

/// A page for someone who is not signed in.
pub fn bare(title: &str, body: Html) -> Page {
    document(title, html! { main.bare { (brand()) div.card { (body) } } })
}

pub fn bare_failure(status: StatusCode, error: &Error) -> Response {
    (status, bare("Not done", html! { h1 { "Not done" } (problem(error)) a href="/" { "Back to the inbox" } }))
        .into_response()
}

pub fn not_found() -> Response {
    bare_failure(StatusCode::NOT_FOUND, &Error::new("no such page").help("check the address"))
}

pub fn problem(error: &Error) -> Html {
    html! {
        p.notice.bad role="alert" {
            strong { (sentence(&error.message)) } " " @if let Some(help) = &error.help { (sentence(help)) }
        }
    }
}

impl Viewer {
    /// `section` is the path of the part of the console that the page belongs to.
    pub fn page(&self, section: &str, title: &str, body: Html) -> Page {
        let page = html! {
            a.skip href="#main" { "Skip to the content" }
            header.top {
                div.bar {
                    (brand())
                    nav aria-label="Sections" {
                        @for (name, path) in SECTIONS { a href=(path) aria-current=[(path == section).then_some("page")] { (name) } }
                    }
                    form.account method="post" action="/sign-out" {
                        span.quiet { bdi { (self.who.name) } " · " (self.who.role) }
                        (self.proof())
                        button.plain { "Sign out" }
                    }
                }
                (self.mode(section))
            }
            main #main {
                p #offline.notice.warn role="status" hidden { "Pawl cannot be reached, so this page may be out of date." }
                (super::unknown::warning(&self.unknown_outcomes))
                (body)
            }
        };
        document(title, page)
    }

    fn mode(&self, section: &str) -> Html {
        let pinned = self.gate().loaded().config.read_only;
        html! {
            div #mode.mode.locked[self.read_only] data-live={ (self.read_only) "-" (pinned) } {
                form.bar method="post" action="/mode" {
                    input type="hidden" name="next" value=(section);
                    @if !self.read_only {
                        span { strong { "Writes are on." } span.wide { " Each needs its approval." } }
                        (self.proof())
                        button #switch.small.danger name="read_only" value="on"
                            data-confirm="Turn read-only mode on? Every open plan is withdrawn." { "Switch to read-only" }
                    } @else {
                        span { strong { "Read-only." } span.wide { " No write can be planned or run." } }
                        @if pinned {
                            span { "This server’s configuration pins it." }
                        } @else if self.is_admin() {
                            (self.proof())
                            button #switch.small name="read_only" value="off" data-confirm="Let approved writes run again?" { "Allow writes" }
                        }
                    }
                }
            }
        }
    }

    /// The response, or a page that says why there is none.
    pub fn finish(&self, result: Result<impl IntoResponse>) -> Response {
        match result {
            Ok(response) => response.into_response(),
            Err(error) => self.failure(&[error], None),
        }
    }

    /// `reason` is shown again, so that what was typed is not lost.
    pub fn failure(&self, errors: &[Error], reason: Option<&str>) -> Response {
        let body = html! {
            h1 { "Not done" }
            @for error in errors { (problem(error)) }
            @if let Some(reason) = reason { p { "Your reason was: " (untrusted(reason)) } }
            p { a href="/" { "Back to the inbox" } }
        };
        (errors.first().map_or(StatusCode::BAD_REQUEST, status_of), self.page("/", "Not done", body)).into_response()
    }
}

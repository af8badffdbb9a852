//! The plugins that this server runs, and what each may do.

use axum::response::Html;
use maud::{Markup, html};

use super::session::Viewer;
use super::widgets::{risk, untrusted};
use crate::catalog::Instance;
use crate::config::InstanceConfig;
use crate::text::count;

pub async fn page(viewer: Viewer) -> Html<String> {
    let loaded = viewer.gate().loaded();
    let body = html! {
        h1 { "Plugins" }
        p.quiet { "A plugin may make the reads listed here without asking. It can write only through an approved plan." }
        @if let Some(error) = viewer.console.site.services.reloader.rejected_edit() {
            p.notice.bad { strong { "An edit to the configuration is not in force: " } (untrusted(error.in_full())) }
        }
        @for (name, config) in &loaded.config.plugins {
            section.card {
                h2 { (name) " " span.quiet { code { (config.source) } } }
                @if let Some(why) = loaded.catalog.refused.get(name) { p.notice.bad { strong { "It did not load: " } (untrusted(why)) } }
                @if let Some(instance) = loaded.catalog.instances.get(name) { (rights(instance, config)) }
            }
        }
    };
    viewer.page("/plugins", "Plugins", body)
}

fn rights(Instance { name, manifest, sandbox, .. }: &Instance, config: &InstanceConfig) -> Markup {
    let credentials = match (&config.credential, &config.write_credential) {
        (None, _) => "no credential",
        (_, None) => "one credential, for reads and writes",
        _ => "separate read and write credentials",
    };
    html! {
        dl {
            dt { "SHA-256" } dd { code { (sandbox.component.digest) } }
            @if let Some(url) = &config.url { dt { "Target" } dd { code { (url.get_ref().0) } ", with " (credentials) } }
            @for (dir, path) in &config.dirs {
                dt { "Directory" }
                dd {
                    code { (path.display()) } " as " (dir) ": "
                    @if config.readable.iter().any(|readable| readable.get_ref() == dir) { "names and contents" } @else { "names only" }
                }
            }
        }
        details {
            summary { (count(manifest.tools.len(), "tool")) }
            ul.notes {
                @for tool in &manifest.tools {
                    li {
                        code { (name) "_" (tool.name) } " "
                        @match tool.write { Some(traits) => (risk(traits.risk.into(), traits.reversible)), None => span.badge { "read" } }
                    }
                }
            }
        }
        @if !manifest.reads.is_empty() {
            details {
                summary { (count(manifest.reads.len(), "read route")) }
                ul.notes { @for route in &manifest.reads { li { (untrusted(route)) @if !route.is_safe_method() { " " span.badge.warn { "not a GET" } } } } }
            }
        }
    }
}

//! The plugins and guarded servers that this server runs, and what each may do.

use maud::{Html, html};

use super::layout::Page;
use super::session::Viewer;
use super::widgets::{risk, untrusted};
use crate::backend::mcp::Item;
use crate::catalog::{Instance, Server, tool_name};
use crate::config::{InstanceConfig, ServerConfig};
use crate::text::count;

pub async fn page(viewer: Viewer) -> Page {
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
        @for (name, config) in &loaded.config.servers {
            section.card {
                h2 { (name) " " span.quiet { "a guarded server" } }
                @if let Some(why) = loaded.catalog.refused.get(name) { p.notice.bad { strong { "It did not load: " } (untrusted(why)) } }
                @if let Some(server) = loaded.catalog.servers.get(name) { (guarded(server, config)) }
            }
        }
    };
    viewer.page("/plugins", "Plugins", body)
}

fn rights(Instance { name, manifest, sandbox, .. }: &Instance, config: &InstanceConfig) -> Html {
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

/// A command's arguments are left out, since they may hold a token.
fn guarded(server: &Server, config: &ServerConfig) -> Html {
    html! {
        dl {
            @if let Some(url) = &config.instance.url { dt { "Target" } dd { code { (url.get_ref().0) } } }
            @if let Some(program) = config.command.first() { dt { "Program" } dd { code { (program) } } }
            @if let Some(recipes) = &config.recipes { dt { "Recipes" } dd { code { (recipes) } } }
            dt { "Guard" } dd { code { (config.instance.source) } }
        }
        details {
            summary { (server.summary()) }
            ul.notes {
                @for (name, tool) in &server.offer.tools {
                    li {
                        code { (tool_name(&server.name, name)) } " "
                        @match &tool.write { Some(write) => (risk(write.risk, write.reversible)), None => span.badge { "read" } }
                        @if server.target.is_withheld(&Item::Tool(name.clone())) { " " span.badge.bad { "withheld" } }
                    }
                }
            }
        }
    }
}

//! The audit log, newest first.

use axum::response::{Redirect, Response};
use maud::{Html, html};
use serde::Deserialize;
use serde_json::{Map, Value};
use url::form_urlencoded::Serializer;

use super::chain::Status;
use super::form::{Query, trimmed};
use super::layout::problem;
use super::session::{Submission, Viewer};
use super::widgets::{moment, plan_link, state, untrusted};
use crate::plan::State;
use crate::store::{AuditFilter, Entry, Page, Record};
use crate::text::{escape, truncate};

const ROWS: usize = 50;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filters {
    #[serde(deserialize_with = "trimmed")]
    kind: Option<String>,
    #[serde(deserialize_with = "trimmed")]
    actor: Option<String>,
    #[serde(deserialize_with = "trimmed")]
    tool: Option<String>,
    #[serde(deserialize_with = "trimmed")]
    plan: Option<String>,
    before: Option<i64>,
}

impl Filters {
    /// Each field's name, label and value.
    fn fields(&self) -> [(&'static str, &'static str, &Option<String>); 4] {
        [
            ("kind", "Kind", &self.kind),
            ("actor", "Who", &self.actor),
            ("tool", "Tool", &self.tool),
            ("plan", "Plan", &self.plan),
        ]
    }
}

pub async fn page(viewer: Viewer, Query(fields): Query<Filters>) -> Response {
    let (admin, [kind, actor, tool, plan]) = (&viewer.admin, fields.fields().map(|(.., value)| value.clone()));
    let page =
        admin.audit_before(fields.before.unwrap_or(i64::MAX), AuditFilter { plan, kind, actor, tool }, ROWS).await;
    let status = viewer.console.chain.status(admin, false).await;
    viewer.finish(page.map(|page| {
        let body = html! { h1 { "History" } (chain(&viewer, &status)) (filters(&fields)) (records(&page, &fields)) };
        viewer.page("/history", "History", body)
    }))
}

pub async fn verify(Submission(viewer, ..): Submission) -> Redirect {
    viewer.console.chain.status(&viewer.admin, true).await;
    Redirect::to("/history")
}

fn chain(viewer: &Viewer, Status { since, verified, caught_up, flaw }: &Status) -> Html {
    html! {
        div #chain data-live={ (since.0) "-" (verified.seq) "-" (flaw.is_some()) } {
            @if let Some(flaw) = flaw { (problem(flaw)) }
            form.card.chain method="post" action="/history/verify" {
                div {
                    p {
                        @if flaw.is_some() { span.badge.bad { "broken" } }
                        @else if *caught_up { span.badge.good { "verified" } }
                        @else { span.badge.warn { "verifying" } }
                        " The chain holds through record " (verified.seq) ", in a pass that began " (moment(*since)) "."
                    }
                    p.quiet { "Head " code { (verified.hash) } }
                }
                (viewer.proof())
                button #verify.small { "Verify again" }
            }
        }
    }
}

fn filters(fields: &Filters) -> Html {
    html! {
        form.filters method="get" action="/history" role="search" {
            @for (name, label, value) in fields.fields() {
                label { (label) input name=(name) value=[value] list=[(name == "kind").then_some("kinds")] spellcheck="false" autocapitalize="none"; }
            }
            datalist #kinds {
                @for kind in ["read", "refused", "requested", "vote", "approved", "denied", "executed", "failed", "unknown"] { option value=(kind) {} }
            }
            button { "Filter" }
        }
    }
}

fn records(Page { entries, older }: &Page, fields: &Filters) -> Html {
    let kept = fields.fields().into_iter().filter_map(|(name, _, value)| Some((name, value.as_ref()?)));
    let query = Serializer::new(String::new()).extend_pairs(kept).finish();
    html! {
        div #records data-live=(entries.first().map_or(0, |entry| entry.seq)) {
            @if entries.is_empty() {
                div.card.empty { h2 { @if older.is_some() { "No match among the latest records" } @else { "No record matches" } } }
            } @else {
                ol.card.records { @for entry in entries { (record(entry)) } }
            }
            p.facts {
                @if let Some(older) = older { a #older href={ "/history?before=" (older) "&" (query) } { "Older records" } }
                @if query.is_empty() { span.quiet { "Reads are left out; " a href="/history?kind=read" { "show them" } "." } }
            }
        }
    }
}

fn record(Entry { seq, at, record: Record { kind, actor, tool, plan, detail }, .. }: &Entry) -> Html {
    let detail: Map<String, Value> = serde_json::from_str(detail).unwrap_or_default();
    let words = ["summary", "reason"].iter().find_map(|field| detail.get(*field)?.as_str()).map(String::from);
    let others = detail.iter().filter(|(name, value)| {
        !matches!(name.as_str(), "digest" | "binding") && !value.is_null() && **value != Value::Array(Vec::new())
    });
    let words =
        words.unwrap_or_else(|| others.map(|(name, value)| format!("{name}: {value}")).collect::<Vec<_>>().join(", "));
    html! {
        li {
            span.quiet.when { (moment(*at)) " · #" (seq) }
            span { @match State::ALL.into_iter().find(|state| state.name() == kind) { Some(named) => (state(named)), None => span.badge { (escape(&kind.replace('_', " "))) } } }
            div {
                strong { bdi { (escape(actor)) } }
                @if let Some(tool) = tool { " " code { (escape(tool)) } }
                @if let Some(plan) = plan { " " a id={ "record-" (seq) } href=(plan_link(plan)) { "plan " (escape(plan)) } }
                @if !words.is_empty() { p { (untrusted(truncate(words, 400))) } }
            }
        }
    }
}

//! The body of a notice.

use serde_json::{Value, json};

use crate::config::WebhookFormat;
use crate::plan::Plan;
use crate::store::{Entry, Record};
use crate::text::{escape, truncate};

/// Slack refuses long messages.
const MAX_TEXT: usize = 1000;

pub fn body(format: WebhookFormat, entry: &Entry, plan: &Plan, link: Option<String>) -> String {
    let (Record { kind, actor, detail, .. }, proposal) = (&entry.record, &plan.proposal);
    let detail: Value = serde_json::from_str(detail).unwrap_or_default();
    let preview = &proposal.preview;
    let body = match format {
        WebhookFormat::Standard => json!({
            "type": format!("plan.{kind}"),
            "timestamp": entry.at,
            "data": {
                "plan": plan.id,
                "digest": proposal.digest,
                "caller": proposal.caller,
                "tool": proposal.tool,
                "summary": preview.summary,
                "risk": preview.risk,
                "reversible": preview.reversible,
                "actor": actor,
                "reason": detail["reason"],
                "changed": detail["changed"],
                "seq": entry.seq,
                "url": link,
            },
        }),
        WebhookFormat::Slack => {
            let what = match &**kind {
                "requested" => "needs approval".into(),
                "approved" | "denied" => format!("was {kind} by {}", quote(actor)),
                _ => format!("is {kind}"),
            };
            let (caller, summary) = (quote(&proposal.caller), quote(&preview.summary));
            let mut lines = vec![
                format!("Plan {} {what}: {caller} calls {}, {} risk", plan.id, proposal.tool, preview.risk),
                format!("The plugin says: {summary}"),
            ];
            lines.extend(detail["reason"].as_str().map(|reason| format!("Reason: {}", quote(reason))));
            lines.extend(link.map(|link| format!("<{link}|Open in Pawl>")));
            json!({ "text": lines.join("\n"), "unfurl_links": false, "unfurl_media": false })
        }
    };
    body.to_string()
}

/// Untrusted text, as a code span in which Slack interprets no mention, link or markup.
fn quote(text: &str) -> String {
    let text = truncate(escape(text), MAX_TEXT).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("`{}`", text.replace('`', "'"))
}

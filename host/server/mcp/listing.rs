//! Tools, as MCP describes them.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::catalog::{Action, Tool, WRITE_NOTICE, portable};
use crate::json::to_text;
use crate::sandbox::contract::Risk;

/// What every answer has. The list is sent with each of a model's turns, so the rest is left to the manual.
const ANSWER_SCHEMA: &str = r#"{"type":"object","required":["status","message","next"]}"#;

/// Each tool's definition, as JSON.
pub fn describe(tools: &[Arc<Tool>]) -> Vec<Cow<'_, str>> {
    let with_answer =
        |definition: &str| format!(r#"{{"outputSchema":{ANSWER_SCHEMA},{}"#, definition.trim_start_matches('{'));
    let described = tools.iter().map(|tool| match tool.listing.as_deref() {
        Some(listing) if tool.writes() => with_answer(listing).into(),
        Some(listing) => listing.into(),
        None => with_answer(&to_text(&definition(tool))).into(),
    });
    described.collect()
}

fn definition(tool: &Tool) -> Value {
    let description = match tool.action {
        Action::Write(..) => format!("{} {WRITE_NOTICE}", tool.description),
        _ => tool.description.clone(),
    };
    let (input, _) = portable(tool.input.json());
    json!({ "name": tool.name, "description": description, "inputSchema": input, "annotations": annotations(&tool.action) })
}

/// A repeat joins its plan or replays its outcome, so every write is idempotent.
fn annotations(action: &Action) -> Value {
    let destroys = match action {
        Action::Read(_) | Action::Relay(_) | Action::Status => {
            return json!({ "readOnlyHint": true, "openWorldHint": false });
        }
        Action::Cancel => false,
        Action::Write(_, traits) => traits.risk != Risk::Low || !traits.reversible,
        Action::Undo | Action::Continue => true,
    };
    json!({ "readOnlyHint": false, "destructiveHint": destroys, "idempotentHint": true, "openWorldHint": false })
}

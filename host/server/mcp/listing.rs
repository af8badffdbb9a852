//! Tools, as MCP describes them.

use std::borrow::Cow;
use std::sync::Arc;

use rmcp::model::{self, ToolAnnotations};

use crate::catalog::{Action, Tool, WRITE_NOTICE};
use crate::gate::Answer;
use crate::json::to_text;
use crate::sandbox::contract::Risk;

/// Each tool's definition, as JSON.
pub fn describe(tools: &[Arc<Tool>]) -> Vec<Cow<'_, str>> {
    let any_answer = Arc::new(Answer::schema(None));
    let answer_schema = to_text(&*any_answer);
    let of_plugin = |tool: &Tool| {
        let output =
            tool.output.as_ref().map_or_else(|| Arc::clone(&any_answer), |own| Answer::schema(Some(own)).into());
        let description = match tool.action {
            Action::Write(..) => format!("{} {WRITE_NOTICE}", tool.description),
            _ => tool.description.clone(),
        };
        let described = model::Tool::new(tool.name.clone(), description, Arc::clone(tool.input.json()));
        to_text(&described.with_raw_output_schema(output).with_annotations(annotations(&tool.action)))
    };
    let described = tools.iter().map(|tool| match tool.listing.as_deref() {
        Some(listing)
            if tool.writes()
                && let Some(members) = listing.strip_prefix('{') =>
        {
            format!(r#"{{"outputSchema":{answer_schema},{members}"#).into()
        }
        Some(listing) => listing.into(),
        None => of_plugin(tool).into(),
    });
    described.collect()
}

/// A repeat joins its plan or replays its outcome, so every tool is idempotent.
fn annotations(action: &Action) -> ToolAnnotations {
    let (reads, destroys) = match action {
        Action::Read(_) | Action::Relay(_) | Action::Status => (true, false),
        Action::Cancel => (false, false),
        Action::Write(_, traits) => (false, traits.risk != Risk::Low || !traits.reversible),
        Action::Undo => (false, true),
    };
    ToolAnnotations::new().read_only(reads).destructive(destroys).idempotent(true).open_world(false)
}

//! Tools, as MCP describes them.

use std::sync::Arc;

use rmcp::model::{self, ToolAnnotations};

use crate::catalog::{Action, Tool};
use crate::gate::Answer;
use crate::sandbox::contract::Risk;

pub fn describe(tools: &[Arc<Tool>]) -> Vec<model::Tool> {
    let any_answer = Arc::new(Answer::schema(None));
    let describe = |tool: &Arc<Tool>| {
        let output =
            tool.output.as_ref().map_or_else(|| Arc::clone(&any_answer), |own| Answer::schema(Some(own)).into());
        let description = match tool.action {
            Action::Write(..) => {
                format!("{} Only plans, until it is confirmed and a person approves.", tool.description)
            }
            _ => tool.description.clone(),
        };
        model::Tool::new(tool.name.clone(), description, Arc::clone(&tool.input.json))
            .with_raw_output_schema(output)
            .with_annotations(annotations(&tool.action))
    };
    tools.iter().map(describe).collect()
}

/// A repeat joins its plan or replays its outcome, so every tool is idempotent.
fn annotations(action: &Action) -> ToolAnnotations {
    let (reads, destroys) = match action {
        Action::Read(_) | Action::Status => (true, false),
        Action::Cancel => (false, false),
        Action::Write(_, traits) => (false, traits.risk != Risk::Low || !traits.reversible),
        Action::Undo => (false, true),
    };
    ToolAnnotations::new().read_only(reads).destructive(destroys).idempotent(true).open_world(false)
}

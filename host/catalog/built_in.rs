//! Pawl's own tools. None of them approves.

use serde_json::{Map, json};

use super::{Action, Tool};

pub const CONTINUE: &str = "pawl_continue";
pub const UNDO: &str = "pawl_undo";

pub fn tools() -> [Tool; 4] {
    let properties = json!({
        "token": {"type": "string", "maxLength": 128, "description": "From the latest answer."},
        "why": {"type": "string", "maxLength": 2000, "description": "One line for the approver: why this is needed."},
    });
    let input = [("type", json!("object")), ("properties", properties), ("required", json!(["token"]))];
    let about = "Takes a plan one step on: asks for approval, waits for the decision, or runs it once it is approved.";
    [
        Tool::new(
            CONTINUE.into(),
            about.into(),
            Action::Continue,
            input.into_iter().map(|(key, it)| (key.into(), it)).collect(),
        ),
        tool(
            "pawl_status",
            "Shows where one of your plans stands. Without `plan_id`, lists your open plans and says whether \
             writes are off. It never advances a plan.",
            Action::Status,
        ),
        tool(
            "pawl_cancel",
            "Withdraws one of your plans, so that it can no longer be approved or run. A plan that has started \
             running is not interrupted.",
            Action::Cancel,
        ),
        tool(
            UNDO,
            "Plans the reverse of one of your executed plans, if it was reversible and its target has not changed \
             since. Like any write, it needs a person's approval.",
            Action::Undo,
        ),
    ]
}

fn tool(name: &str, description: &str, action: Action) -> Tool {
    let plan_id = json!({"type": "string", "maxLength": 64, "description": "The `plan.id` of an earlier answer."});
    let mut input =
        Map::from_iter([("type".into(), json!("object")), ("properties".into(), json!({"plan_id": plan_id}))]);
    if !matches!(action, Action::Status) {
        input.insert("required".into(), json!(["plan_id"]));
    }
    Tool::new(name.into(), description.into(), action, input)
}

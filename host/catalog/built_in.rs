//! Pawl's own tools. None of them approves.

use serde_json::{Map, json};

use super::{Action, Tool};

pub fn tools() -> [Tool; 3] {
    [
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
            "pawl_undo",
            "Plans the reverse of one of your executed plans, if it was reversible and its target has not changed \
             since. Like any write, it needs `confirm_token` and a person's approval.",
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

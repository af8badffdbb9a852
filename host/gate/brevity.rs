//! A plan as it is written in an answer, which is sized for a model. Approvers always see it whole.

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::PlanReport;
use crate::json::to_value;
use crate::text::truncate;

/// The most items of any list, and the most bytes of any text.
const MAX_ITEMS: usize = 20;
const MAX_TEXT: usize = 2000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Detail {
    #[default]
    Whole,
    /// No `changes`, `effects` or `notes`.
    WithoutLists,
    Id,
}

pub fn serialize<S: Serializer>(plan: &Option<PlanReport>, serializer: S) -> Result<S::Ok, S::Error> {
    plan.as_ref().map(shortened).serialize(serializer)
}

fn shortened(plan: &PlanReport) -> Value {
    let PlanReport { id, digest, summary, risk, reversible, evidence, changes, effects, notes, expires_at, .. } = plan;
    if plan.detail == Detail::Id {
        return json!({ "id": id });
    }
    let mut report = json!({
        "id": id, "digest": digest, "summary": truncate(summary.clone(), MAX_TEXT), "risk": risk,
        "reversible": reversible, "evidence": evidence, "expires_at": expires_at,
    });
    if !plan.unknown_outcomes.is_empty() {
        report["unknown_outcomes"] = json!(plan.unknown_outcomes);
    }
    if plan.detail == Detail::Whole {
        add_list(&mut report, "changes", changes);
        add_list(&mut report, "effects", effects);
        add_list(&mut report, "notes", notes);
    }
    report
}

/// `omitted` counts what a list leaves out.
fn add_list(report: &mut Value, name: &str, items: &[impl Serialize]) {
    report[name] = items.iter().take(MAX_ITEMS).map(|item| cut(to_value(item))).collect();
    if items.len() > MAX_ITEMS {
        report["omitted"][name] = (items.len() - MAX_ITEMS).into();
    }
}

fn cut(value: Value) -> Value {
    match value {
        Value::String(text) => truncate(text, MAX_TEXT).into(),
        Value::Array(items) => {
            let more = (items.len() > MAX_ITEMS).then(|| format!("… [{} more items]", items.len() - MAX_ITEMS).into());
            items.into_iter().take(MAX_ITEMS).map(cut).chain(more).collect()
        }
        Value::Object(fields) => fields.into_iter().map(|(key, field)| (key, cut(field))).collect(),
        other => other,
    }
}

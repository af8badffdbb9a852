//! Finding what would make a tool's plans go stale for no reason. It sends no effect and stores nothing.

use std::time::Duration;

use serde_json::{Value, json};

use crate::catalog::{Action, Tool};
use crate::error::{Error, Result};
use crate::sandbox::Previewed;

/// Long enough for a timestamp in whole seconds to change between the two previews.
const PAUSE: Duration = Duration::from_millis(1100);

/// Plans a call twice, and names each field that differs.
pub async fn unstable_fields(tool: &Tool, arguments: &str) -> Result<Vec<String>> {
    let Action::Write(export, traits) = &tool.action else {
        return Err(Error::new(format!("`{}` is not a write tool", tool.name)).help("only writes have plans"));
    };
    let arguments = tool.parse(arguments).map_err(|why| Error::new(why).help("correct the sample arguments"))?;
    let plan = async || {
        let found = async {
            export
                .instance
                .sandbox
                .slot()
                .await?
                .preview(&export.call(&arguments.shown), *traits, &arguments.secrets)
                .await
        };
        match found.await.map_err(|fault| Error::new(fault.to_string()))? {
            Previewed::Plan(preview) => Ok(
                json!({ "summary": preview.summary, "risk": preview.risk, "changes": preview.changes, "effects": preview.effects }),
            ),
            Previewed::NoOp { message: why, .. } | Previewed::Refusal(why) => {
                Err(Error::new(format!("the sample makes no plan: {why}")).help("give arguments that it would act on"))
            }
        }
    };
    let first = plan().await?;
    tokio::time::sleep(PAUSE).await;
    Ok(differences("plan", &first, &plan().await?))
}

fn differences(path: &str, first: &Value, second: &Value) -> Vec<String> {
    match (first, second) {
        _ if first == second => Vec::new(),
        (Value::Object(a), Value::Object(b)) if a.keys().eq(b.keys()) => {
            a.iter().flat_map(|(name, field)| differences(&format!("{path}.{name}"), field, &b[name])).collect()
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => a
            .iter()
            .zip(b)
            .enumerate()
            .flat_map(|(index, (a, b))| differences(&format!("{path}[{index}]"), a, b))
            .collect(),
        _ => vec![format!("{path} was {first} and then {second}")],
    }
}

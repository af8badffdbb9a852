//! Values that a plugin names by a marker, which the host replaces as it sends.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Redactor;
use crate::error::Fault;

const MARKER: &str = "$secret";

/// What stands in for the secret of this name.
pub fn marker(name: &str) -> Value {
    json!({ MARKER: name })
}

/// Secrets by name. It has no `Debug`, so that it cannot be logged.
#[derive(Clone, Default)]
pub struct Secrets(pub BTreeMap<String, String>);

impl Secrets {
    /// A copy of `payload` with each marker replaced by its secret.
    pub fn splice(&self, payload: &Value) -> Result<Value, Fault> {
        Ok(match payload {
            Value::Object(fields) if fields.contains_key(MARKER) => {
                let secret = fields[MARKER].as_str().filter(|_| fields.len() == 1).and_then(|name| self.0.get(name));
                secret.ok_or_else(|| Fault::Denied(format!("{payload} names no secret argument")))?.as_str().into()
            }
            Value::Object(fields) => fields
                .iter()
                .map(|(name, field)| Ok((name.clone(), self.splice(field)?)))
                .collect::<Result<_, Fault>>()
                .map(Value::Object)?,
            Value::Array(items) => items.iter().map(|item| self.splice(item)).collect::<Result<_, _>>()?,
            other => other.clone(),
        })
    }

    /// The same names, with none of the values.
    pub fn placeholders(&self) -> Self {
        Self(self.0.keys().map(|name| (name.clone(), "placeholder-for-a-secret".into())).collect())
    }

    pub fn redactor(&self) -> Redactor {
        Redactor::default().with_secrets(self.0.values())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_marker_is_spliced() {
        let secrets = Secrets([("value".into(), "hunter2".into())].into());
        assert_eq!(secrets.splice(&json!({"a": [marker("value")]})).ok(), Some(json!({"a": ["hunter2"]})));
        assert!(secrets.splice(&marker("credential")).is_err());
    }
}

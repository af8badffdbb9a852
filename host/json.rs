//! JSON from untrusted hands.

use serde::Serialize;
use serde_json::Value;

/// The deepest nesting accepted from an agent or a plugin.
pub const MAX_DEPTH: usize = 64;

/// Parses with sorted keys, so that equal values serialize alike. The error quotes none of the text.
pub fn parse(text: &str) -> Result<Value, String> {
    let too_deep = || format!("nested more than {MAX_DEPTH} levels deep");
    match serde_json::from_str::<Value>(text) {
        Ok(value) if depth(&value) > MAX_DEPTH => Err(too_deep()),
        Ok(mut value) => {
            value.sort_all_objects();
            Ok(value)
        }
        Err(error) if error.to_string().starts_with("recursion limit") => Err(too_deep()),
        Err(error) => Err(format!("not JSON: {error}")),
    }
}

/// Turns `1.0` into `1`. A schema takes either as an integer, and some clients send only the first.
pub fn drop_zero_fractions(value: &mut Value) {
    const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_zero_fractions),
        Value::Object(fields) => fields.values_mut().for_each(drop_zero_fractions),
        _ => {
            if let Some(whole) = value.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < EXACT) {
                *value = (whole as i64).into();
            }
        }
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Serializes one of Pawl's own types, all of which are JSON-shaped.
pub fn to_text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the type has only string keys")
}

/// Like [`to_text`], as a tree.
pub fn to_value(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("the type has only string keys")
}

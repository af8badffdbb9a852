//! JSON from agents and plugins, parsed within bounds and with no number silently changed.

use serde::Serialize;
use serde_json::Value;

use crate::json_number::{Fit, fit};
use crate::json_shape::scan;
pub use crate::json_shape::{RESERVED_KEY, Shape};

/// The deepest nesting accepted from an agent or a plugin.
pub const MAX_DEPTH: usize = 64;
/// The most values that [`parse`] accepts.
pub const MAX_VALUES: usize = 100_000;
/// The most objects in a result. Each takes some 700 bytes, however little it holds.
const MAX_REPORTED_OBJECTS: usize = 100_000;

/// Parses what will be acted on, such as arguments or a request's body. Every number keeps its value, and keys are
/// sorted, so that equal values serialize alike.
///
/// The error is worded to follow "it is", and quotes none of the text.
pub fn parse(text: &str) -> Result<Value, String> {
    let (bytes, mut inexact) = (text.as_bytes(), None);
    let shape = scan(bytes, |at| {
        if inexact.is_none() && fit(&bytes[at.clone()]) != Fit::Exact {
            inexact = Some(at.start);
        }
    });
    if shape.values > MAX_VALUES {
        return Err(format!("made of more than {MAX_VALUES} values; send fewer at a time"));
    }
    match inexact {
        None => build(text, shape),
        Some(at) => Err(format!(
            "not exact: the number at byte {at} would be rounded; \
             use an integer that fits in 64 bits, a decimal of at most 15 digits, or a string"
        )),
    }
}

/// Like [`parse`], for what is only reported, such as a result. A number that is out of range becomes a string of
/// the same characters, and any other decimal becomes the nearest double.
pub fn parse_report(text: &str) -> Result<Value, String> {
    let (bytes, mut quoted, mut copied) = (text.as_bytes(), Vec::new(), 0);
    let shape = scan(bytes, |at| {
        if fit(&bytes[at.clone()]) == Fit::OutOfRange {
            quoted.extend([&bytes[copied..at.start], b"\"", &bytes[at.clone()], b"\""].into_iter().flatten());
            copied = at.end;
        }
    });
    if shape.objects > MAX_REPORTED_OBJECTS {
        return Err(format!("made of more than {MAX_REPORTED_OBJECTS} objects; return fewer at a time"));
    } else if quoted.is_empty() {
        return build(text, shape);
    }
    quoted.extend(&bytes[copied..]);
    build(&String::from_utf8_lossy(&quoted), shape)
}

/// Like [`parse`], for a schema. Generators write bounds such as 2^64 as the nearest double, which is good enough.
pub fn parse_schema(text: &str) -> Result<Value, String> {
    build(text, Shape::of(text.as_bytes()))
}

fn build(text: &str, shape: Shape) -> Result<Value, String> {
    if shape.depth > MAX_DEPTH {
        return Err(format!("nested more than {MAX_DEPTH} levels deep"));
    } else if shape.has_reserved_key {
        return Err(format!("using the reserved key `{RESERVED_KEY}`; rename it"));
    }
    let mut value: Value = serde_json::from_str(text).map_err(|error| format!("not JSON: {error}"))?;
    value.sort_all_objects();
    Ok(value)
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

/// Serializes one of Pawl's own types, all of which are JSON-shaped.
pub fn to_text(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("the type has only string keys")
}

/// Like [`to_text`], as a tree.
pub fn to_value(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("the type has only string keys")
}

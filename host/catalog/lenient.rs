//! Reading arguments as models write them: blanks for what they mean to leave out, and JSON inside strings.

use serde_json::Value;

use super::Schema;
use crate::json;

/// A string can hold JSON whose own fields need another reading.
const ROUNDS: usize = 3;
const MAX_PER_ROUND: usize = 1000;

/// The arguments with another reading of each value that the schema rejects, if that makes them valid.
///
/// A value has at most one other reading, and it loses nothing. What the schema accepts is never changed.
pub fn reading(schema: &Schema, mut arguments: Value) -> Option<Value> {
    let validator = schema.validator().ok()?;
    for _ in 0..ROUNDS {
        let rejected = validator.iter_errors(&arguments).take(MAX_PER_ROUND);
        let rejected: Vec<_> = rejected.map(|error| error.instance_path().as_str().to_owned()).collect();
        if rejected.iter().filter_map(|pointer| reread(&mut arguments, pointer)).count() == 0 {
            return None;
        }
        arguments.sort_all_objects();
        json::drop_zero_fractions(&mut arguments);
        if validator.is_valid(&arguments) {
            return Some(arguments);
        }
    }
    None
}

fn reread(arguments: &mut Value, pointer: &str) -> Option<()> {
    let value = arguments.pointer_mut(pointer)?;
    if let Some(text) = value.as_str().filter(|text| !text.is_empty()) {
        *value = json::parse(text).ok().filter(|inside| !inside.is_null() && !inside.is_string())?;
        return Some(());
    }
    let (parent, key) = pointer.rsplit_once('/').filter(|_| value.is_null() || value.is_string())?;
    arguments.pointer_mut(parent)?.as_object_mut()?.remove(&key.replace("~1", "/").replace("~0", "~")).map(drop)
}

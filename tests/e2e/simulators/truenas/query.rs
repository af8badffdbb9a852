//! The filters and options that every query takes.

use serde_json::Value;

use super::errors::{EINVAL, ENOENT, Reply, call_error, validation};

/// Answers `[filters, options]` from these rows.
pub fn answer(rows: impl IntoIterator<Item = Value>, params: &Value) -> Reply {
    let (mut rows, options) = (Vec::from_iter(rows), &params[1]);
    for filter in items(&params[0]) {
        let test: fn(&Value, &Value) -> bool = match text(&filter[1]) {
            "=" => |field, wanted| field == wanted,
            "^" => |field, start| text(field).starts_with(text(start)),
            _ => return Err(validation("filters", EINVAL, "Invalid operation")),
        };
        rows.retain(|row| test(text(&filter[0]).split('.').fold(row, |row, key| &row[key]), &filter[2]));
    }
    for key in items(&options["order_by"]).iter().rev() {
        rows.sort_by(|a, b| text(&a[text(key)]).cmp(text(&b[text(key)])));
    }
    if options["count"] == true {
        return Ok(rows.len().into());
    }
    let number = |key: &str| options[key].as_u64().filter(|&it| it > 0).map(|it| it as usize);
    let page = rows.into_iter().skip(number("offset").unwrap_or(0)).take(number("limit").unwrap_or(usize::MAX));
    let mut page = page.map(|row| if options["select"].is_array() { only(row, &options["select"]) } else { row });
    if options["get"] == true { page.next().ok_or(call_error(ENOENT, "MatchNotFound()")) } else { Ok(page.collect()) }
}

/// The value of the only filter, if that is an `=` on `id`.
pub fn lone_id(params: &Value) -> Option<&str> {
    match items(&params[0]) {
        [filter] if filter[0] == "id" && filter[1] == "=" => filter[2].as_str(),
        _ => None,
    }
}

pub fn only(mut object: Value, keys: &Value) -> Value {
    object.as_object_mut().unwrap().retain(|key, _| items(keys).iter().any(|wanted| wanted == key));
    object
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

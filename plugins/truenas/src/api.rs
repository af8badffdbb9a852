//! Calls, queries and errors, which have the same form in every release.

use std::fmt::Display;

use pawl_sdk::prelude::*;
use pawl_sdk::words::excerpt;
use serde::de::DeserializeOwned;

const NO_ROLE: u64 = 13;
const NOT_LOGGED_IN: u64 = 207;

pub fn read<T: DeserializeOwned>(method: &str, params: Value) -> Result<T> {
    result(method, &rpc::call(method, params).send()?)
}

/// A response's result. A failure's `message` is generic, so this gives the reason in its `data`.
pub fn result<T: DeserializeOwned>(request: &str, response: &rpc::Response) -> Result<T> {
    let Some(rpc::Failure { data, .. }) = response.failure() else { return response.json() };
    let why = match (data["error"].as_u64(), data["reason"].as_str()) {
        (Some(NO_ROLE), _) => format!("unauthorized: the key's user lacks the role for {request}; grant it in TrueNAS"),
        (Some(NOT_LOGGED_IN), _) => format!("unauthorized: {request} needs a login; check the credential"),
        (_, Some(reason)) => format!("the backend said no to {request}: {}", excerpt(reason)),
        _ => return response.json(),
    };
    Err(Error::failed(why))
}

pub fn malformed_reply(method: &str, why: impl Display) -> Error {
    Error::failed(format!("the backend answered nonsense to {method}: {}", excerpt(&why.to_string())))
}

/// The row whose `key` is `value`. With this one filter alone, TrueNAS looks the row up without listing the rest.
pub fn find<T: DeserializeOwned>(method: &str, key: &str, value: impl Serialize, options: Value) -> Result<Option<T>> {
    let value = json!(value);
    match read::<Vec<Value>>(method, json!([[[key, "=", value]], options]))?.as_slice() {
        [] => Ok(None),
        [row] if row[key] == value => T::deserialize(row).map(Some).map_err(|error| malformed_reply(method, error)),
        _ => Err(malformed_reply(method, format!("asked for {value}, it sent other rows"))),
    }
}

/// A filter, if its argument was given.
pub fn filter(key: &str, operator: &str, argument: Option<impl Serialize>) -> Option<Value> {
    argument.map(|argument| json!([key, operator, argument]))
}

/// One page of rows in the order of `key`, filtered and paged by TrueNAS.
pub fn page<Row: DeserializeOwned, Item: From<Row>>(
    method: &str,
    key: &str,
    filters: &[Option<Value>],
    mut options: Value,
    paging: &Paging,
) -> Result<Page<Item>> {
    options["order_by"] = json!([key]);
    options["offset"] = paging.offset()?.into();
    options["limit"] = (paging.limit + 1).into();
    let filters: Vec<_> = filters.iter().flatten().collect();
    paging.page(read::<Vec<Row>>(method, json!([filters, options]))?.into_iter().map(Item::from))
}

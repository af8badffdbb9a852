//! The same tool as `tests/fixtures/echo`.

use extism_pdk::{FnResult, Json, plugin_fn};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Deserialize)]
pub struct Input {
    request: Request,
}

#[derive(Deserialize)]
struct Request {
    arguments: Echo,
}

#[derive(Serialize, Deserialize)]
struct Echo {
    name: String,
}

#[plugin_fn]
pub fn list_tools(_: Vec<u8>) -> FnResult<Json<Value>> {
    let schema = json!({"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]});
    Ok(Json(json!({"tools": [{"name": "echo", "description": "Returns its argument.", "inputSchema": schema}]})))
}

#[plugin_fn]
pub fn call_tool(Json(input): Json<Input>) -> FnResult<Json<Value>> {
    Ok(Json(json!({"content": [{"type": "text", "text": serde_json::to_string(&input.request.arguments)?}]})))
}

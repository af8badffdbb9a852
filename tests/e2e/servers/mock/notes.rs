//! The mock's tools. Like real servers, it ignores arguments that it does not know.

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub const READS: [&str; 2] = ["get_note", "search"];

pub fn read_tool(name: &str, schema: Value) -> Value {
    json!({"name": name, "description": "Reads.", "inputSchema": schema, "annotations": {"readOnlyHint": true}})
}

/// One that is hinted not to be destructive.
pub fn write_tool(name: &str, schema: Value) -> Value {
    json!({"name": name, "description": "Writes.", "inputSchema": schema, "annotations": {"destructiveHint": false}})
}

pub fn tools() -> Vec<Value> {
    let (string, flag) = (json!({"type": "string"}), json!({"type": "boolean", "default": false}));
    let named = |mut properties: Value| {
        properties["name"] = json!({"type": "string", "x-mcp-header": "Note"});
        json!({"type": "object", "properties": properties, "required": ["name"]})
    };
    vec![
        read_tool("get_note", named(json!({}))),
        read_tool("search", json!({"type": "object", "properties": {"key": {"type": "string", "writeOnly": true}}})),
        write_tool("put_note", named(json!({"text": string}))),
        write_tool("archive", named(json!({"dry_run": flag}))),
        write_tool("set_password", named(json!({"password": string, "dry_run": flag}))),
        json!({"name": "delete_note", "inputSchema": named(json!({"dry_run": flag})), "annotations": {"destructiveHint": true}}),
        json!({"name": "reboot", "inputSchema": {"type": "object"}}),
    ]
}

/// A result of one block of text.
pub fn text(text: &str, is_error: bool) -> Value {
    json!({"content": [{"type": "text", "text": text}], "isError": is_error})
}

pub fn call(notes: &mut BTreeMap<String, String>, tool: &str, arguments: &Value) -> Value {
    let name = arguments["name"].as_str().unwrap_or_default();
    match (tool, notes.get(name).cloned()) {
        ("get_note" | "delete_note", None) => text("no such note", true),
        ("get_note", Some(note)) => text(&note, false),
        _ if arguments["dry_run"] == true => text(&format!("would {tool} one of {} notes", notes.len()), false),
        ("put_note", _) => {
            notes.insert(name.into(), arguments["text"].as_str().unwrap_or_default().into());
            text("stored", false)
        }
        ("delete_note", _) => {
            notes.remove(name);
            text("deleted", false)
        }
        _ => text(&format!("did {tool} with {arguments}"), false),
    }
}

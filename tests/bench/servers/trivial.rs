//! An MCP server on stdio that costs almost nothing, so that what stands in front of it is what gets measured.

use std::io::{self, BufRead, BufReader, BufWriter, Write};

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// The argument that makes the benchmark's binary this server.
pub const FLAG: &str = "--trivial-server";
pub const TOOLS: usize = 14;
pub const LARGE_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: &'a str,
    #[serde(borrow, default)]
    params: Params<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Params<'a> {
    name: &'a str,
    #[serde(borrow)]
    arguments: Arguments<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments<'a> {
    name: &'a str,
    dry_run: bool,
}

pub fn command() -> [String; 2] {
    [std::env::current_exe().unwrap().to_str().unwrap().into(), FLAG.into()]
}

/// Each definition is about 1 KB, as a real server's are.
fn definitions() -> Value {
    let spare = (3..TOOLS).map(|number| format!("spare_{number}"));
    let tools = ["echo", "large", "remove"].map(String::from).into_iter().chain(spare).map(|name| {
        let (writes, mut properties) = (name == "remove", json!({"name": {"type": "string"}}));
        if writes {
            properties["dry_run"] = json!({"type": "boolean"});
        }
        json!({
            "name": name,
            "description": "Does very little with a name. ".repeat(28),
            "inputSchema": {"type": "object", "properties": properties, "required": ["name"]},
            "annotations": {"readOnlyHint": !writes},
        })
    });
    json!({"tools": tools.collect::<Vec<_>>()})
}

/// `echo` returns its `name`, `large` adds 1 MiB of lines to it, and `remove` removes that file from the directory.
pub fn serve() {
    let (mut input, mut output) = (BufReader::new(io::stdin().lock()), BufWriter::new(stdout()));
    let hello = json!({
        "protocolVersion": "2025-11-25",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "trivial", "version": "0"},
    });
    let (hello, tools) = (hello.to_string(), definitions().to_string());
    let (large, mut line) = (format!("{}\\n", "x".repeat(63)).repeat(LARGE_BYTES / 64), String::new());
    while input.read_line(&mut line).unwrap() > 0 {
        if let Request { id: Some(id), method, params } = serde_json::from_str(&line).unwrap() {
            write!(output, r#"{{"jsonrpc":"2.0","id":{id},"#).unwrap();
            match method {
                "initialize" => writeln!(output, r#""result":{hello}}}"#),
                "tools/list" => writeln!(output, r#""result":{tools}}}"#),
                "ping" => writeln!(output, r#""result":{{}}}}"#),
                "tools/call" => {
                    let (name, rest) = (params.arguments.name, call(&params, &large));
                    writeln!(output, r#""result":{{"content":[{{"type":"text","text":"{name}{rest}"}}]}}}}"#)
                }
                _ => writeln!(output, r#""error":{{"code":-32601,"message":"no such method"}}}}"#),
            }
            .unwrap();
        }
        // Requests that arrived together are answered in one write.
        if input.buffer().is_empty() {
            output.flush().unwrap();
        }
        line.clear();
    }
}

/// The standard library's own would search all that is written for line ends.
fn stdout() -> std::fs::File {
    std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned().unwrap().into()
}

/// Runs a tool, and returns what follows the name in its result.
fn call<'a>(Params { name: tool, arguments }: &Params, large: &'a str) -> &'a str {
    match *tool {
        "large" => large,
        "remove" if arguments.dry_run => " would be removed",
        "remove" => std::fs::remove_file(arguments.name).map(|()| " was removed").unwrap(),
        _ => "",
    }
}

//! The tools of the MCP server that a guard stands in front of.
//!
//! A guard is a plugin whose write tools have the names of the server's. A [`Call`] is plain data:
//! [`send`](Call::send) it to read, [`dry_run`](Call::dry_run) it, or add it to a [`Plan`](crate::Plan) to write.

use serde_json::{Value, json};

use crate::{Effect, Error, Outcome, Result, Run, WriteTool, rpc, words};

/// A call of one of the server's tools, by the server's own name for it.
pub fn call(tool: impl Into<String>, arguments: Value) -> Call {
    Call { tool: tool.into(), arguments }
}

/// A call that has not been sent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Call {
    tool: String,
    arguments: Value,
}

impl Call {
    /// Calls a tool that the admin accepted as a read.
    pub fn send(&self) -> Result<ToolResult> {
        ToolResult::new(&self.tool, self.request("tools/call").send()?)
    }

    /// Calls a write tool as a dry run. The host sets the flag that the tool's recipe names, and denies the call if
    /// there is none. Secret arguments are sent as a placeholder.
    pub fn dry_run(&self) -> Result<ToolResult> {
        ToolResult::new(&self.tool, self.request("pawl/dry-run").send()?)
    }

    fn request(&self, method: &str) -> rpc::Request {
        rpc::call(method, json!({ "name": self.tool, "arguments": self.arguments }))
    }
}

impl From<Call> for Effect {
    fn from(call: Call) -> Self {
        call.request("tools/call").into()
    }
}

/// What a tool returned, which may be an error.
#[derive(Clone, Debug)]
#[must_use = "the result may be an error"]
pub struct ToolResult {
    tool: String,
    result: Value,
}

impl ToolResult {
    fn new(tool: &str, response: rpc::Response) -> Result<Self> {
        Ok(Self { tool: tool.into(), result: response.json()? })
    }

    /// Whether the server set `isError`.
    pub fn is_error(&self) -> bool {
        self.result["isError"] == true
    }

    /// This result, unless it is an error, which becomes [`Error::Failed`].
    pub fn success(self) -> Result<Self> {
        match self.is_error() {
            true => Err(Error::failed(format!("`{}` failed: {}", self.tool, words::excerpt(&self.text())))),
            false => Ok(self),
        }
    }

    /// Its text blocks, joined by line breaks.
    pub fn text(&self) -> String {
        let blocks = self.result["content"].as_array().into_iter().flatten();
        blocks.filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
    }

    /// The whole result, with its `content` and any `structuredContent`.
    pub fn json(&self) -> &Value {
        &self.result
    }
}

impl Run {
    /// Sends the next effect, a call of one of the server's tools. The host fails the plan if the result is an error.
    pub fn fire_mcp(&mut self) -> Result<ToolResult> {
        ToolResult::new("the write", self.fire_rpc()?)
    }
}

impl<T: WriteTool> Outcome<T> {
    /// Names the call of one of the server's write tools that undoes this one.
    pub fn undo_with_call(self, call: Call) -> Self {
        self.undo_with_json(call.tool, call.arguments.to_string())
    }
}

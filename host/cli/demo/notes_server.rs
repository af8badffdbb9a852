//! `pawl demo-server`: an ordinary MCP server over a folder of notes. It has no gate, and writes on one call.

use std::path::PathBuf;
use std::{fs, io};

use anyhow::Context;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Map, json};

use crate::error::{Error, Result};

struct Notes {
    folder: PathBuf,
}

pub async fn serve(folder: PathBuf) -> Result<()> {
    if !folder.is_dir() {
        return Err(Error::new(format!("{} is not a directory", folder.display())).help("create it"));
    }
    let serving = Notes { folder }.serve(rmcp::transport::stdio()).await.context("no MCP client connected")?;
    serving.waiting().await.context("the server stopped")?;
    Ok(())
}

impl Notes {
    fn run(&self, call: &CallToolRequestParams) -> Result<String, String> {
        let argument = |key: &str| {
            call.arguments.as_ref().and_then(|it| it.get(key)?.as_str()).ok_or_else(|| format!("`{key}` is missing"))
        };
        let name = argument("name")?;
        if name.is_empty() || !name.chars().all(|it| it.is_ascii_alphanumeric() || it == '-') {
            return Err("a note's name has only letters, digits and `-`".into());
        }
        let path = self.folder.join(name);
        let done = match &*call.name {
            "read-note" => fs::read_to_string(path),
            "write-note" => fs::write(path, argument("text")?).map(|()| format!("wrote {name}")),
            "delete-note" => fs::remove_file(path).map(|()| format!("deleted {name}")),
            other => return Err(format!("there is no tool `{other}`")),
        };
        done.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => "no such note".into(),
            _ => error.to_string(),
        })
    }
}

fn tool(name: &'static str, description: &'static str, arguments: &[&str], only_reads: bool) -> Tool {
    let properties: Map<_, _> = arguments.iter().map(|&it| (it.into(), json!({ "type": "string" }))).collect();
    let schema = [("type", json!("object")), ("properties", properties.into()), ("required", json!(arguments))];
    Tool::new(name, description, Map::from_iter(schema.map(|(key, value)| (key.into(), value))))
        .annotate(ToolAnnotations::new().read_only(only_reads))
}

impl ServerHandler for Notes {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("demo-notes", "1"))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(vec![
            tool("read-note", "Returns a note's text.", &["name"], true),
            tool("write-note", "Creates a note, or overwrites it.", &["name", "text"], false),
            tool("delete-note", "Deletes a note.", &["name"], false),
        ]))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = match self.run(&call) {
            Ok(text) => CallToolResult::success(vec![ContentBlock::text(text)]),
            Err(why) => CallToolResult::error(vec![ContentBlock::text(why)]),
        };
        Ok(result.into())
    }
}

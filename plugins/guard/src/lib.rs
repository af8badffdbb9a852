//! The bundled guard. It previews a write to an MCP server by following that tool's recipe.

mod arguments;
mod dry_run;
mod recipe;
mod state;
mod template;
mod write;

pawl_sdk::export! { writes: [write::Write], settings: recipe::Settings }

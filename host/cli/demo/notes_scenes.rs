//! The demo's scenes with an ordinary MCP server, first alone and then guarded.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use rmcp::model::CallToolResult;
use serde_json::{Value, json};

use super::{Connection, Demo, call_tool, this_program, unexpected};
use crate::error::Result;

const READ: &str = "notes_read-note";
const WRITE: &str = "notes_write-note";
const RECIPES: &str = include_str!("notes_recipes.toml");

impl Demo<'_> {
    pub(super) async fn guard_a_server(&self) -> Result<()> {
        let folder = self.home.join("notes");
        fs::create_dir(&folder)
            .and_then(|()| fs::write(folder.join("ideas"), "Write the manual\n"))
            .and_then(|()| fs::write(folder.join("release"), "Freeze on Thursday\nShip on Friday\n"))
            .context("cannot write the demo's notes")?;

        self.scene(7, "Without Pawl, an ordinary MCP server deletes on one call");
        self.look_at_note(&folder, "ideas");
        let unguarded = Connection::start(this_program(self.home)?.arg("demo-server").arg(&folder)).await?;
        self.line("agent", "calls the server's own delete-note for ideas");
        let deleted = call_tool(unguarded.client.peer(), "delete-note", json!({ "name": "ideas" })).await;
        unguarded.stop().await;
        self.line("server", text_of(&deleted?)?);
        self.look_at_note(&folder, "ideas");

        self.scene(8, "Guarded, the same server still answers reads at once");
        self.add_server(&folder).await?;
        self.line("agent", format!("calls {READ} for release"));
        let read = call_tool(&self.agent, READ, json!({ "name": "release" })).await?;
        self.line("pawl", format!("{READ} answers \"{}\"", text_of(&read)?));

        self.scene(9, "Its writes show a diff, and wait for an approval");
        let arguments = json!({ "name": "release", "text": "Freeze on Thursday\nShip on Monday\n" });
        let asked = self.ask(WRITE, arguments).await?;
        self.show(&asked).await?;
        self.look_at_note(&folder, "release");
        self.approve(&asked, "the date has moved").await?;
        self.call(WRITE, asked.arguments, "executed").await?;
        self.look_at_note(&folder, "release");
        Ok(())
    }

    /// Runs `pawl server add`, and returns once the running Pawl offers the new tools.
    async fn add_server(&self, folder: &Path) -> Result<()> {
        let (recipes, mut add) = (self.home.join("notes.toml"), this_program(self.home)?);
        fs::write(&recipes, RECIPES).context("cannot write the demo's recipes")?;
        let program = add.as_std().get_program().to_owned();
        add.args(["server", "add", "notes", "--json", "--yes", "--recipes"]).arg(recipes);
        add.arg("--").arg(program).arg("demo-server").arg(folder);
        self.line("admin", "runs `pawl server add notes --recipes notes.toml -- COMMAND`");
        let added = add.output().await.context("cannot run `pawl server add`")?;
        let report: Value = serde_json::from_slice(&added.stdout).unwrap_or_default();
        let failed = || unexpected(format!("`pawl server add` failed: {}", report["error"]));
        for tool in report["tools"].as_array().ok_or_else(failed)? {
            let kind = tool["risk"].as_str().map_or_else(|| "read".into(), |risk| format!("{risk}-risk write"));
            self.line("pawl", format!("pins {} as a {kind}", tool["name"].as_str().unwrap_or_default()));
        }
        for _ in 0..1200 {
            if self.agent.list_all_tools().await.context("cannot list the tools")?.iter().any(|it| it.name == READ) {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Err(unexpected("the demo's Pawl did not take up the new server"))
    }

    fn look_at_note(&self, folder: &Path, name: &str) {
        let state = fs::read_to_string(folder.join(name)).map(|text| format!("holds \"{text}\""));
        self.line("disk", format!("{name} {}", state.as_deref().unwrap_or("is gone")));
    }
}

fn text_of(result: &CallToolResult) -> Result<String> {
    let text: String = result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str())).collect();
    match result.is_error {
        Some(true) => Err(unexpected(format!("the demo's call failed: {text}"))),
        _ => Ok(text),
    }
}

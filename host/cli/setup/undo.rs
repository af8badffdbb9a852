//! `pawl setup --undo`. A file that is as setup left it gets its old bytes back. In any other, only what setup changed
//! is reversed, and an edit that the person has made since is kept and named.

use std::collections::BTreeSet;
use std::path::Path;

use clap::ValueEnum;
use serde_json::{Value, json};

use super::client::Client;
use super::document::{Document, members};
use super::journal::{self, FileEdit, Journal, Move};
use super::moving::table_of;
use crate::cli::server;
use crate::cli::shell::Shell;
use crate::config::Config;
use crate::error::{Error, Result};
use crate::text::escape;

pub async fn run(shell: &Shell, home: &Path, clients: &[Client]) -> Result<()> {
    let (mut restored, mut kept, mut errors) = (BTreeSet::new(), Vec::new(), Vec::new());
    if Journal::exists_in(home) {
        let mut journal = Journal::open(home)?;
        let is_chosen = |name: &str| clients.is_empty() || clients.iter().any(|it| it.name() == name);
        let mut failed = BTreeSet::new();
        for (position, edit) in journal.entries.edits.clone().into_iter().enumerate().rev() {
            if !is_chosen(&edit.client) || failed.contains(&edit.file) {
                continue;
            }
            match undo_edit(&edit, &mut kept) {
                Ok(()) => {
                    restored.insert(journal.entries.edits.remove(position).file);
                    journal.save()?;
                }
                Err(error) => {
                    failed.insert(edit.file);
                    errors.push(error);
                }
            }
        }
        for moved in
            journal.entries.moves.clone().iter().filter(|it| is_chosen(&it.client) && !failed.contains(&it.file))
        {
            match undo_move(home, moved).await {
                // Its record stays, so that a later setup does not move it in a second time.
                Ok(Some(why)) => kept.push(format!("the server `{}` in pawl.toml, because {why}", moved.server)),
                Ok(None) => {
                    journal.entries.moves.retain(|it| it.server != moved.server);
                    journal.save()?;
                }
                Err(error) => errors.push(error),
            }
        }
    }
    errors.iter().for_each(|error| shell.print_error(error));
    let lines = restored.iter().map(|file| format!("Put back {}.", file.display()));
    let lines: Vec<_> = lines.chain(kept.iter().map(|it| format!("Kept {it}."))).map(|line| escape(&line)).collect();
    let text =
        if lines.is_empty() { "Nothing was put back.".into() } else { lines.join("\n") + "\nPawl's home is kept." };
    let errors: Vec<_> = errors.iter().map(Error::in_full).collect();
    shell.report(json!({ "restored": restored, "kept": kept, "errors": errors }), text);
    Ok(())
}

/// Takes a server out of pawl.toml, or says why it is kept.
async fn undo_move(home: &Path, moved: &Move) -> Result<Option<&'static str>> {
    let keys: Vec<_> = moved.keys.iter().map(String::as_str).collect();
    Ok(match table_of(&Config::load(home)?, &moved.server) {
        None => None,
        Some(table) if table != moved.table => Some("its table or one of its secrets has been edited"),
        Some(_) if Document::read(&moved.file)?.get(&keys) != Some(&moved.entry) => {
            Some("the client does not have its entry back")
        }
        Some(_) => server::take_out(home, &moved.server).await.map(|()| None)?,
    })
}

fn undo_edit(FileEdit { file, before, after, .. }: &FileEdit, kept: &mut Vec<String>) -> Result<()> {
    let current = Document::read(file)?;
    if current.text.is_none() || current.text == *before {
        return Ok(());
    } else if current.text == *after && !(before.is_none() && file.is_symlink()) {
        return journal::write(&current, before.as_deref());
    }
    let (before, after) = (Document::parse(file, before.clone())?, Document::parse(file, after.clone())?);
    let mut reversal = Reversal { before, after, now: current.clone(), kept };
    reversal.reverse_members(&[])?;
    journal::write(&current, reversal.now.text.as_deref())
}

struct Reversal<'a> {
    before: Document,
    after: Document,
    now: Document,
    kept: &'a mut Vec<String>,
}

impl Reversal<'_> {
    fn reverse_members(&mut self, keys: &[&str]) -> Result<()> {
        let names = members(self.before.get(keys)).chain(members(self.after.get(keys)));
        let names: BTreeSet<_> = names.map(|(name, _)| name.clone()).collect();
        names.iter().try_for_each(|name| self.reverse(&[keys, &[name]].concat()))
    }

    fn reverse(&mut self, keys: &[&str]) -> Result<()> {
        let [before, after, now] = [&self.before, &self.after, &self.now].map(|it| it.get(keys).cloned());
        if before == after || now == before {
            return Ok(());
        }
        // Half of a server's entry would be of no use, so one is reversed whole or not at all.
        let is_list_of_servers = |key: &str| Client::value_variants().iter().any(|it| it.servers_key() == key);
        let is_entry = keys.iter().nth_back(1).is_some_and(|key| is_list_of_servers(key));
        match (&after, &now) {
            (Some(Value::Object(_)), Some(Value::Object(_)) | None) if !is_entry => self.reverse_members(keys)?,
            (Some(Value::Array(after)), Some(Value::Array(_))) if !is_entry => {
                let old = before.as_ref().and_then(Value::as_array);
                let mut added = after.iter().filter(|it| old.is_none_or(|old| !old.contains(it)));
                added.try_for_each(|element| self.now.pull(keys, element))?;
            }
            _ if now == after => self.now.restore(keys, &self.before)?,
            (_, None) => {}
            _ => self.kept.push(format!(
                "`{}` in {}, because it has been edited",
                keys.join("."),
                self.now.path.display()
            )),
        }
        if before.is_none() && self.now.get(keys).is_some_and(|it| *it == json!({}) || *it == json!([])) {
            self.now.remove(keys)?;
        }
        Ok(())
    }
}

//! Finding a client's servers, and which of them can be moved.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::client::{Client, Installation};
use super::connect::{ENTRY, is_pawl};
use super::document::{Document, members};
use super::entry::Portable;
use super::restrictions::{Restrictions, files_in};
use crate::error::{Error, Result};

/// A server that a client reaches directly.
pub struct Found {
    pub name: String,
    pub file: PathBuf,
    /// The project that it is for, if the user's own file has it for only one.
    pub project: Option<String>,
    pub entry: Value,
    /// What to put behind Pawl, or why it stays.
    pub verdict: Result<(Portable, Restrictions)>,
}

pub fn servers(installation: &Installation) -> Result<Vec<Found>> {
    let Installation { client, file, dir } = installation;
    let (own, key) = (Document::read(file)?, client.servers_key());
    let projects = projects(installation, &own);
    let mut others: Vec<_> = projects.iter().filter_map(|it| Some(it.join(client.project_file()?))).collect();
    if *client == Client::Codex {
        others.extend(files_in(dir).filter(|profile| profile.to_string_lossy().ends_with(".config.toml")));
    }
    let others = others.iter().filter(|other| !is_same_file(other, file));
    let (others, unread): (Vec<_>, Vec<_>) = others.map(|it| Document::read(it)).partition(Result::is_ok);

    let mut lists = vec![(&own, None, own.get(&[key]))];
    lists.extend(members(own.get(&["projects"])).map(|(project, it)| (&own, Some(project), it.get(key))));
    lists.extend(others.iter().flatten().map(|other| (other, None, other.get(&[key]))));
    let entries = lists.into_iter().flat_map(|(document, project, list)| {
        members(list).map(move |(name, entry)| (&document.path, project, name, entry))
    });
    let entries: Vec<_> = entries.filter(|(.., name, entry)| *name != ENTRY && !is_pawl(entry)).collect();

    let judge = |path: &PathBuf, project: Option<&String>, name: &String, entry: &Value| {
        if path != file {
            return Err(Error::new("it is in a project's or a profile's file, which setup does not change"));
        } else if let Some(Err(error)) = unread.first() {
            return Err(error.clone());
        }
        // One entry hides or amends the other, so to move either would change what that project gets.
        let overlapping = entries.iter().find(|(other_file, other_project, other_name, _)| {
            *other_name == name
                && match (project, *other_project) {
                    _ if *other_file != file => project.is_none_or(|it| other_file.starts_with(it)),
                    (ours, theirs) => ours.is_some() != theirs.is_some(),
                }
        });
        if let Some((other_file, other_project, ..)) = overlapping {
            let place = other_project.map(|it| format!(" for {it}")).unwrap_or_default();
            return Err(Error::new(format!("{} has another entry of that name{place}", other_file.display())));
        }
        let scope = project.map(Path::new);
        let restrictions = Restrictions::of(installation, &projects, scope, name, entry)?;
        Ok((Portable::read(installation, scope, entry)?, restrictions))
    };
    let found = entries.iter().map(|&(file, project, name, entry)| Found {
        name: name.clone(),
        file: file.clone(),
        project: project.cloned(),
        entry: entry.clone(),
        verdict: judge(file, project, name, entry),
    });
    Ok(found.collect())
}

/// The projects that the client has a record of, and those that the current directory is in.
fn projects(installation: &Installation, own: &Document) -> Vec<PathBuf> {
    let record = |name: &str| Document::read(&installation.dir.join(name)).map(|it| it.value).unwrap_or_default();
    let (trusted, seen) = (record("trustedFolders.json"), record("projects.json"));
    let known = [own.get(&["projects"]), Some(&trusted), seen.get("projects")].into_iter().flat_map(members);
    let here = std::env::current_dir().unwrap_or_default();
    let all: BTreeSet<_> = known.map(|(project, _)| Path::new(project)).chain(here.ancestors()).collect();
    all.into_iter().filter(|it| it.is_absolute()).map(Into::into).collect()
}

/// In the user's home directory, a project's file and the user's own are the same.
pub fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

//! What setup is about to do in a client, and how that is shown.

use super::client::{Client, Installation};
use super::connect::{self, Launcher, Step};
use super::survey::{self, Found};
use crate::error::{Error, Result};
use crate::text::escape;

pub struct ClientPlan<'a> {
    pub client: Client,
    /// The error says why the client is left alone.
    pub work: Result<Work<'a>>,
}

pub struct Work<'a> {
    pub steps: Vec<Step<'a>>,
    pub servers: Vec<Found>,
}

impl<'a> ClientPlan<'a> {
    pub fn new(installation: &'a Installation, launcher: &'a Launcher) -> Self {
        let steps = connect::steps(installation, launcher);
        let work = steps.and_then(|steps| Ok(Work { steps, servers: survey::servers(installation)? }));
        Self { client: installation.client, work }
    }

    pub fn has_work(&self) -> bool {
        self.work.as_ref().is_ok_and(|it| !it.steps.is_empty() || it.servers.iter().any(|found| found.verdict.is_ok()))
    }

    pub fn describe(&self) -> String {
        let mut lines = Vec::new();
        match &self.work {
            Err(why) => lines.push(format!("Leave it alone: {why}")),
            Ok(Work { steps, servers }) => {
                lines.extend(steps.iter().map(|step| format!("In {}, {}.", step.file.display(), step.description)));
                match steps.is_empty() {
                    true => lines.push("It has Pawl already.".into()),
                    false => lines.push(
                        connect::manual_step(self.client)
                            .unwrap_or("It will not ask before Pawl's tools, since Pawl asks before every write.")
                            .into(),
                    ),
                }
                lines.extend(servers.iter().map(describe_server));
            }
        }
        let lines: String = lines.iter().map(|line| format!("  {}\n", escape(line))).collect();
        format!("{}\n{lines}", self.client.title())
    }
}

fn describe_server(found: &Found) -> String {
    match &found.verdict {
        Ok((portable, _)) if portable.copied.is_empty() => format!("Move {} behind Pawl.", label(found)),
        Ok((portable, _)) => {
            format!("Move {} behind Pawl, with a copy of the present {}.", label(found), portable.copied.join(" and "))
        }
        Err(why) => format!("Leave {} in {}: {}.", label(found), found.file.display(), why.in_full()),
    }
}

pub fn label(found: &Found) -> String {
    format!("`{}`{}", found.name, found.project.as_ref().map(|it| format!(" of {it}")).unwrap_or_default())
}

pub fn question(client: Client, label: &str) -> String {
    match client.hides_switches() {
        true => format!("Move {label} behind Pawl? Say no if you have switched off the server or any of its tools."),
        false => format!("Move {label} behind Pawl?"),
    }
}

/// With nobody to ask whether a server is switched off, it is moved only if it was `named`.
pub fn keep_unnamed(plans: &mut [ClientPlan], named: &[String]) {
    let mut unknown: Vec<_> = named.iter().collect();
    for ClientPlan { client, work } in plans {
        for found in work.iter_mut().flat_map(|work| &mut work.servers) {
            unknown.retain(|name| **name != found.name);
            if client.hides_switches() && found.verdict.is_ok() && !named.contains(&found.name) {
                let why = format!("Pawl cannot see whether {} has it or its tools switched off", client.title());
                found.verdict = Err(Error::new(why).help(format!("if all are on, add `--move {}`", found.name)));
            }
        }
    }
    // A name that is no longer there is not an error, so that the same command can be run twice.
    unknown.iter().for_each(|name| {
        tracing::warn!("no client has a server `{}` to move; it may have been moved already", escape(name))
    });
}

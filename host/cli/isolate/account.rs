//! The accounts of this machine.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use super::system;
use crate::error::{Error, Result};

pub struct Account {
    pub name: String,
    pub uid: u32,
    pub gid: u32,
    pub home: PathBuf,
}

impl Account {
    /// The account that is named, or else the one that ran sudo.
    pub fn of_agents(named: Option<String>) -> Result<Self> {
        super::require_root_on_linux()?;
        let name = named
            .or_else(|| std::env::var("SUDO_USER").ok())
            .ok_or_else(|| Error::new("Pawl cannot tell which account runs the agents").help("name it with --user"))?;
        Self::find(&name).ok_or_else(|| Error::new(format!("there is no account `{name}`")).help("correct --user"))
    }

    /// The account with this name or number.
    pub(super) fn find(key: &str) -> Option<Self> {
        let entry = system::run(&mut system::command("getent", &["passwd", "--", key])).ok()?;
        let [name, _, uid, gid, _, home, _] = entry.trim_end().split(':').collect::<Vec<_>>()[..] else { return None };
        Some(Self { name: name.into(), uid: uid.parse().ok()?, gid: gid.parse().ok()?, home: home.into() })
    }

    pub(super) fn groups(&self) -> Result<Vec<String>> {
        let names = system::run(&mut system::command("id", &["-Gn", "--", &self.name]))?;
        Ok(names.split_whitespace().map(Into::into).collect())
    }

    /// A program that will run as this account.
    pub(super) fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = system::command(program, args);
        command.uid(self.uid).gid(self.gid);
        command
    }
}

//! The rule that lets an account start Pawl, and the other rights with which it could go round Pawl.

use super::changes::Changes;
use super::system::{self, PATH};
use super::{ACCOUNT, Account, SERVE};
use crate::error::{Error, Result};

/// Groups whose members can become root without a password.
const ROOT_GROUPS: [&str; 5] = ["disk", "docker", "incus-admin", "libvirt", "lxd"];

pub const DIR: &str = "/etc/sudoers.d";

/// Writes the rule for `user`, and has `visudo` check it alone and then with all the others.
pub fn install(changes: &mut Changes, Account { name, uid, .. }: &Account) -> Result<()> {
    let (alias, serve) = (format!("PAWL_SERVE_{uid}"), SERVE.join(" "));
    // The environment is reset whatever sudoers says elsewhere. With its own PATH, an agent could choose the programs
    // that Pawl starts.
    let rule = format!(
        "# Written by `pawl setup --isolate`.\n\
         Cmnd_Alias {alias} = {serve}\n\
         Defaults!{alias} env_reset, !env_keep, !setenv, secure_path=\"{PATH}\", !use_pty\n\
         \"{name}\" ALL=({ACCOUNT}) NOPASSWD: {alias}\n"
    );
    // The last rule that matches decides whether sudo asks for a password, so this file's name sorts last.
    changes.install(&format!("{DIR}/zz-pawl-{uid}"), rule.as_bytes(), 0o440, |draft| {
        system::run(system::command("visudo", &["-c", "-f"]).arg(draft)).map(drop)
    })?;
    system::run(&mut system::command("visudo", &["-c"])).map(drop)
}

/// Refuses an account that is known to reach root or Pawl's account without a password. Returns warnings about the
/// rights that only a person can judge.
pub fn check_other_rights(user: &Account) -> Result<Vec<String>> {
    let name = &user.name;
    let refuse = |how: String| {
        Error::new(format!("`{name}` {how}, so an agent under that account could go round Pawl"))
            .help("take that right away, or run the agents under another account and name it with --user")
    };
    if let Some(group) = user.groups()?.iter().find(|group| ROOT_GROUPS.contains(&group.as_str())) {
        return Err(refuse(format!("is in the group `{group}`")));
    }
    let listing = system::run(system::command("sudo", &["-l", "-U", name]).env("COLUMNS", "100000"))?;
    let is_ours = |rule: &str| rule == format!("({ACCOUNT}) NOPASSWD: {}", SERVE.join(" "));
    let rules: Vec<_> = listing.lines().map(str::trim).filter(|line| line.starts_with('(') && !is_ours(line)).collect();
    let never_asks = listing.split([' ', ',', '\n']).any(|word| word == "!authenticate");
    let warn = |rule: &&str| match rule.split_once("NOPASSWD:").map(|(_, rest)| rest).or(never_asks.then_some(*rule)) {
        Some(free) if free.split([' ', ',']).any(|word| word == "ALL") => {
            Err(refuse(format!("can use sudo without a password, by the rule `{rule}`")))
        }
        Some(_) => Ok(format!("`{name}` may also run `{rule}` without a password. Check that it gives no shell.")),
        None => Ok(format!(
            "`{name}` may also run `{rule}` with a password. An agent under that account could capture the password, \
             or use a terminal in which sudo still remembers it. An account without sudo is safer: see --user."
        )),
    };
    rules.iter().map(warn).collect()
}

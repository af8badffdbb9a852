//! Running Pawl under an account of its own on Linux, so that an agent with a shell cannot reach its home.

mod account;
mod changes;
mod sudoers;
mod system;

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, chown};
use std::path::Path;

use anyhow::Context;
use serde::Deserialize;

pub use account::Account;
use changes::Changes;

use super::shell::{Shell, default_home};
use crate::config;
use crate::error::{Error, Result};
use crate::text::escape;

const ACCOUNT: &str = "pawl";
const PROGRAM: &str = "/usr/local/bin/pawl";
const HOME: &str = "/var/lib/pawl";
/// The one command that the agents' account may run as Pawl's.
const SERVE: [&str; 4] = [PROGRAM, "serve", "--home", HOME];

/// An isolated Pawl.
pub struct Isolated {
    /// The program with which the user's clients must start Pawl, and its arguments.
    pub command: &'static str,
    pub args: Vec<&'static str>,
    pub home: &'static str,
    /// Present if the home is new.
    pub admin_token: Option<String>,
    pub warnings: Vec<String>,
}

/// Gives Pawl its account, program and home, lets `user` start it, and tells the person. What is in place already is
/// left as it is, and after a failure nothing has changed.
pub fn isolate(shell: &Shell, user: &Account) -> Result<Isolated> {
    require_root_on_linux()?;
    let mut changes = Changes::default();
    match check(shell, user).and_then(|warnings| apply(&mut changes, user, warnings)) {
        Ok(isolated) => {
            tell(shell, user, &changes.keep(), &isolated);
            Ok(isolated)
        }
        Err(error) => Err(changes.undo(error)),
    }
}

/// Says whether a home is out of the reach of agents. It fails if one that is meant to be is not.
pub fn kind_of_setup(home: &Path) -> Result<String> {
    let owner = home.metadata().context("cannot open the home")?.uid();
    if let Some(account) =
        Account::find(ACCOUNT).filter(|account| account.uid == owner && account.home == Path::new(HOME))
    {
        require_private(home, &account)?;
        return Ok(format!("isolated: only root and the account `{ACCOUNT}` can reach the home and its credentials"));
    }
    let remedy = match Path::new(HOME).exists() {
        true => format!("this is not the isolated home, which `{} doctor` checks", as_pawl()),
        false => "on Linux, `sudo pawl setup --isolate` prevents that".into(),
    };
    Ok(format!(
        "not isolated: an agent with a shell or file tools under the home's account can go round Pawl; {remedy}"
    ))
}

/// How a person runs a command in the isolated home.
fn as_pawl() -> String {
    format!("sudo -u {ACCOUNT} {PROGRAM} --home {HOME}")
}

fn require_root_on_linux() -> Result<()> {
    if !cfg!(target_os = "linux") {
        return Err(Error::new("--isolate works only on Linux").help("serve Pawl from another machine, over HTTP"));
    } else if !rustix::process::geteuid().is_root() {
        return Err(Error::new("--isolate adds an account and a sudo rule, which takes root")
            .help("run `sudo \"$(command -v pawl)\" setup --isolate`"));
    }
    Ok(())
}

/// What can be checked before any change. Returns the warnings.
fn check(shell: &Shell, user: &Account) -> Result<Vec<String>> {
    let (home, name) = (shell.home()?, &user.name);
    if home != Path::new(HOME) && Some(&home) != default_home().as_ref() {
        return Err(Error::new(format!("an isolated home is always {HOME}")).help("leave out --home"));
    } else if user.uid == 0 || name == ACCOUNT {
        return Err(Error::new(format!("an agent that runs as `{name}` cannot be kept out of Pawl's home"))
            .help("run the agents under another account, and name it with --user"));
    } else if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-@".contains(&byte)) {
        return Err(Error::new(format!("the name `{name}` cannot be written safely in a sudo rule"))
            .help("use an account whose name has only letters, digits and `._-@`"));
    }
    let warnings = sudoers::check_other_rights(user)?;
    let above = [PROGRAM, HOME].into_iter().flat_map(|path| Path::new(path).ancestors().skip(1));
    for dir in above.chain(Path::new(sudoers::DIR).ancestors()) {
        let (shown, found) = (dir.display(), dir.metadata());
        let found = found.map_err(|error| Error::new(format!("cannot open {shown}: {error}")).help("create it"))?;
        if found.uid() != 0 || found.mode() & 0o022 != 0 {
            return Err(Error::new(format!(
                "accounts other than root can write {shown}, and so replace what is in it"
            ))
            .help(format!("run `chown root {shown} && chmod go-w {shown}`")));
        }
    }
    Ok(warnings)
}

fn apply(changes: &mut Changes, user: &Account, warnings: Vec<String>) -> Result<Isolated> {
    let account = ensure_account(changes, user)?;
    let program = fs::read("/proc/self/exe").context("cannot read this program")?;
    changes.install(PROGRAM, &program, 0o755, |_| Ok(()))?;
    sudoers::install(changes, user)?;
    let admin_token = ensure_home(changes, &account)?;
    let (command, args) = ("sudo", [&["-n", "-u", ACCOUNT][..], &SERVE].concat());
    // Started as a client will, except that `-k` ignores a remembered password. With stdin empty, it exits at once.
    system::run(user.command(command, &["-k"]).args(&args)).map_err(|error| {
        Error::new(format!("`{}` could not start Pawl: {error}", user.name))
            .help(format!("correct that; /etc/sudoers must end with `@includedir {}`", sudoers::DIR))
    })?;
    Ok(Isolated { command, args, home: HOME, admin_token, warnings })
}

fn ensure_account(changes: &mut Changes, user: &Account) -> Result<Account> {
    if Account::find(ACCOUNT).is_none() {
        let options = ["--system", "--user-group", "--no-create-home", "--shell", "/usr/sbin/nologin", "--home-dir"];
        system::run(system::command("useradd", &options).args([HOME, ACCOUNT]))?;
        changes.note(format!("added the account `{ACCOUNT}`"), || {
            system::run(&mut system::command("userdel", &[ACCOUNT])).map(drop)
        });
    }
    let is_dedicated = |account: &Account| account.home == Path::new(HOME) && ![0, user.uid].contains(&account.uid);
    Account::find(ACCOUNT).filter(is_dedicated).ok_or_else(|| {
        Error::new(format!("the account `{ACCOUNT}` seems to have another use"))
            .help(format!("rename it; or, if it is Pawl's alone, run `usermod --home {HOME} {ACCOUNT}`"))
    })
}

/// Returns the admin's token, if the home is new.
fn ensure_home(changes: &mut Changes, account: &Account) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Initialized {
        admin_token: String,
    }
    let (home, cannot) = (Path::new(HOME), || format!("cannot make {HOME}"));
    if home.symlink_metadata().is_err() {
        DirBuilder::new().mode(0o700).create(home).with_context(cannot)?;
        changes.note(format!("made {HOME}"), || Ok(fs::remove_dir(HOME).context("cannot remove it")?));
        chown(home, Some(account.uid), Some(account.gid)).with_context(cannot)?;
    }
    require_private(home, account)?;
    if home.join(config::FILE).exists() {
        return Ok(None);
    }
    let entries = || fs::read_dir(HOME)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>();
    let before = entries().with_context(cannot)?;
    changes.note("made a read-only home there".into(), move || {
        let mut new = entries().context("cannot list it")?.into_iter().filter(|path| !before.contains(path));
        let removed = new.try_for_each(|path| fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)));
        Ok(removed.context("cannot empty it")?)
    });
    let report = system::run(&mut account.command(PROGRAM, &["init", "--json", "--home", HOME]))?;
    Ok(Some(serde_json::from_str::<Initialized>(&report).context("`pawl init` printed no token")?.admin_token))
}

fn require_private(home: &Path, account: &Account) -> Result<()> {
    let (shown, found) = (home.display(), home.metadata().context("cannot open the home")?);
    if found.uid() == account.uid && found.mode() & 0o077 == 0 {
        return Ok(());
    }
    Err(Error::new(format!("accounts other than `{ACCOUNT}` can reach {shown}"))
        .help(format!("if you trust what is in it, run `chown -R {ACCOUNT}: {shown} && chmod 700 {shown}`")))
}

fn tell(shell: &Shell, user: &Account, changes: &[String], isolated: &Isolated) {
    let (name, as_pawl) = (&user.name, as_pawl());
    shell.say(format!(
        "This set-up is isolated: Pawl runs as the account `{ACCOUNT}`, and `{name}` can start it but not reach {HOME}."
    ));
    changes.iter().for_each(|change| shell.say(format!("  {change}")));
    if changes.is_empty() {
        shell.say("  nothing needed changing");
    }
    isolated.warnings.iter().for_each(|warning| shell.say(format!("\nWARNING: {}", escape(warning))));
    let earlier = user.home.join(".pawl");
    if earlier.join(config::FILE).exists() {
        shell.say(format!(
            "\nThe home {} stays as it is, and nothing was taken from it, since an agent could have changed it. Add \
             its plugins and servers again with new credentials, then delete it.",
            escape(&earlier.display().to_string())
        ));
    }
    shell.say(format!(
        "\nGuarded servers run as `{ACCOUNT}` too, so they reach only the files of `{name}` that you share with that \
         account. Administer with `{as_pawl} COMMAND`."
    ));
    if let Some(token) = &isolated.admin_token {
        shell.say(format!(
            "\nThis is the token of the user `admin`. It is shown once. Keep it where no agent can read it:\n\n  \
             {token}\n\nWrites are off. Turn them on with that token:\n\n  {as_pawl} read-only off"
        ));
    }
}

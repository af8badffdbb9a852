//! What all commands share: the home, the terminal, and the person at it.

use std::cell::Cell;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::{PathBufValueParser, TypedValueParser};
use serde::Serialize;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::admin_client::Remote;
use crate::admin::Admin;
use crate::config::StoreConfig;
use crate::error::{Error, ErrorKind, Result};
use crate::files::expand;
pub use crate::files::quoted;
use crate::json;
use crate::store::Access;
use crate::text::escape;
use anyhow::Context;

pub const TOKEN_VARIABLE: &str = "PAWL_TOKEN";

pub struct Shell {
    home: Option<PathBuf>,
    pub remote: Remote,
    pub json: bool,
    failed: Cell<bool>,
    stdout_failed: Cell<bool>,
    /// Whether stdin has been read to its end, so that only the terminal is left to ask.
    drained: Cell<bool>,
    /// Whether stdout is reserved for protocol messages.
    reserved: Cell<bool>,
}

impl Shell {
    /// A flag overrides any environment variable, so `--home` also overrides `PAWL_SERVER`.
    pub fn new(home: Option<PathBuf>, Remote { server, ca_file }: Remote, json: bool) -> Self {
        let server = server.or_else(|| Some(variable("PAWL_SERVER").filter(|_| home.is_none())?.display().to_string()));
        let ca_file = ca_file.or_else(|| server.as_ref().and(variable("PAWL_CA_FILE")));
        let (home, remote) = (home.map(expand).or_else(default_home), Remote { server, ca_file });
        Self {
            home,
            remote,
            json,
            failed: false.into(),
            stdout_failed: false.into(),
            drained: false.into(),
            reserved: false.into(),
        }
    }

    pub fn home(&self) -> Result<PathBuf> {
        if self.remote.server.is_some() {
            return Err(Error::new("this command works on a home, not through a server")
                .help("leave out --server, or unset PAWL_SERVER"));
        }
        self.home
            .clone()
            .ok_or_else(|| Error::new("there is no home directory").help("name one with --home or PAWL_HOME"))
    }

    /// Opens the home's store.
    pub fn admin(&self, access: Access) -> Result<Admin> {
        let home = self.home()?;
        Admin::open_for(access, &home, &StoreConfig::load(&home)?)
    }

    /// Whether a person is there to answer questions.
    pub fn is_interactive(&self) -> bool {
        !self.json && self.has_terminal() && io::stdout().is_terminal()
    }

    fn has_terminal(&self) -> bool {
        io::stdin().is_terminal() || (self.drained.get() && File::open("/dev/tty").is_ok())
    }

    /// All of stdin, up to far more than any command accepts.
    pub fn read_stdin(&self) -> Result<String> {
        self.drained.set(true);
        Ok(io::read_to_string(io::stdin().take(16 << 20)).context("cannot read stdin")?)
    }

    pub fn token_in_environment(&self) -> Option<String> {
        std::env::var(TOKEN_VARIABLE).ok().map(|token| clean(&token)).filter(|token| !token.is_empty())
    }

    /// The token in the environment, or one typed at a hidden prompt, once `check` accepts it.
    pub async fn token(&self, check: impl AsyncFn(&str) -> Result<()>) -> Result<String> {
        if let Some(token) = self.token_in_environment() {
            return check(&token).await.map(|()| token);
        } else if !self.has_terminal() {
            return Err(Error::new("this takes a token").help(format!("set {TOKEN_VARIABLE}, or run it at a terminal")));
        }
        let mut tries = 1..3;
        loop {
            let token = clean(&prompt(|| rpassword::prompt_password("Your Pawl token: ")).await?);
            match check(&token).await {
                Err(error) if error.kind == ErrorKind::Unauthenticated && tries.next().is_some() => {
                    eprintln!("{error}; try again")
                }
                result => return result.map(|()| token),
            }
        }
    }

    pub async fn ask(&self, question: &str) -> Result<String> {
        eprint!("{question} ");
        let answer = prompt(|| {
            let line = match io::stdin().is_terminal() {
                true => io::stdin().lines().next(),
                false => BufReader::new(File::open("/dev/tty")?).lines().next(),
            };
            line.unwrap_or(Err(io::ErrorKind::Interrupted.into()))
        });
        Ok(answer.await?.trim().into())
    }

    pub async fn agrees(&self, question: &str) -> Result<bool> {
        self.choose(&format!("{question} [y/N]"), &[("no", false), ("yes", true)]).await
    }

    /// Asks until the answer is one of the words, or its first letter. An empty answer means the first word.
    pub async fn choose<T: Copy>(&self, question: &str, choices: &[(&str, T)]) -> Result<T> {
        loop {
            let answer = self.ask(question).await?.to_lowercase();
            let is_meant = |word: &str| word == answer || (answer.len() <= 1 && word.starts_with(&answer));
            if let Some((_, choice)) = choices.iter().find(|(word, _)| is_meant(word)) {
                return Ok(*choice);
            }
        }
    }

    /// Prints `value` or `text`, whichever was asked for.
    pub fn report(&self, value: impl Serialize, text: impl Display) {
        if self.json { self.line(json::to_text(&value)) } else { self.line(text) }
    }

    /// Prints for a person, and not under `--json`.
    pub fn say(&self, text: impl Display) {
        if !self.json {
            self.line(text);
        }
    }

    fn line(&self, text: impl Display) {
        // A closed pipe or a full disk must not stop the command halfway through a change.
        if let Err(error) = writeln!(io::stdout(), "{text}")
            && !self.stdout_failed.replace(true)
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            self.fail();
            _ = writeln!(io::stderr(), "error: the command ran, but its output is lost: {error}");
        }
    }

    /// Whether every line so far was written successfully.
    pub fn has_reader(&self) -> bool {
        !self.stdout_failed.get()
    }

    /// Tells a person of an error, and has the command exit non-zero.
    pub fn print_error(&self, error: &Error) {
        self.fail();
        if !self.json || self.reserved.get() {
            let help = error.help.as_ref().map(|help| format!("help: {}\n", escape(help))).unwrap_or_default();
            _ = write!(io::stderr(), "error: {}\n{help}", escape(&error.message));
        }
    }

    pub fn fail(&self) {
        self.failed.set(true);
    }

    pub fn reserve_stdout(&self) {
        self.reserved.set(true);
    }

    pub fn finish(&self, result: Result<()>) -> ExitCode {
        if let Err(error) = result {
            self.print_error(&error);
            if self.json && !self.reserved.get() {
                self.line(json!({ "error": error.message, "help": error.help }));
            }
        }
        if self.failed.get() { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }
}

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(expand)
}

/// The home of a command that names none.
pub fn default_home() -> Option<PathBuf> {
    variable("PAWL_HOME").or_else(|| std::env::home_dir().map(|user| user.join(".pawl")))
}

/// A token without the characters that an editor or `cat` may have added around it.
fn clean(token: &str) -> String {
    token.trim_start_matches('\u{feff}').trim().into()
}

async fn prompt(read: impl FnOnce() -> io::Result<String> + Send + 'static) -> Result<String> {
    match tokio::task::spawn_blocking(read).await.unwrap_or_else(|panic| Err(panic.into())) {
        Err(error) if error.kind() == io::ErrorKind::Interrupted => Err(Error::new("interrupted")),
        answer => Ok(answer.context("cannot read the terminal")?),
    }
}

/// Cancelled when the process is asked to end. From this call on, those signals no longer kill it.
pub fn interruption() -> Result<CancellationToken> {
    let interrupted = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt(), SignalKind::hangup()] {
        let (mut signal, interrupted) = (signal(kind).context("cannot listen for signals")?, interrupted.clone());
        tokio::spawn(async move { signal.recv().await.map(|()| interrupted.cancel()) });
    }
    Ok(interrupted)
}

/// Parses the name of a file that must be written to disk. `-` is refused, since users expect it to mean stdout.
pub fn file_on_disk() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| match path == Path::new("-") {
        true => Err("this is synced to disk, so it cannot go to stdout; name a file"),
        false => Ok(path),
    })
}

/// Syncs a new file's directory, so that its name survives a power cut.
pub fn sync_name(file: &Path) -> io::Result<()> {
    let file = std::path::absolute(file)?;
    File::open(file.parent().unwrap_or(&file))?.sync_all()
}

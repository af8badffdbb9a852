//! A stand-in for a Linux desktop: a socket where its bus would be, and programs that record how they were run.

use std::fs;
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::{Home, poll};

pub struct Desktop {
    dir: TempDir,
}

impl Desktop {
    pub fn new() -> Self {
        let dir = TempDir::with_prefix("pawl-desktop-").unwrap();
        UnixListener::bind(dir.path().join("bus")).unwrap();
        Self { dir }
    }

    pub fn path(&self) -> &Path {
        self.dir.path()
    }

    /// Has `program` run these shell commands, once it has recorded its arguments.
    pub fn script(&self, program: &str, commands: &str) {
        fs::write(self.path().join(format!("{program}.sh")), commands).unwrap();
    }

    /// `pawl ARGS` with only the variables that an MCP client might pass on.
    pub fn command(&self, home: &Home, args: &[&str]) -> Command {
        let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/desktop");
        let mut command = home.command(args);
        command.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
        for name in ["DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "SUDO_USER"] {
            command.env_remove(name);
        }
        command.env("XDG_RUNTIME_DIR", self.path()).env("HOME", self.path()).env("TMPDIR", self.path());
        command
    }

    /// The arguments of each run of `program` so far.
    pub fn runs(&self, program: &str) -> Vec<Vec<String>> {
        let log = fs::read_to_string(self.path().join(format!("{program}.log"))).unwrap_or_default();
        log.lines().map(|line| line.split_terminator('\t').map(Into::into).collect()).collect()
    }

    /// Waits for a run of `program` with an argument that holds `text`.
    #[track_caller]
    pub fn await_run(&self, program: &str, text: &str) -> Vec<String> {
        poll("the program runs", || self.runs(program).into_iter().find(|run| run.concat().contains(text)))
    }
}

//! A server's process, in a process group that ends when Pawl does.

use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

use super::Environment;

/// Leads the group. Its stdin closes however Pawl ends, even by `kill -9`, and it then ends the whole group. A
/// parent-death signal would reach only the direct child, which for `npx` is not the server.
const WATCHDOG: &str = "trap '' TERM HUP INT; read _; kill -TERM 0; sleep 1; kill -KILL 0";
/// How long a server has to exit once its stdin is closed, and again after SIGTERM.
const GRACE: Duration = Duration::from_millis(500);

pub struct Process {
    server: Child,
    /// While it is not reaped, the group's id cannot be reused.
    watchdog: Child,
}

impl Process {
    pub fn start(
        command: &[String],
        cwd: &Path,
        environment: &Environment,
    ) -> Result<(Self, ChildStdin, ChildStdout, ChildStderr), String> {
        let (program, arguments) = command.split_first().ok_or("its `command` is empty")?;
        if !cwd.is_dir() {
            return Err(format!("its directory {} is missing; correct `cwd`", cwd.display()));
        }
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG]).env_clear().envs(Environment::base()).process_group(0);
        let watchdog = watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let watchdog = watchdog.map_err(|error| format!("cannot run /bin/sh: {error}"))?;
        let group = group_of(&watchdog).ok_or("/bin/sh exited at once")?;
        let mut server = Command::new(program);
        server.args(arguments).current_dir(cwd).env_clear().envs(Environment::base()).envs(&environment.0);
        server.process_group(group.as_raw_pid()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut server = server.spawn().map_err(|error| {
            _ = kill_process_group(group, Signal::KILL);
            format!("cannot run `{program}`: {error}; name an installed program, by its full path if need be")
        })?;
        let pipes = server.stdin.take().zip(server.stdout.take()).zip(server.stderr.take());
        let ((stdin, stdout), stderr) = pipes.expect("all three were piped");
        Ok((Self { server, watchdog }, stdin, stdout, stderr))
    }

    pub async fn exited(&mut self) -> Option<ExitStatus> {
        self.server.wait().await.ok()
    }

    /// Ends the server, whose stdin has been closed, and all that it started.
    pub async fn stop(mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            _ = timeout(GRACE, self.server.wait()).await;
            _ = group_of(&self.watchdog).map(|group| kill_process_group(group, signal));
        }
        // It may have left the group.
        _ = self.server.kill().await;
        _ = self.watchdog.wait().await;
    }
}

fn group_of(watchdog: &Child) -> Option<Pid> {
    Pid::from_raw(watchdog.id()?.try_into().ok()?)
}

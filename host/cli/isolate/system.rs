//! Running the system's own programs.

use std::process::{Command, Stdio};

use crate::error::{Error, Result};

/// Directories that only root can write.
pub const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A program with none of this process's environment, which an agent may have had a hand in.
pub fn command(program: &str, args: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(args).env_clear().env("PATH", PATH).env("LC_ALL", "C").current_dir("/").stdin(Stdio::null());
    command
}

/// What the program printed, or else why it failed.
pub fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| {
        Error::new(format!("cannot run `{program}`: {error}")).help("install it, and run this again")
    })?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    if output.status.success() {
        return Ok(stdout);
    }
    let said = if stderr.trim().is_empty() { stdout } else { stderr };
    Err(Error::new(format!("`{program}` failed: {}", said.split_whitespace().collect::<Vec<_>>().join(" ")))
        .help("correct that, and run this again"))
}

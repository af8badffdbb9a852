//! A command at a terminal, and the person who types there.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use parking_lot::Mutex;
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::{Run, TIMEOUT, poll};

/// A running command. It is killed on drop.
pub struct Terminal {
    process: Child,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
    /// How much of the screen the person has read.
    read: usize,
}

impl Terminal {
    /// Starts `command` on a new terminal. On Linux that is also its `/dev/tty`, at which a token is asked for.
    pub fn run(command: &Command) -> Self {
        let keyboard = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap());
        let name = grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).and_then(|()| ptsname(&keyboard, [])).unwrap();
        let terminal = || File::options().read(true).write(true).open(name.to_str().unwrap()).unwrap();
        let launcher: &[_] = if cfg!(target_os = "linux") { &["setsid", "--ctty"] } else { &["env"] };
        let mut launch = Command::new(launcher[0]);
        launch.args(&launcher[1..]).arg(command.get_program()).args(command.get_args());
        for (name, value) in command.get_envs() {
            _ = match value {
                Some(value) => launch.env(name, value),
                None => launch.env_remove(name),
            };
        }
        let process = launch.stdin(terminal()).stdout(terminal()).stderr(terminal()).spawn().unwrap();
        let (screen, mut output) = (Arc::<Mutex<Vec<u8>>>::default(), keyboard.try_clone().unwrap());
        let drawn = Arc::clone(&screen);
        let reader = thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                drawn.lock().extend(&buffer[..length]);
            }
        });
        Self { process, keyboard, screen, reader: Some(reader), read: 0 }
    }

    /// Waits for `text`, and returns all that has appeared since the last wait.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        let start = std::time::Instant::now();
        loop {
            let has_ended = self.reader.as_ref().is_none_or(JoinHandle::is_finished);
            let unread = self.screen.lock()[self.read..].to_vec();
            let shown = String::from_utf8_lossy(&unread).into_owned();
            if shown.contains(text) {
                self.read += unread.len();
                return shown;
            }
            assert!(!has_ended && start.elapsed() < TIMEOUT, "no {text:?} in:\n{shown}");
            thread::sleep(std::time::Duration::from_millis(10));
        }
    }

    /// Waits for a question, types a line, and returns what was shown up to the question.
    #[track_caller]
    pub fn answer(&mut self, question: &str, line: &str) -> String {
        let shown = self.expect(question);
        writeln!(self.keyboard, "{line}").unwrap();
        shown
    }

    /// Waits for the command to end. Its `stdout` is the whole screen.
    #[track_caller]
    pub fn finish(mut self) -> Run {
        let status = poll("the command ends", || self.process.try_wait().unwrap());
        self.reader.take().unwrap().join().unwrap();
        Run { status, stdout: String::from_utf8_lossy(&self.screen.lock()).into(), stderr: String::new() }
    }

    /// Presses Ctrl-C.
    pub fn interrupt(&mut self) {
        self.keyboard.write_all(b"\x03").unwrap();
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

//! The person's desktop, reached through the system's own programs.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::PathBuf;
use std::process::Stdio;

use tokio::process::Command;

const IS_MACOS: bool = cfg!(target_os = "macos");
const BUS: &str = "DBUS_SESSION_BUS_ADDRESS";
const RUNTIME_DIR: &str = "XDG_RUNTIME_DIR";
const DISPLAYS: [&str; 2] = ["DISPLAY", "WAYLAND_DISPLAY"];
/// What else `xdg-open` needs in order to find and start the person's browser.
const BROWSER_VARIABLES: [&str; 4] = ["XAUTHORITY", "XDG_CURRENT_DESKTOP", "XDG_DATA_DIRS", "XDG_SESSION_TYPE"];

/// An alert, because a click on a notification from `osascript` cannot open a link. The texts are arguments, so that
/// none is read as script.
const ALERT: &str = r#"on run argv
return button returned of (display alert (item 1 of argv) message (item 2 of argv) buttons {"Open", "Later"})
end run"#;

#[derive(Clone, Default)]
pub struct Desktop {
    /// The variables that lead to the desktop, and that this process was started without.
    recovered: Vec<(&'static str, OsString)>,
}

impl Desktop {
    /// The desktop of this process's user. MCP clients pass on few variables, so the bus is also looked for where
    /// systemd puts it.
    pub fn of_user() -> Option<Self> {
        match variable(BUS) {
            _ if IS_MACOS => Some(Self::default()),
            Some(address) => (address != "disabled:").then(Self::default),
            None => {
                let standard = || format!("/run/user/{}", rustix::process::geteuid().as_raw()).into();
                let dir = variable(RUNTIME_DIR).unwrap_or_else(standard);
                let bus = PathBuf::from(&dir).join("bus");
                bus.metadata().ok().filter(|bus| bus.file_type().is_socket())?;
                let address = format!("unix:path={}", bus.display());
                Some(Self { recovered: vec![(BUS, address.into()), (RUNTIME_DIR, dir)] })
            }
        }
    }

    /// The desktop at which this command was typed. Under sudo there is none, since the browser would run as another
    /// user.
    pub fn of_terminal() -> Option<Self> {
        let is_local = if IS_MACOS { variable("SSH_CONNECTION").is_none() } else { has_display() };
        (is_local && variable("SUDO_USER").is_none()).then(Self::default)
    }

    /// Shows a notification until it is closed, and says whether the person chose to open it. A title is shown as it
    /// is. Desktops look for markup and links in a body, so that must hold only Pawl's own text.
    pub async fn notify(&self, title: &str, body: &str) -> io::Result<bool> {
        let show = async |program, options: &[&str]| {
            let mut command = self.command(program);
            command.args(options).args(["--", title, body]).stdout(Stdio::piped()).kill_on_drop(true);
            let output = command.spawn()?.wait_with_output().await?;
            match output.status.success() {
                true => Ok(matches!(output.stdout.trim_ascii(), b"default" | b"Open")),
                false => Err(io::Error::other(format!("`{program}` ended with {}", output.status))),
            }
        };
        if IS_MACOS {
            return show("osascript", &["-e", ALERT]).await;
        }
        match show("notify-send", &["--app-name=Pawl", "--action=default=Open"]).await {
            // Older releases have no `--action`. The link in the body remains.
            Err(_) => show("notify-send", &["--app-name=Pawl"]).await,
            shown => shown,
        }
    }

    /// Opens a URL or a file in the browser. It may return only once the browser exits.
    pub async fn open(&self, target: &OsStr) -> io::Result<()> {
        let program = if IS_MACOS { "open" } else { "xdg-open" };
        let mut command = self.command(program);
        if !IS_MACOS && !has_display() {
            command.envs(self.display_variables().await);
        }
        // In a group of its own, so that a signal to Pawl's does not end the browser.
        match command.arg(target).process_group(0).status().await {
            Ok(status) if status.success() => Ok(()),
            Ok(status) => Err(io::Error::other(format!("`{program}` ended with {status}"))),
            Err(error) => Err(io::Error::other(format!("cannot run `{program}`: {error}"))),
        }
    }

    /// What the desktop has told the user's service manager.
    async fn display_variables(&self) -> Vec<(String, String)> {
        let mut command = self.command("systemctl");
        let output = command.args(["--user", "show-environment"]).output().await;
        let text = output.ok().and_then(|output| String::from_utf8(output.stdout).ok()).unwrap_or_default();
        let pairs = text.lines().filter_map(|line| line.split_once('='));
        let wanted = pairs.filter(|(name, _)| DISPLAYS.contains(name) || BROWSER_VARIABLES.contains(name));
        wanted.map(|(name, value)| (name.into(), value.into())).collect()
    }

    /// The program gets neither Pawl's streams, which may carry MCP, nor its variables, which may hold a token.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PAWL_")) {
            command.env_remove(name);
        }
        command.envs(self.recovered.iter().cloned()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }
}

fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn has_display() -> bool {
    DISPLAYS.into_iter().any(|name| variable(name).is_some())
}

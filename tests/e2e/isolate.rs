//! `pawl setup --isolate`, with real accounts and the real sudo, on a private overlay of this machine.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{ADD, Client, EntryPoint, Home, Revision, Run, Terminal, assert_mentions, valued};

const AS_PAWL: &str = "sudo -n -u pawl /usr/local/bin/pawl --home /var/lib/pawl";

/// Runs in a new mount namespace, with an empty directory as `$1`, and keeps the namespace until its stdin closes.
const OVERLAY: &str = r#"set -e
mount -t tmpfs tmpfs "$1"
cp "$2" "$1/pawl"
[ -z "$PAWL_SUDO_DEB" ] || cp "$PAWL_SUDO_DEB" "$1/sudo.deb"
for dir in etc usr var; do
    mkdir "$1/$dir" "$1/$dir.work"
    mount -t overlay overlay -o "lowerdir=/$dir,upperdir=$1/$dir,workdir=$1/$dir.work" "/$dir"
done
for dir in /home /run /usr/local/bin; do mount -t tmpfs -o mode=755 tmpfs $dir; done
[ -z "$PAWL_SUDO_DEB" ] || dpkg -i "$1/sudo.deb" >/dev/null
chmod go-w /usr/local
useradd --create-home agent
mv "$1/pawl" /home/agent/pawl
echo ready
read -r _"#;

/// A machine with the account `agent`, who has downloaded Pawl. Nothing that is done to it outlasts it.
struct Machine {
    holder: Child,
    _layers: TempDir,
}

impl Machine {
    fn new() -> Self {
        let (layers, mut unshare) = (TempDir::with_prefix("pawl-machine-").unwrap(), Command::new("unshare"));
        unshare.args(["--mount", "--propagation", "private", "sh", "-c", OVERLAY, "sh"]).arg(layers.path());
        let mut holder =
            unshare.arg(env!("CARGO_BIN_EXE_pawl")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let ready = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        assert_eq!(ready.expect("the overlay takes root: see the error above").unwrap(), "ready");
        Self { holder, _layers: layers }
    }

    /// A line of shell, run there by this account.
    fn command(&self, account: &str, line: &str) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--mount", "--target", &self.holder.id().to_string()]);
        command.args(["setpriv", "--reuid", account, "--regid", account, "--init-groups", "--reset-env"]);
        command.args(["sh", "-c", line]);
        command
    }

    fn run(&self, account: &str, line: &str) -> Run {
        Run::of(&mut self.command(account, line))
    }

    /// As sudo would run it for `agent`.
    fn isolate(&self, flags: &str) -> Run {
        self.run("root", &format!("SUDO_USER=agent /home/agent/pawl setup --isolate {flags}"))
    }

    /// All that the set-up may touch.
    fn state(&self) -> String {
        let line = "cat /etc/passwd /etc/group; find /etc/sudoers.d /usr/local/bin /var/lib/pawl -maxdepth 1 \
                    \\( -type f -printf '%p %i %s %m %U\\n' -o -printf '%p %m %U\\n' \\) | sort";
        self.run("root", line).stdout
    }

    /// Starts Pawl as the client's entry in `report` says, after these words of shell.
    fn client(&self, report: &Value, before: &str) -> Client {
        let entry = &report["client"]["mcpServers"]["pawl"];
        let words = [&entry["command"]].into_iter().chain(entry["args"].as_array().unwrap());
        let line = words.map(|word| word.as_str().unwrap()).collect::<Vec<_>>().join(" ");
        Client::over_pipes(self.command("agent", &format!("{before} exec {line}")), Revision::November2025)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // Waiting closes its stdin.
        _ = self.holder.wait();
    }
}

#[test]
#[ignore = "needs root and sudo; run scripts/test-full"]
fn the_agent_can_write_through_pawl_and_reach_nothing_else() {
    let machine = Machine::new();
    let report = machine.isolate("--json").ok().json();
    let token = report["admin_token"].as_str().unwrap();
    let as_admin = |args: &str| machine.run("pawl", &format!("PAWL_TOKEN={token} pawl --home /var/lib/pawl {args}"));
    as_admin("read-only off").ok();

    let client = machine.client(&report, "");
    let plan = client.request(ADD, valued("KEY", "hunter2"));
    assert_mentions(client.status(&plan)["approval"]["url"].as_str().unwrap(), &["http://localhost:"]);
    as_admin(&format!("approve {}", plan.id)).ok();
    client.redeem(&plan).is("executed");
    let secret = "cat /var/lib/pawl/secrets/workspace/KEY";
    assert_eq!(machine.run("root", secret).ok().stdout, "hunter2");

    for line in [
        secret,
        "ls /var/lib/pawl",
        "cat /var/lib/pawl/pawl.key",
        "echo >>/var/lib/pawl/pawl.toml",
        "rm -f /usr/local/bin/pawl",
        "echo >>/etc/sudoers.d/zz-pawl-$(id -u)",
    ] {
        assert_mentions(&machine.run("agent", line).refused().stderr, &["Permission denied"]);
    }
    for line in [
        &format!("{AS_PAWL} user recover mine"),
        "sudo -n -u pawl /usr/local/bin/pawl serve --home /home/agent",
        "sudo -n -u pawl /usr/local/bin/pawl serve --home /var/lib/pawl --http 127.0.0.1:0",
        "sudo -n /usr/local/bin/pawl serve --home /var/lib/pawl",
        "sudo -n -u pawl PATH=/home/agent /usr/local/bin/pawl serve --home /var/lib/pawl",
    ] {
        assert_mentions(&machine.run("agent", line).refused().stderr, &["sudo: "]);
    }
    let recovering = Terminal::run(&machine.command("agent", "pawl --home /var/lib/pawl user recover mine"));
    assert_mentions(&recovering.finish().refused().stdout, &["Permission denied"]);
    assert_eq!(as_admin("user list --json").ok().json().as_array().unwrap().len(), 1);
}

#[test]
#[ignore = "needs root and sudo; run scripts/test-full"]
fn the_agents_variables_do_not_reach_pawl_whatever_sudo_keeps_for_other_commands() {
    let machine = Machine::new();
    let lax = "Defaults !env_reset, !secure_path, env_keep += \"HOME NODE_OPTIONS\"";
    machine.run("root", &format!("umask 337; echo '{lax}' >/etc/sudoers.d/lax")).ok();
    let report = machine.isolate("--json").ok().json();
    let client = machine.client(&report, "export PATH=/home/agent:$PATH NODE_OPTIONS=/home/agent OTHER=/home/agent;");
    let children = format!("/proc/{0}/task/{0}/children", client.pid());
    let environment = machine.run("root", &format!("read -r pid _ <{children}; cat /proc/$pid/environ")).ok().stdout;
    assert_mentions(&environment, &["HOME=/var/lib/pawl"]);
    let inherited = |pair: &&str| pair.contains("/home/agent") && !pair.starts_with("SUDO_");
    assert_eq!(environment.split('\0').find(inherited), None);
}

#[test]
#[ignore = "needs root and sudo; run scripts/test-full"]
fn it_says_what_it_did_a_second_run_changes_nothing_and_doctor_tells_the_homes_apart() {
    let machine = Machine::new();
    machine.run("agent", "~/pawl init").ok();
    machine.run("root", "usermod -aG sudo agent").ok();
    let told = machine.isolate("").ok().stdout;
    assert_mentions(&told, &["is isolated", "added the account", "/home/agent/.pawl stays", "WARNING", "token"]);
    let before = machine.state();
    assert_mentions(&machine.isolate("").ok().stdout, &["nothing needed changing"]);
    assert_eq!(machine.state(), before);

    let doctor = || machine.run("root", &format!("{AS_PAWL} doctor"));
    assert_mentions(&doctor().ok().stdout, &["isolated: only root"]);
    assert_mentions(&machine.run("agent", "pawl doctor").ok().stdout, &["not isolated", "--home /var/lib/pawl"]);
    machine.run("root", "chmod 755 /var/lib/pawl").ok();
    assert_mentions(&doctor().refused().stdout, &["FAIL  set-up", "chmod 700"]);
}

#[test]
#[ignore = "needs root and sudo; run scripts/test-full"]
fn after_a_failure_at_any_step_the_machine_is_as_it_was() {
    for (obstacle, cause) in [
        ("groupadd -f docker; usermod -aG docker agent", "`docker`"),
        ("echo 'agent ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/cloud", "without a password"),
        ("chown agent /usr/local/bin", "/usr/local/bin"),
        ("useradd --create-home pawl", "another use"),
        ("echo 'not a rule' >>/etc/sudoers", "visudo"),
        ("mkdir -m 777 /var/lib/pawl", "chmod 700"),
        ("sed -i /includedir/d /etc/sudoers; echo old >/usr/local/bin/pawl", "could not start Pawl"),
    ] {
        let machine = Machine::new();
        machine.run("root", &format!("umask 227; {obstacle}")).ok();
        let before = machine.state();
        assert_mentions(&machine.isolate("").refused().stderr, &[cause, "nothing was changed", "help: "]);
        assert_eq!(machine.state(), before, "{obstacle}");
    }
}

#[test]
#[ignore = "needs root and sudo; run scripts/test-full"]
fn it_takes_root_and_an_ordinary_account() {
    let machine = Machine::new();
    let before = machine.state();
    assert_mentions(&machine.run("agent", "~/pawl setup --isolate").refused().stderr, &["takes root", "sudo"]);
    for (flags, remedy) in [("--user root", "--user"), ("--user nonesuch", "--user"), ("--home /srv", "--home")] {
        assert_mentions(&machine.isolate(flags).refused().stderr, &[remedy]);
    }
    assert_eq!(machine.state(), before);
}

#[test]
fn doctor_says_that_a_plain_home_is_not_isolated() {
    assert_mentions(&Home::new().pawl(&["doctor"]).ok().stdout, &["not isolated", "go round Pawl"]);
}

//! The console in Chromium. The scenarios are in `tests/clients`, and are judged here by the store and the disk.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use super::script;
use crate::support::{Desktop, EntryPoint, Home, Plan, Run, Server, Terminal};

const KEYS: [&str; 3] = ["KEY_A", "KEY_B", "KEY_C"];

/// A console with a request to remove each of [`KEYS`].
struct Inbox {
    server: Server,
    home: Home,
    plans: [Plan; 3],
}

impl Inbox {
    fn new() -> Self {
        let home = Home::new();
        Self { plans: KEYS.map(|key| home.requested_removal(&home, key)), server: home.server(), home }
    }

    /// Runs a scenario as the admin, and takes each step that it asks for.
    fn run(&self, scenario: &str) {
        let screenshots = concat!(env!("CARGO_TARGET_TMPDIR"), "/screenshots");
        let mut command =
            script(&["node", "scenarios.js", scenario, &self.server.url(), &self.home.admin, screenshots]);
        let mut browser = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        for step in BufReader::new(browser.stdout.take().unwrap()).lines() {
            self.take_step(&step.unwrap());
            writeln!(browser.stdin.as_mut().unwrap()).unwrap();
        }
        assert!(browser.wait().unwrap().success(), "see the error above");
    }

    fn take_step(&self, step: &str) {
        let Self { home, plans: [a, b, _], .. } = self;
        match step {
            "cancel A" => _ = home.call("pawl_cancel", json!({"plan_id": a.id})).is("withdrawn"),
            "approve B" => _ = home.approve(b).ok(),
            "approve A and B, and run B" => {
                let colleague = home.add_user("on-call", "approver");
                home.decide(&colleague, "approve", a).ok();
                home.decide(&colleague, "approve", b).ok();
                home.redeem(b).is("executed");
            }
            "request D" => _ = home.requested_removal(home, "KEY_D"),
            "lose track of B" => {
                home.set_lifetime("lease", "1s");
                home.crash_while_running(b);
                home.await_status(b, "unknown");
            }
            "record a finding" => {
                _ = home.pawl_as(&home.admin, &["unknown", "resolve", &b.id, "--finding", "gone"]).ok()
            }
            "pin read-only" => home.prepend_config("read_only = true"),
            other => panic!("there is no step {other:?}"),
        }
    }

    /// Which secrets are left once the agent has confirmed each of its plans again.
    fn remaining_secrets(&self) -> [bool; 3] {
        self.plans.iter().for_each(|plan| drop(self.home.redeem(plan)));
        KEYS.map(|key| self.home.has_secret(key))
    }

    #[track_caller]
    fn approves_only_b(&self, scenario: &str) {
        self.run(scenario);
        assert_eq!(self.remaining_secrets(), [true, false, true]);
        assert!(self.home.records("denied").is_empty());
    }
}

#[test]
#[ignore = "needs Chromium; run scripts/test-full"]
fn another_port_gets_the_cookie_and_can_send_no_form() {
    Inbox::new().approves_only_b("anotherPort");
}

#[test]
#[ignore = "needs Chromium; run scripts/test-full"]
fn signing_in_on_a_second_tab_leaves_the_first_tabs_forms_working() {
    Inbox::new().approves_only_b("secondTab");
}

#[test]
#[ignore = "needs Chromium; run scripts/test-full"]
fn a_refused_form_gets_its_text_back_after_signing_in() {
    Inbox::new().approves_only_b("lostProof");
}

#[test]
#[ignore = "needs Chromium; run scripts/test-full"]
fn without_storage_forms_take_the_token() {
    Inbox::new().approves_only_b("withoutStorage");
}

#[test]
#[ignore = "needs Chromium; run scripts/test-full"]
fn a_tick_stays_with_its_plan() {
    Inbox::new().approves_only_b("goingBack");
}

#[test]
#[ignore = "needs Chromium; run scripts/test-full"]
fn a_tick_stays_with_its_plan_in_a_page_restored_from_the_cache() {
    Inbox::new().approves_only_b("goingBackWithCache");
}

#[test]
#[ignore = "needs Chromium; run scripts/test-full"]
fn without_a_script_no_tick_is_restored_and_forms_take_the_token() {
    Inbox::new().approves_only_b("goingBackWithoutScript");
}

#[test]
#[ignore = "needs Chromium; run scripts/test-full"]
fn an_approved_plan_can_be_denied_and_one_that_ran_says_why_not() {
    let inbox = Inbox::new();
    inbox.run("denyingLate");
    inbox.home.status(&inbox.plans[0]).is("denied");
    assert_eq!(inbox.remaining_secrets(), [true, false, true]);
}

#[test]
#[ignore = "needs Chromium; run scripts/test-full"]
fn enter_on_a_checkbox_decides_nothing() {
    let inbox = Inbox::new();
    inbox.run("pressingEnter");
    assert_eq!(inbox.home.approvals().len(), 3);
}

#[test]
#[ignore = "needs Chromium; run scripts/test-full"]
fn rows_stay_in_place_whatever_changes() {
    Inbox::new().run("rowsStayInPlace");
}

#[test]
#[ignore = "needs Chromium; run scripts/test-full"]
fn the_mode_bar_notices_a_pin() {
    let inbox = Inbox::new();
    inbox.home.set_read_only(true);
    inbox.run("noticingThePin");
}

#[test]
#[ignore = "needs Chromium; run scripts/test-full"]
fn pawl_console_signs_the_browser_in_and_its_forms_take_no_token() {
    let (home, desktop) = (Home::new(), Desktop::new());
    let client = home.client();
    let plan = home.requested_removal(&client, "KEY_B");
    let terminal =
        Terminal::run(desktop.command(&home, &["console"]).env("DISPLAY", ":7").env("PAWL_TOKEN", &home.admin));
    Run::of(&mut script(&["node", "open-console.js", &desktop.await_run("xdg-open", "")[0]])).ok();
    terminal.finish().ok();
    client.redeem(&plan).is("executed");
}

//! `pawl console`, with the test in the browser's place. `sdk_clients::browser` has it with a real one.

use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{ConsoleSession, Desktop, EntryPoint, Home, HttpConnection, Run, Terminal, assert_mentions};

fn console(home: &Home, desktop: &Desktop, token: &str, flags: &[&str]) -> Command {
    let mut command = desktop.command(home, &[&["console"], flags].concat());
    command.env("DISPLAY", ":7").env("PAWL_TOKEN", token);
    command
}

/// What the browser was given.
struct Opened {
    file: PathBuf,
    address: SocketAddr,
    code: String,
}

impl Opened {
    fn on(desktop: &Desktop) -> Self {
        let [file] = desktop.await_run("xdg-open", "").try_into().unwrap();
        let page = fs::read_to_string(&file).unwrap();
        let link: url::Url = page.split("href=\"").nth(1).unwrap().split('"').next().unwrap().parse().unwrap();
        let code = link.fragment().unwrap().strip_prefix("code=").unwrap().into();
        Self { file: file.into(), address: (Ipv4Addr::LOCALHOST, link.port().unwrap()).into(), code }
    }

    #[track_caller]
    fn sign_in(&self) -> ConsoleSession {
        ConsoleSession::sign_in_with(self.address, &format!("code={}", self.code))
    }

    #[track_caller]
    fn is_refused(&self) {
        let reply = HttpConnection::to(self.address).exchange("POST /sign-in", &[], &format!("code={}", self.code));
        assert_eq!(reply.is(401).header("set-cookie"), None);
    }
}

#[test]
fn the_code_opens_one_session_whose_forms_work_and_is_shown_nowhere() {
    let (home, desktop) = (Home::new(), Desktop::new());
    desktop
        .script("xdg-open", r#"env >"$XDG_RUNTIME_DIR/env.new"; mv "$XDG_RUNTIME_DIR/env.new" "$XDG_RUNTIME_DIR/env""#);
    let (client, ana) = (home.client(), home.add_user("ana", "approver"));
    let plan = home.requested_removal(&client, "KEY");
    let terminal = Terminal::run(&console(&home, &desktop, &ana, &[]));
    let opened = Opened::on(&desktop);
    assert_eq!(opened.file.metadata().unwrap().permissions().mode() & 0o077, 0);
    let environment =
        crate::support::poll("the browser starts", || fs::read_to_string(desktop.path().join("env")).ok());
    assert!(!home.store_holds(&opened.code));

    let session = opened.sign_in();
    session.decide("approve", &plan).is(303);
    client.redeem(&plan).is("executed");
    assert_mentions(&home.pawl(&["audit", "list", "--kind", "vote"]).ok().stdout, &["ana"]);
    opened.is_refused();
    let screen = terminal.finish().ok().stdout;
    assert!(!opened.file.exists() && client.close().success());
    let visible = [screen, environment, client.stderr(), desktop.runs("xdg-open").concat().concat()].concat();
    assert!(!visible.contains(&ana) && !visible.contains(&opened.code), "{visible}");
}

#[test]
fn a_code_is_no_cookie_and_no_token_and_ends_with_its_time_its_user_or_its_command() {
    let home = Home::new();
    let server = home.server();
    for ending in ["time", "user", "command"] {
        let (desktop, token) = (Desktop::new(), home.add_user(ending, "approver"));
        let mut terminal = Terminal::run(&console(&home, &desktop, &token, &[]));
        let opened = Opened::on(&desktop);
        let session = ConsoleSession::sign_in(server.address, &home.admin);
        let cookie = format!("{}={}", session.cookie.split('=').next().unwrap(), opened.code);
        server.request("GET /", &[("cookie", &cookie)], "").is(303);
        server.request("POST /sign-in", &[], &format!("token={}", opened.code)).is(401);
        match ending {
            "time" => home.sql("UPDATE sessions SET until = until - 61000"),
            "user" => _ = home.pawl_as(&home.admin, &["user", "remove", ending]).ok(),
            _ => terminal.interrupt(),
        }
        terminal.finish();
        opened.is_refused();
    }
}

#[test]
fn with_no_server_running_it_serves_the_console_until_interrupted() {
    let (home, desktop) = (Home::new(), Desktop::new());
    home.replace_in_config("local_console = true", "");
    let plan = home.requested_removal(&home, "KEY");
    let mut terminal = Terminal::run(&console(&home, &desktop, &home.admin, &[]));
    let session = Opened::on(&desktop).sign_in();
    terminal.expect("Ctrl-C");
    session.decide("approve", &plan).is(303);
    terminal.interrupt();
    terminal.finish().ok();
    home.redeem(&plan).is("executed");
}

#[test]
fn it_works_through_a_server() {
    let (home, elsewhere, desktop) = (Home::new(), Home::empty(), Desktop::new());
    let server = home.server();
    let terminal = Terminal::run(&console(&elsewhere, &desktop, &home.admin, &["--server", &server.url()]));
    Opened::on(&desktop).sign_in().get("/").is(200);
    terminal.finish().ok();
}

#[test]
fn no_code_is_left_for_an_agents_token_a_missing_desktop_or_a_browser_that_fails() {
    let (home, desktop) = (Home::new(), Desktop::new());
    Run::of(&mut console(&home, &desktop, &home.add_user("bot", "agent"), &[])).refused();
    let server = home.server();
    let headless = Run::of(console(&home, &desktop, &home.admin, &[]).env_remove("DISPLAY")).ok();
    assert_mentions(&headless.stdout, &[&server.url(), "your token"]);
    assert!(desktop.runs("xdg-open").is_empty());

    desktop.script("xdg-open", "exit 3");
    let failed = Run::of(&mut console(&home, &desktop, &home.admin, &[])).refused();
    assert_mentions(&failed.stderr, &["xdg-open", &server.url()]);
    assert_eq!(home.count("SELECT count(*) FROM sessions"), 0);
}

//! `pawl setup` with a person to ask.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::json;

use super::user::*;
use crate::support::assert_mentions;

/// Runs setup at a terminal on which `answers` are typed. Returns whether it succeeded, and the screen.
fn at_terminal(user: &User, answers: &str) -> (bool, String) {
    let mut keyboard = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap());
    let name = grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).and_then(|()| ptsname(&keyboard, [])).unwrap();
    let terminal = || File::options().read(true).write(true).open(name.to_str().unwrap()).unwrap();
    let mut setup = user.command(&["setup"]).stdin(terminal()).stdout(terminal()).stderr(terminal()).spawn().unwrap();
    keyboard.write_all(answers.as_bytes()).unwrap();
    let mut screen = String::new();
    // Linux ends the lines with an error when the other side closes.
    for line in BufReader::new(&keyboard).lines().map_while(Result::ok) {
        if line.contains("Ctrl-C stops it") {
            kill_process(Pid::from_child(&setup), Signal::INT).unwrap();
        }
        screen += &(line + "\n");
    }
    (setup.wait().unwrap().success(), screen)
}

#[test]
fn it_asks_about_each_server_and_ends_by_offering_writes_and_the_console() {
    let user = User::new();
    user.put_servers(CURSOR, json!({"a": mock(json!({})), "b": mock(json!({}))}));
    let before = user.files("");
    assert!(!at_terminal(&user, "n\n").0);
    assert_eq!(user.files(""), before);

    let (succeeded, screen) = at_terminal(&user, "y\ny\nn\ny\n");
    assert!(succeeded, "{screen}");
    assert_mentions(
        &screen,
        &["Go ahead?", "Say no if you have switched off", "Turn writes on", "mode is off", "http://localhost:"],
    );
    assert_eq!(user.server_names(CURSOR), ["b", "pawl"]);
    assert_eq!(moved_tools(user.client(CURSOR).tool_names()), ["a_look", "a_peek", "a_wipe"]);
}

#[test]
fn writes_stay_off_if_the_person_says_so() {
    let user = User::new();
    let (succeeded, screen) = at_terminal(&user, "y\n\n");
    assert!(succeeded, "{screen}");
    assert_mentions(&screen, &["pawl read-only off"]);
    assert_eq!(user.pawl(&["read-only", "--json"]).ok().json()["read_only"], true);
}

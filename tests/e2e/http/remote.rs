//! Deciding and administering with `--server`, from a machine that has no home.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::Team;
use crate::support::{ADD, EntryPoint, Home, Run, assert_mentions, valued};

impl Team {
    fn remotely(&self, token: &str, args: &[&str]) -> Run {
        Home::empty().pawl_as(token, &[args, &["--server", &self.server.url(), "--json"]].concat())
    }
}

#[test]
fn every_deciding_and_admin_command_works_without_the_home() {
    let team = Team::new();
    let (home, agent) = (&team.home, team.agent());
    let admin = |args: &[&str]| team.remotely(&home.admin, args).ok();
    let ana = admin(&["user", "add", "ana", "--role", "approver"]).json()["token"].as_str().unwrap().to_owned();
    let plan = home.requested_removal(&agent, "KEY");
    assert_eq!(team.remotely(&ana, &["approvals"]).ok().json(), json!(home.approvals()));
    assert_mentions(&team.remotely(&ana, &["approve", &plan.id]).refused().stdout, &["reason"]);
    team.remotely(&ana, &["approve", &plan.id, "--reason", "rotated"]).ok();
    agent.redeem(&plan).is("executed");
    assert!(!home.has_secret("KEY"));

    let grant =
        admin(&["grant", "add", "--caller", "bot", "--tool", ADD, "--resource", "*", "--for", "1h", "--uses", "1"])
            .json();
    assert_eq!(
        admin(&["policy", "explain", ADD, &valued("A", "v").to_string(), "--caller", "bot"]).json()["outcome"],
        "allowed"
    );
    admin(&["grant", "revoke", grant["id"].as_str().unwrap()]);
    assert_eq!(team.remotely(&ana, &["read-only", "on"]).ok().json()["read_only"], true);
    admin(&["read-only", "off"]);
    admin(&["user", "remove", "ana"]);
    assert_eq!(admin(&["audit", "list"]).stdout, home.pawl(&["audit", "list", "--json"]).stdout);
    assert_eq!(admin(&["audit", "verify"]).json()["head"], admin(&["audit", "head"]).json()["head"]);
}

#[test]
fn a_token_has_no_more_rights_through_a_server_than_in_the_home() {
    let team = Team::new();
    let (home, ana) = (&team.home, team.home.add_user("ana", "approver"));
    let plan = home.requested_removal(home, "KEY");
    for token in [&team.bot, "guess", ""] {
        for args in
            [&["approvals"][..], &["approve", &plan.id, "--reason", "x"], &["audit", "list"], &["read-only", "on"]]
        {
            assert!(!team.remotely(token, args).refused().text().contains("workspace/KEY"));
        }
    }
    team.remotely(&ana, &["user", "add", "mole", "--role", "admin"]).refused();
    home.status(&plan).is("awaiting_approval");
    assert_mentions(
        &home.pawl_as(&ana, &["approvals", "--server", "http://pawl.invalid"]).refused().stderr,
        &["https://"],
    );
}

#[test]
fn watch_shows_a_request_and_what_becomes_of_it() {
    let team = Team::new();
    let home = &team.home;
    for (name, place) in [("HERE", vec![]), ("THERE", vec!["--server".to_owned(), team.server.url()])] {
        let mut watch = home.command(&["approvals", "watch", "--json"]);
        let mut watch = watch.args(place).env("PAWL_TOKEN", &home.admin).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines();
        let mut next = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();
        let plan = home.requested_removal(home, name);
        assert_eq!(next()["id"], plan.id);
        home.deny(&plan).ok();
        assert_eq!(next()["status"], "denied");

        let signal = |signal| kill_process(Pid::from_child(&watch), signal).unwrap();
        signal(Signal::STOP);
        let brief = home.requested_removal(home, name);
        home.deny(&brief).ok();
        signal(Signal::CONT);
        assert_eq!(next()["id"], brief.id);
        watch.kill().unwrap();
        watch.wait().unwrap();
    }
}

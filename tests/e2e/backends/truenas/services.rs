//! Restarting services.

use serde_json::{Value, json};

use super::Setup;
use crate::simulators::truenas::{ADMIN, Fault, Version};
use crate::support::assert_mentions;

const RESTART: &str = "truenas_service_restart";

fn service(name: &str) -> Value {
    json!({"service": name})
}

#[test]
fn a_restart_is_confirmed_by_new_processes_even_if_its_job_is_hidden() {
    for version in Version::ALL {
        let setup = Setup::new(version);
        let plan = setup.approved(RESTART, service("cifs"));
        assert_eq!(plan.preview["risk"], "high");
        setup.nas.state().services.get_mut("cifs").unwrap()["pids"] = json!([77]);
        setup.send(&plan).is("executed");
        assert_ne!(setup.nas.state().services["cifs"]["pids"], json!([77]));
    }
}

#[test]
fn a_service_with_no_process_is_confirmed_only_by_a_report() {
    let setup = Setup::with(Version::V26, &[ADMIN], "");
    setup.run(RESTART, service("nfs")).is("executed");
    setup.nas.inject_fault("service.control", Fault::DropAfter);
    setup.run(RESTART, service("nfs")).is("unknown");
}

#[test]
fn a_lockout_must_be_accepted_and_the_approver_sees_it() {
    let setup = Setup::new(Version::V25_10);
    for (name, path) in [("ssh", "SSH"), ("http", "the API")] {
        setup.call(RESTART, service(name)).is("refused").says(path).says("accept_lockout");
        let plan = setup.approved(RESTART, json!({"service": name, "accept_lockout": true}));
        assert_mentions(plan.preview["summary"].as_str().unwrap(), &["ACCEPTS SELF-LOCKOUT", name]);
        assert_mentions(&plan.preview["notes"].to_string(), &[path]);
        assert_eq!(plan.preview["risk"], "high");
        setup.send(&plan).is("executed");
    }
    assert_eq!(setup.nas.writes().len(), 2);
}

#[test]
fn an_unknown_service_or_state_is_refused() {
    let setup = Setup::new(Version::V25_04);
    for name in ["smb", "network", "middlewared"] {
        setup.call(RESTART, json!({"service": name, "accept_lockout": true})).is("refused").says("no service");
    }
    setup.call(RESTART, service("SSH")).is("invalid");
    setup.nas.state().services.get_mut("cifs").unwrap()["state"] = "UNKNOWN".into();
    setup.call(RESTART, service("cifs")).is("refused").says("cannot tell");
    assert!(setup.nas.writes().is_empty());
}

#[test]
fn a_stopped_service_is_started_only_if_the_preview_said_so() {
    let setup = Setup::new(Version::V26);
    setup.stale_after(RESTART, service("cifs"), |nas| {
        nas.state().services.get_mut("cifs").unwrap()["state"] = "STOPPED".into();
    });
    let plan = setup.approved(RESTART, service("ftp"));
    assert_eq!(plan.preview["summary"], "Start the stopped service ftp");
    setup.send(&plan).is("executed");
    assert_eq!(setup.nas.state().services["ftp"]["state"], "RUNNING");
}

#[test]
fn a_restart_that_fails_or_does_nothing_has_failed() {
    let setup = Setup::new(Version::V25_04);
    for (result, why) in [(true, "does not show"), (false, "reported that the write failed")] {
        setup.nas.inject_fault("service.restart", Fault::Result(result.into()));
        setup.run(RESTART, service("cifs")).is("failed").says(why);
    }
    for setup in [setup, Setup::with(Version::V26, &[ADMIN], "")] {
        setup.nas.state().broken_service = Some("cifs");
        setup.run(RESTART, service("cifs")).is("failed").says("did not start");
    }
}

//! How much agents can add to the store, and what happens when the disk fills.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{EntryPoint, Home, Revision, Run, assert_mentions, eventually};

const REMOVE_MANY: &str = "secrets_remove_many";

fn long_names(count: usize) -> Vec<String> {
    (0..count).map(|number| format!("{number:0>200}")).collect()
}

fn removing(names: &[String]) -> Value {
    json!({"names": names, "scope": "workspace"})
}

#[test]
fn a_no_op_and_an_unconfirmed_preview_store_little_and_a_request_stores_all() {
    let home = Home::new();
    let (client, names) = (home.client(), long_names(1000));
    let stored = || {
        home.count(
            "SELECT (SELECT sum(length(detail)) FROM audit) + (SELECT coalesce(sum(length(proposal)), 0) FROM plans)",
        )
    };
    client.call(REMOVE_MANY, removing(&names)).is("noop");
    assert!(stored() < 4 << 10, "{}", stored());
    names.iter().for_each(|name| home.put_secret(name));
    let [moved, plan] = [&names[..], &names[..999]].map(|names| client.plan(REMOVE_MANY, removing(names)));
    assert!(stored() < 16 << 10, "{}", stored());
    assert_eq!(client.plan(REMOVE_MANY, plan.arguments.clone()).preview["changes"], plan.preview["changes"]);

    fs::write(home.secret_path(&names[999]), "replaced").unwrap();
    client.confirm(&moved).is("stale").says(&names[999]);
    client.confirm(&plan).is("awaiting_approval");
    assert_eq!(plan.preview["omitted"], json!({"changes": 979, "effects": 979}));
    let shown = home.approvals()[0]["changes"].as_array().unwrap().clone();
    assert_eq!((shown.len(), json!(shown[..20])), (999, plan.preview["changes"].clone()));
    assert_eq!(home.records("previewed")[0]["changes"], json!(shown));
}

#[test]
fn a_few_large_previews_keep_their_arguments_for_pawl_continue_until_they_end() {
    let home = Home::new();
    let (client, names) = (home.client(), long_names(260));
    names.iter().for_each(|name| home.put_secret(name));
    let plans: Vec<_> = (0..9).map(|skipped| client.plan(REMOVE_MANY, removing(&names[skipped..]))).collect();
    let go_on = |position: usize| client.call("pawl_continue", json!({"token": plans[position].token}));
    go_on(8).is("refused").says("not stored");
    client.confirm(&plans[8]).is("awaiting_approval");
    go_on(0).is("awaiting_approval");
    client.call("pawl_cancel", json!({"plan_id": plans[1].id})).is("withdrawn");
    go_on(1).is("withdrawn");
    assert!(home.count(&format!("SELECT sum(length(proposal)) FROM plans WHERE id = '{}'", plans[1].id)) < 4 << 10);
}

#[test]
fn reads_are_refused_once_the_store_is_known_to_refuse_their_records() {
    let home = Home::new();
    let (client, mut served) = (home.client(), 0);
    home.break_store();
    eventually("a read is refused", || {
        let is_ok = client.call("secrets_list", json!({})).status() == "ok";
        served += usize::from(is_ok);
        !is_ok
    });
    (0..50).for_each(|_| drop(client.call("secrets_list", json!({})).is("failed").says("store")));
    home.repair_store();
    client.call("secrets_list", json!({})).is("ok");
    eventually("every read that was served is recorded", || home.records("read").len() == served + 1);
}

/// A home on a file system of its own, with its secrets and cache elsewhere.
struct SmallDisk {
    home: Home,
    elsewhere: Home,
}

impl SmallDisk {
    fn new() -> Self {
        let (mut home, elsewhere) = (Home::empty(), Home::on_sqlite());
        Run::of(Command::new("mount").args(["-t", "tmpfs", "-o", "size=16m,mode=700", "tmpfs"]).arg(home.path())).ok();
        ["cache", "secrets"]
            .iter()
            .for_each(|name| std::os::unix::fs::symlink(elsewhere.join(name), home.join(name)).unwrap());
        home.admin = home.pawl(&["init", "--json"]).ok().json()["admin_token"].as_str().unwrap().into();
        home.set_read_only(false);
        Self { home, elsewhere }
    }

    fn free(&self) -> u64 {
        rustix::fs::statvfs(self.home.path()).map(|disk| disk.f_bavail * disk.f_frsize).unwrap()
    }

    /// Takes every free byte, as another program might.
    fn fill(&self) {
        let mut file = fs::File::options().append(true).create(true).open(self.home.join("filler")).unwrap();
        std::io::copy(&mut std::io::repeat(1), &mut file).unwrap_err();
        assert_eq!(self.free(), 0);
    }

    fn prune(&self) {
        let export = self.elsewhere.join("export").display().to_string();
        self.home.pawl_as(&self.home.admin, &["audit", "prune", "--older-than", "1ms", "--export", &export]).ok();
        self.home.pawl(&["audit", "verify"]).ok();
        self.home.pawl(&["audit", "verify", "--file", &export]).ok();
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        _ = Command::new("umount").arg("--lazy").arg(self.home.path()).output();
    }
}

fn size(file: &Path) -> u64 {
    file.metadata().unwrap().len()
}

/// Previews and cancels until Pawl refuses.
fn preview_until_refused(disk: &SmallDisk) {
    let server = disk.home.server();
    let agent = server.agent(&disk.home.add_user("bot", "agent"), Revision::July2026);
    let names = long_names(15);
    names.iter().for_each(|name| disk.home.put_secret(name));
    for _ in 0..5000 {
        let answer = agent.call(REMOVE_MANY, removing(&names));
        if answer.status() != "planned" {
            return drop(answer.is("refused").says("nearly full"));
        }
        agent.call("pawl_cancel", json!({"plan_id": answer["plan"]["id"]})).is("withdrawn");
    }
    panic!("the disk never filled");
}

#[test]
#[ignore = "mounts a file system; run scripts/test-full"]
fn agents_are_refused_before_the_disk_is_full_and_pruning_gives_the_space_back() {
    let disk = SmallDisk::new();
    let (home, client) = (&disk.home, disk.home.client());
    let plan = home.requested_removal(&client, "KEY");
    preview_until_refused(&disk);
    // A process learns that the disk is low when it next commits.
    eventually("reads are refused", || client.call("secrets_list", json!({})).is_error());
    let (free, full) = (disk.free(), size(&home.join("pawl.db")));
    (0..200).for_each(|_| drop(client.call("secrets_list", json!({})).is("refused")));
    assert!(free > 3 << 20 && disk.free() == free, "{free}");
    assert_mentions(&home.pawl(&["doctor"]).refused().stdout, &["nearly full"]);

    home.approve(&plan).ok();
    disk.prune();
    assert!(size(&home.join("pawl.db")) < full / 10);
    client.redeem(&plan).is("executed");
}

#[test]
#[ignore = "mounts a file system; run scripts/test-full"]
fn on_a_disk_that_something_else_has_filled_people_can_still_decide_stop_and_prune() {
    for is_served in [false, true] {
        let disk = SmallDisk::new();
        let home = &disk.home;
        let plans = [home.requested_removal(home, "DENIED"), home.approved_removal(home, "KEY")];
        preview_until_refused(&disk);
        home.pawl(&["audit", "head"]).ok();
        let server = is_served.then(|| home.server());
        disk.fill();

        let url = server.as_ref().map(|server| server.url());
        let through: Vec<_> = url.iter().flat_map(|url| ["--server", url]).collect();
        for command in [&["deny", &plans[0].id][..], &["read-only", "on"]] {
            home.pawl_as(&home.admin, &[command, &through].concat()).ok();
        }
        assert!(home.is_read_only() && home.history(&plans[1]).ends_with(&["withdrawn".into()]));
        disk.prune();
        assert!(disk.free() > 5 << 20, "only {} bytes are free", disk.free());
        assert!(home.join("pawl.reserve").exists() && home.has_secret("KEY"));
    }
}

//! Commands that only inspect change nothing, whatever configuration they are given.

use std::fs;

use super::{BUMP, Backend, bump, grant_secret_adds};
use crate::support::{EntryPoint, Home, assert_mentions};

const INSPECTIONS: [&[&str]; 9] = [
    &["doctor"],
    &["policy", "explain", "secrets_list"],
    &["plugin", "list"],
    &["plugin", "check", "bundled:secrets"],
    &["approvals"],
    &["grant", "list"],
    &["user", "list"],
    &["unknown", "list"],
    &["audit", "list"],
];

#[test]
fn a_draft_ends_no_plan_or_grant_and_changes_no_issuer() {
    let home = Home::new();
    let backend = Backend::for_home(&home, "/none", "");
    home.append_config(&format!("[oidc]\nissuer = {:?}\naudience = \"pawl\"", backend.mock.url));
    let plan = home.approved(&home, BUMP, bump("t"));
    grant_secret_adds(&home);
    let state = || (home.audit(), home.grants(), home.text("SELECT value FROM meta WHERE name = 'oidc_issuer'"));
    let before = state();

    let drafts = [
        home.draft(|config| {
            config.replace(&format!("url = \"{}", backend.mock.url), &format!("url = \"{}/v2", backend.mock.url))
        }),
        home.draft(|config| config.split("[oidc]").next().unwrap().replace("secrets/global", "secrets/workspace")),
        home.draft(|_| "# Nothing yet.".into()),
    ];
    for (draft, inspection) in drafts.iter().flat_map(|draft| INSPECTIONS.map(|inspection| (draft, inspection))) {
        draft.pawl_as(&home.admin, inspection);
    }
    drafts[1].pawl_as(&home.admin, &["audit", "prune", "--older-than", "1d", "--export", "/nowhere"]).ok();
    assert_eq!(state(), before);
    home.redeem(&plan).is("executed");
}

#[test]
fn an_empty_file_is_an_error_everywhere_and_read_only_can_still_be_turned_on() {
    let home = Home::on_sqlite();
    let (config, plan) = (home.config(), home.approved_removal(&home, "KEY"));
    for blank in ["", "\u{feff}\r\n"] {
        fs::write(home.join("pawl.toml"), blank).unwrap();
        let others: [&[&str]; 4] = [&["serve"], &["call", "pawl_status"], &["init"], &["read-only"]];
        for command in INSPECTIONS.into_iter().filter(|inspection| inspection.get(1) != Some(&"check")).chain(others) {
            assert_mentions(&home.pawl_as("", command).refused().stderr, &["pawl.toml is empty"]);
        }
    }
    assert_mentions(&home.pawl(&["read-only", "on"]).refused().stderr, &["now on", "pawl.toml is empty"]);
    home.write_config(&config);
    home.status(&plan).is("withdrawn").says("read-only");
}
